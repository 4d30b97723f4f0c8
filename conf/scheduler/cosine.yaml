# The rate falls along half a cosine to zero.
_target_: losslab.models.schedules.Cosine
warmup: 0.0
