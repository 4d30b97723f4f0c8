# @package _global_
# python -m src.train experiment=rare_classes
# With 4% positives, a model that is judged by accuracy finds few of them. Class weights or a fitted
# threshold find most; focal loss alone does not.
defaults:
  - override /data: xor

data: {samples: 20000, positives: 0.04, noise: 0.8, batch_size: 128}
model: {hidden: [32, 32]}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      metric: acc,balanced_acc # the second fits the threshold
      loss: ce,focal
      loss.class_weight: null,balanced
      seed: 0,1,2
