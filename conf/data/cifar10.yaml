# Colour photographs, 32x32. Downloaded on first use.
defaults: [/data_base, _self_]
_target_: losslab.data.image_sets.load
name: cifar10
root: null
mirror: null
val_size: 5000
normalize: true
deskew: false
