# An .npz file of X and y, or of x_train, y_train, x_test and y_test: rows or pictures.
defaults:
  - /data_base
  - /table_defaults/all@_global_
  - override /table_defaults@_global_: ${model}_${optimizer}

_target_: losslab.data.arrays.load
path: null
group: null
drop: []
keep: []
categorical: []
test_size: 0.2
batch_size: auto
