# The rate rises in a straight line, then falls in a straight line to zero.
_target_: losslab.training.schedules.WarmupDecay
warmup: 0.1 # share of all steps
