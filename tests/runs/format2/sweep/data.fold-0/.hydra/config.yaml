seed: 0
engine: auto
metric: auto
figures: false
loss:
  class_weight: null
  _target_: losslab.models.losses.Hinge
  label_smoothing: 0.0
trainer:
  accelerator: cpu
  devices: 1
  strategy: auto
  precision: 32-true
  max_epochs: 4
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
  enable_model_summary: false
  profiler: null
  deterministic: null
  benchmark: null
  detect_anomaly: false
early_stopping:
  patience: null
  monitor: auto
augment:
  shift: 0.0
  rotate: 0.0
  scale: 0.0
  shear: 0.0
  elastic: 0.0
  smoothness: 4.0
  fade: 0.0
compare:
  search: grid
  tune:
  - optimizer.lr
  within: []
  margin: 0.01
model:
  _target_: losslab.models.heads.MLP
  hidden:
  - 6
  activation: relu
  dropout: 0.0
  batch_norm: false
  bias: true
  init: default
  link: auto
penalty:
  l1: 0.0
  l2: auto
optimizer:
  _target_: torch.optim.AdamW
  lr: 0.03
  weight_decay: 0.3
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
  amsgrad: false
scheduler:
  _target_: losslab.models.schedules.WarmupDecay
  warmup: 0.1
data:
  batch_size: auto
  drop_last: false
  val_size: 0.15
  train_size: null
  split_seed: 0
  folds: 2
  fold: 0
  test_path: null
  label_noise: 0.0
  label_flips: null
  _target_: losslab.data.tables.source.load
  path: /tmp/data/pets.xlsx
  label: null
  group: null
  drop: []
  keep: []
  categorical: []
  sheet: Pets
  header: auto
  encoding: utf-8
  decimal: auto
  test_size: 0.2
callbacks: {}
logger: {}
