# The hinge loss, with each violation of the margin squared.
_target_: losslab.models.losses.SquaredHinge
label_smoothing: 0.0
