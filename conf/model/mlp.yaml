# Hidden layers, then linear scores.
_target_: losslab.models.heads.MLP
hidden: [256, 256]
activation: relu # relu, leaky_relu, gelu, silu, tanh or sigmoid
dropout: 0.0
batch_norm: false
bias: true
init: default # default, zeros, kaiming or xavier
link: auto # auto (sigmoid for mse and bce, else softmax), sigmoid, softmax or identity
