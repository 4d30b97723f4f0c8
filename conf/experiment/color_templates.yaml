# @package _global_
# python -m src.train experiment=color_templates
# A linear head on CIFAR-10 learns one blurred colour picture for each class, and about 40% right.
defaults:
  - override /data: cifar10
  - override /model: softmax
  - override /optimizer: sgd

model: {init: zeros}
penalty: {l2: 0.03}
trainer: {max_epochs: 10}
data: {val_size: 5000, batch_size: 256}

compare: {search: staged}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: ce,hinge
      optimizer.lr: 0.001,0.003,0.01,0.03,0.1
      seed: 0,1,2
