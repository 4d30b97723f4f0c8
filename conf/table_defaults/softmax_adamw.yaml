# @package _global_
# With penalty=auto, this converges to about what scikit-learn's logistic regression finds.
model: {init: zeros}
optimizer: {lr: auto, weight_decay: 0.0}
