# Hidden layers, then linear scores.
_target_: losslab.models.heads.MLP
hidden: [256, 256]
activation: relu
dropout: 0.0
batch_norm: false
bias: true
init: default
link: auto
