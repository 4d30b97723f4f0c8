# @package _global_
# python -m src.train experiment=softmax_toy
# train/loss is 1.098612, 0.761050 and 0.399962 at epochs 0, 100 and 1000;
# with model.bias=true it is 1.098612, 0.704199 and 0.248155.
defaults:
  - override /model: softmax
  - override /optimizer: sgd
  - override /scheduler: constant
  - override /data: eight_points

model: {init: zeros, bias: false}
trainer: {max_epochs: 1001}
