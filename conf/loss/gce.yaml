# Generalised cross-entropy: cross-entropy as q nears 0, and half of mae at q = 1.
_target_: losslab.models.losses.GeneralizedCrossEntropy
label_smoothing: 0.0
q: 0.7
