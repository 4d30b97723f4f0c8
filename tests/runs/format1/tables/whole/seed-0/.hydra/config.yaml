seed: 0
figures: false
trainer:
  accelerator: cpu
  devices: 1
  strategy: auto
  precision: 32-true
  max_epochs: 6
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  fast_dev_run: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  log_every_n_steps: 20
  enable_progress_bar: true
  deterministic: null
  benchmark: null
  detect_anomaly: false
early_stopping:
  patience: null
  monitor: val/loss
augment:
  shift: 0.0
  rotate: 0.0
  scale: 0.0
  shear: 0.0
  elastic: 0.0
  smoothness: 4.0
  fade: 0.0
compare:
  tune:
  - optimizer.lr
  within: []
model:
  _target_: losslab.models.heads.MLP
  hidden:
  - 4
  activation: relu
  dropout: 0.0
  batch_norm: false
  bias: true
  init: default
  link: auto
loss:
  _target_: losslab.models.losses.SquaredError
  label_smoothing: 0.0
penalty:
  l1: 0.0
  l2: 0.0
optimizer:
  _target_: torch.optim.AdamW
  lr: 0.05
  weight_decay: 0.01
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
  amsgrad: false
scheduler:
  _target_: losslab.training.schedules.WarmupDecay
  warmup: 0.1
data:
  batch_size: auto
  drop_last: false
  val_size: 0.15
  train_size: null
  split_seed: 0
  label_noise: 0.0
  _target_: losslab.data.tables.source.load
  path: /tmp/data/repeats.csv
  label: null
  drop: []
  categorical: []
  header: auto
  encoding: utf-8
  decimal: auto
  test_size: 0.2
