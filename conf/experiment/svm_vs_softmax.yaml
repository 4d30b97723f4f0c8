# @package _global_
# python -m src.train experiment=svm_vs_softmax
# On 500 digits, which a linear model can separate, hinge's loss and gradient reach exactly zero and
# its weights stop. Cross-entropy's never do.
defaults:
  - override /model: softmax
  - override /optimizer: sgd
  - override /scheduler: constant

data: {train_size: 500, batch_size: 50}
optimizer: {lr: 0.03}
trainer: {max_epochs: 60, log_every_n_steps: 1}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: hinge,ce
      seed: 0,1,2
