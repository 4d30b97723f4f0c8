# Handwritten digits, 28x28. The files ship with losslab.
defaults: [/data_base, _self_]
_target_: losslab.data.image_sets.load
name: mnist
root: null # a folder that holds the set's files, packed or not
mirror: null # a URL to download them from, instead of the publisher's
val_size: 5000
normalize: true # false leaves the pixels in [0, 1]
deskew: false # shear each picture upright
