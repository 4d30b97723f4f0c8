# Squared error, summed over the outputs.
_target_: losslab.models.losses.SquaredError
label_smoothing: 0.0
