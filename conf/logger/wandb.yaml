# Weights & Biases, offline until you run `wandb sync`. Needs losslab[wandb].
# A save_dir of null stands for the run's folder, and a name of null for its name.
wandb:
  _target_: lightning.pytorch.loggers.WandbLogger
  project: losslab
  name: null
  save_dir: null
  offline: true
