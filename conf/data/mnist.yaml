# Handwritten digits, 28x28. The files ship with losslab.
defaults: [/data_base, _self_]
_target_: losslab.data.image_sets.load
name: mnist
root: null
mirror: null
val_size: 5000
normalize: true
deskew: false
