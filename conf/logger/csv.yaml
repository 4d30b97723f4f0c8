# csv/metrics.csv in the run's folder, which is what a save_dir of null stands for.
csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  save_dir: null
  name: csv
  version: ""
