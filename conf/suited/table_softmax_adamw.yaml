# @package _global_
# A linear head on a small table needs longer steps to converge. It is validated only twice, because
# on a few dozen rows an early epoch would often tie for best long before the weights have settled.
model: {init: zeros}
optimizer: {lr: 0.1}
trainer: {max_epochs: 20, check_val_every_n_epoch: 10}
