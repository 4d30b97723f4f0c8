# @package _global_
# python -m src.train experiment=compare_losses        (add model=mlp, data=fashion_mnist, ...)
# Four losses, each at the best of five rates, over three seeds: which wins, and is it more than noise?
defaults:
  - override /model: softmax

data:
  folds: auto # where the test split would be small, five folds take the place of the seeds

compare:
  search: staged

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: mse,bce,ce,hinge
      optimizer.lr: 2e-4,1e-3,4e-3,2e-2,1e-1
      seed: 0,1,2
