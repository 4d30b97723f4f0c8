# @package _global_
# python -m src.train experiment=linear_limits
# No straight line separates these three sets, so the linear head stays far below the MLP on each.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: xor,rings,three_modes
      model: softmax,mlp
      seed: 0,1,2
