# Pictures, in one subfolder a class.
defaults: [/data_base, _self_]
_target_: losslab.data.pictures.folder.load
path: null
size: 28
color: rgb
digits: false
test_size: 0.2
batch_size: auto
