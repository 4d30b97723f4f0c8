# What all commands share. losslab writes a run's .hydra folder and log itself, and only once it
# knows that the folder is free, so Hydra's own writing is off.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
