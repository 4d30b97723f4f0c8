# Pictures, in one subfolder a class.
defaults: [/data_base, _self_]
_target_: losslab.data.pictures.folder.load
path: null
size: 28 # pictures are resized to this many pixels a side
color: rgb # rgb or gray
digits: false # find the ink and centre it as MNIST does; needs gray at size 28
test_size: 0.2
batch_size: auto
