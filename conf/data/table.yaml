# A CSV, TSV or Parquet file with one sample a row.
defaults:
  - /data_base
  - /table_defaults/all@_global_
  - override /table_defaults@_global_: ${model}_${optimizer}

_target_: losslab.data.tables.source.load
path: null
label: null # a column's name or index; by default the one named label or target, else the last
group: null # a column, such as the patient, whose rows stay on one side of every split
drop: [] # columns to leave out
categorical: [] # columns to read as categories although they hold numbers
header: auto # whether the first row names the columns: auto, true or false
encoding: utf-8
decimal: auto # auto, point or comma
test_size: 0.2
batch_size: auto
