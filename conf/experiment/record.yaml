# @package _global_
# python -m src.train experiment=record
# An MLP at 99.5% test accuracy or more, in under 15 minutes on two cores.
model: {hidden: [512, 512, 256], batch_norm: true, activation: gelu}
loss: {label_smoothing: 0.1}
optimizer: {lr: 4e-3, weight_decay: 0.1}
data: {deskew: true, val_size: 0} # the settings were chosen with data.val_size=10000
augment: {shift: 1.0, rotate: 10.0, scale: 0.12, elastic: 1.7, smoothness: 3.5, fade: 0.5}
trainer: {max_epochs: 100}
