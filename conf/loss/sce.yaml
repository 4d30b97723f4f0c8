# Symmetric cross-entropy. The weights are those published for MNIST.
_target_: losslab.models.losses.SymmetricCrossEntropy
label_smoothing: 0.0
alpha: 0.01
beta: 1.0
