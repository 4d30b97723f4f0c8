# Six students: hours studied and classes attended, and whether they passed.
defaults: [/data_base, _self_]
_target_: losslab.data.toys.listed
columns: [hours, classes]
x: [[1, 2], [2, 3], [3, 1], [4, 3], [5, 3], [6, 2]]
y: [0, 0, 0, 1, 1, 1]
val_size: 0
batch_size: full
