# `python -m src.train --help` explains each key. They are declared in src/losslab/config/keys.py.
defaults:
  - commands
  - _self_
  - model: mlp
  - loss: ce
  - penalty: auto
  - optimizer: adamw
  - scheduler: warmup_decay
  - optional table_defaults@_global_: null # data=table chooses them
  - data: mnist
  - callbacks: none
  - logger: tensorboard
  - experiment: null
  - override hydra/launcher: cohort

seed: 0
engine: auto
metric: auto
figures: true
resume: null
extend: null

loss:
  class_weight: null # here, so that your own loss has it too

# Lightning's own arguments, with Lightning's meaning.
trainer:
  accelerator: auto
  devices: 1
  strategy: auto
  precision: 32-true
  max_epochs: 10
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

# How a sweep is run and read. Seeds are always repeats.
compare:
  search: grid
  tune: [optimizer.lr]
  within: []
  margin: 0.01

hydra:
  run:
    dir: ${new_output:}
  sweep:
    dir: ${new_output:}_sweep
    subdir: job-${hydra.job.num} # for sweeper plugins; a grid names each job for what varies
  help:
    header: |
      Train a classifier, or with -m a sweep of them.

        losslab train model=mlp loss=ce trainer.accelerator=gpu
        losslab train -m model=logistic,softmax,mlp loss=mse,bce,ce
        losslab train experiment=compare_losses
        losslab train resume=DIR
        losslab train extend=DIR 'seed=range(10)'
