# @package _global_
# python -m src.train experiment=record
# An MLP at about 99.5% test accuracy, in minutes.
model: {hidden: [1024, 512, 512], batch_norm: true, activation: gelu}
loss: {label_smoothing: 0.1}
optimizer: {lr: 4e-3, weight_decay: 0.1}
data: {deskew: true, val_size: 0} # the settings were chosen with data.val_size=10000
augment: {shift: 1.0, rotate: 10.0, scale: 0.12, elastic: 1.5, fade: 0.25}
trainer: {max_epochs: 130, precision: auto}
