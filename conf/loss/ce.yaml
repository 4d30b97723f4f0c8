# Cross-entropy: -log of the true class's probability.
_target_: losslab.models.losses.CrossEntropy
label_smoothing: 0.0
