# One class in three separate clouds, with the other class between them.
defaults: [/data_base, _self_]
_target_: losslab.data.toys.generated
name: three_modes
samples: 2000
noise: 0.25
positives: 0.5
test_size: 0.2
batch_size: 32
