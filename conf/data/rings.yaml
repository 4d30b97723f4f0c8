# One class in a ring around the other.
defaults: [/data_base, _self_]
_target_: losslab.data.toys.generated
name: rings
samples: 2000
noise: 0.15
positives: 0.5
test_size: 0.2
batch_size: 32
