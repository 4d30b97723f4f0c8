# Eight points of three classes.
defaults: [/data_base, _self_]
_target_: losslab.data.toys.listed
columns: [x1, x2, x3, x4]
x: [[1, 2, 1, 1], [2, 1, 3, 2], [3, 1, 3, 4], [4, 1, 5, 5], [1, 7, 5, 5], [1, 2, 5, 6], [1, 6, 6, 6], [1, 7, 7, 7]]
y: [2, 2, 2, 1, 1, 1, 0, 0]
val_size: 0
batch_size: full
