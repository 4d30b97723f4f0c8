# @package _global_
# python -m src.train experiment=fast99
# An MLP at 99.0% test accuracy or more, in a few seconds on two cores.
engine: cohort # importing Lightning would take longer than the training
model: {batch_norm: true, activation: gelu}
loss: {label_smoothing: 0.1}
optimizer: {lr: 7e-3}
data: {deskew: true, val_size: 0} # the settings were chosen with data.val_size=10000
augment: {elastic: 1.6, smoothness: 5.0, fade: 1.0}
trainer: {max_epochs: 3}
