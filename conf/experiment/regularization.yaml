# @package _global_
# python -m src.train experiment=regularization
# On 1,000 digits a linear model overfits. L2 smooths the weights and narrows the gap between training
# and validation; L1 sets most weights to zero. Each penalty improves the probabilities.
defaults:
  - override /model: softmax

data: {train_size: 1000, batch_size: 100}
trainer: {max_epochs: 100, check_val_every_n_epoch: 100} # judge the final weights, and not an early stop

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      penalty: none,l1,l2,elastic_net
      seed: 0,1,2
