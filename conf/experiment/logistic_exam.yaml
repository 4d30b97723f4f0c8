# @package _global_
# python -m src.train experiment=logistic_exam
# train/loss is 0.693147, 0.134722 and 0.019852 at epochs 0, 100 and 1000, and all six students are right.
defaults:
  - override /model: logistic
  - override /loss: bce
  - override /optimizer: sgd
  - override /scheduler: constant
  - override /data: exam

model: {init: zeros}
optimizer: {lr: 1.0}
trainer: {max_epochs: 1001}
