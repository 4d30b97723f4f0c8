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
  - experiment: null
  - override hydra/launcher: cohort

seed: 0 # decides initial weights, batch order, dropout and augmentation; never the split
resume: null # a run or sweep folder to continue
figures: true # a single run draws its figures; a sweep draws those of the runs it features

# What checkpoints, tuning and the verdict go by: acc, balanced_acc, f1, auc, nll or brier.
metric: auto # acc, or balanced_acc where one class has three times the samples of another

loss:
  class_weight: null # balanced, or a weight for each class: [1,20] or {ok:1,fraud:20}

# Lightning's own arguments, with Lightning's meaning.
trainer:
  accelerator: auto # auto, gpu, mps or cpu
  devices: 1 # more than one shares each batch out with DDP
  strategy: auto
  precision: 32-true # auto is bf16-mixed where the device has instructions for it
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
  log_every_n_steps: 20 # how often the gradient norm is sampled
  enable_progress_bar: true
  deterministic: null
  benchmark: null
  detect_anomaly: false

early_stopping:
  patience: null # stop after this many validated epochs without a new best
  # What a best epoch is best in, for the kept checkpoint too: val/loss, or val/ and a metric.
  monitor: auto # the metric; where validation data are too few to count hits, the Brier score

# Random warps of training pictures. Each value is the largest change, in either direction.
augment:
  shift: 0.0 # pixels
  rotate: 0.0 # degrees
  scale: 0.0 # share of the size, for each axis separately
  shear: 0.0 # degrees
  elastic: 0.0 # root mean square displacement, in pixels
  smoothness: 4.0 # width of the Gaussian that smooths the elastic field, in pixels
  fade: 0.0 # the closing share of training over which the warps shrink to nothing

# How a sweep is read. Seeds are always repeats.
compare:
  tune: [optimizer.lr] # chosen for each setting by its mean validation metric
  within: [] # settings are compared only where these keys agree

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
