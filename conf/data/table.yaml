# A CSV, TSV or Parquet file with one sample a row.
defaults: [/data_base, _self_]
_target_: losslab.data.tables.source.load
path: null
label: null # a column's name or index; by default the last column
drop: [] # columns to leave out
categorical: [] # columns to read as categories although they hold numbers
header: auto # whether the first row names the columns: auto, true or false
encoding: utf-8
decimal: auto # auto, point or comma
test_size: 0.2
batch_size: auto
