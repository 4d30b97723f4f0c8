# Cross-entropy of the probabilities after they have passed through the known label noise.
_target_: losslab.models.losses.ForwardCorrection
label_smoothing: 0.0
transition: auto
