# Cross-entropy that fades out for samples which are already right.
_target_: losslab.models.losses.Focal
label_smoothing: 0.0
gamma: 2.0
