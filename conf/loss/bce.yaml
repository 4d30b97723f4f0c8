# Binary cross-entropy, summed over the outputs.
_target_: losslab.models.losses.BinaryCrossEntropy
label_smoothing: 0.0
