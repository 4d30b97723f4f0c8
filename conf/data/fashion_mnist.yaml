# Zalando's clothing pictures, 28x28. Downloaded on first use.
defaults: [/data_base, _self_]
_target_: losslab.data.image_sets.load
name: fashion_mnist
root: null
mirror: null
val_size: 5000
normalize: true
deskew: false
