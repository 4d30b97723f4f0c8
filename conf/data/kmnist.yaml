# Cursive Japanese characters, 28x28. Downloaded on first use.
defaults: [/data_base, _self_]
_target_: losslab.data.image_sets.load
name: kmnist
root: null
mirror: null
val_size: 5000
normalize: true
deskew: false
