# Cross-entropy, plus the mean square of the wrong classes' scores.
_target_: losslab.models.losses.Squentropy
label_smoothing: 0.0
