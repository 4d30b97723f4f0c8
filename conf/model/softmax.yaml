# Linear scores through a softmax.
_target_: losslab.models.heads.Softmax
bias: true
init: default
