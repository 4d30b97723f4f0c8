# Multi-class hinge with a margin of 1, on the scores.
_target_: losslab.models.losses.Hinge
label_smoothing: 0.0 # must stay 0: a margin needs one true class
