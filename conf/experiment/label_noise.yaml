# @package _global_
# python -m src.train experiment=label_noise
# With 40% of the training labels wrong, which loss loses least? Validation and test labels stay true.
defaults:
  - override /model: softmax

compare:
  within: [data.label_noise]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.label_noise: 0.0,0.4
      loss: mse,bce,ce,hinge
      optimizer.lr: 2e-4,1e-3,4e-3,2e-2,1e-1
      seed: 0,1,2
