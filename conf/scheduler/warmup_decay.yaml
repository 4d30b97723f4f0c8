# The rate rises in a straight line, then falls in a straight line to zero.
_target_: losslab.models.schedules.WarmupDecay
warmup: 0.1
