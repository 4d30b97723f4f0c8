defaults: [commands, _self_]

run: null # a run folder, a sweep folder (its best run by validation) or a checkpoint
input: null # a picture, a folder of pictures or a table
output: null # a CSV file for all predictions and probabilities
data:
  encoding: null # of an input table; by default what the run's own table had
  decimal: auto # auto, point or comma

hydra:
  help:
    header: |
      Predict the classes of pictures or of a table's rows.

        losslab predict run=DIR input=PATH output=predictions.csv
