# @package data
# What every data option has. A size is a count of samples, or below 1 a share of them.
batch_size: 256 # or "full" for one step an epoch, or "auto" to suit the number of samples
drop_last: false # leave out an epoch's last batch if it is short
val_size: 0.15
train_size: null # train on a subset
split_seed: 0 # decides the splits and the noisy labels
label_noise: 0.0 # share of the training labels that are replaced by a wrong class
