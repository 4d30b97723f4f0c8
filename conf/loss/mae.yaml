# The absolute error of the probabilities, which wrong labels pull on only weakly.
_target_: losslab.models.losses.AbsoluteError
label_smoothing: 0.0
