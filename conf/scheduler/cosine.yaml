# The rate falls along half a cosine to zero.
_target_: losslab.training.schedules.Cosine
warmup: 0.0 # share of all steps
