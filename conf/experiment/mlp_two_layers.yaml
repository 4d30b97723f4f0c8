# @package _global_
# python -m src.train experiment=mlp_two_layers
# The usual tutorial's network and settings: 97.86% test accuracy, give or take 0.5.
defaults:
  - override /optimizer: adam
  - override /scheduler: constant

seed: 123
data: {batch_size: 64, drop_last: true, val_size: 0}
trainer: {max_epochs: 15}
