# Linear scores through a sigmoid: one row for two classes, else one row a class.
_target_: losslab.models.heads.Logistic
bias: true
init: default
