# @package _global_
# The network has far more weights than most tables have cells.
optimizer: {weight_decay: 0.3}
