# @package data
# What every data option has.
batch_size: 256
drop_last: false
val_size: 0.15
train_size: null
split_seed: 0
folds: null
fold: null
test_path: null
label_noise: 0.0
label_flips: null
