# Multi-class hinge with a margin of 1, on the scores. It takes no label smoothing.
_target_: losslab.models.losses.Hinge
label_smoothing: 0.0
