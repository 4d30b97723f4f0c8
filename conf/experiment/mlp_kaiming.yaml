# @package _global_
# python -m src.train experiment=mlp_kaiming
# 203,530 parameters. train/loss is 0.379, 0.118, 0.071, 0.048 and 0.033 at epochs 0, 2, 4, 6 and 8,
# give or take 0.01, and test accuracy is 97.7%, give or take 0.5.
defaults:
  - override /optimizer: adam
  - override /scheduler: constant

model: {hidden: [256], init: kaiming}
data: {normalize: false, val_size: 0}
