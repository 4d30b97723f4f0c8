# @package _global_
# python -m src.train experiment=sigmoid_mse
# Under the same SGD, sigmoid + MSE learns far more slowly than softmax + CE, as its gradients are smaller.
defaults:
  - override /optimizer: sgd
  - override /scheduler: constant

model: {hidden: []} # linear, with the link that suits each loss
optimizer: {lr: 0.01}
data: {normalize: false}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: mse,ce
      seed: 0,1,2
