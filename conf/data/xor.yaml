# Four clouds; opposite corners share a class.
defaults: [/data_base, _self_]
_target_: losslab.data.toys.generated
name: xor
samples: 2000
noise: 0.35
positives: 0.5
test_size: 0.2
batch_size: 32
