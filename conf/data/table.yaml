# One sample a row: CSV and other text, a workbook, Parquet, ARFF or JSON Lines.
defaults:
  - /data_base
  - /table_defaults/all@_global_
  - override /table_defaults@_global_: ${model}_${optimizer}

_target_: losslab.data.tables.source.load
path: null
label: null
group: null
drop: []
keep: []
categorical: []
sheet: null
header: auto
encoding: utf-8
decimal: auto
test_size: 0.2
batch_size: auto
