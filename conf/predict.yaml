defaults: [commands, _self_]

run: null
input: null
output: null
submission: false
data:
  sheet: null
  encoding: null
  decimal: auto

hydra:
  help:
    header: |
      Predict the classes of pictures or of a table's rows.

        losslab predict run=DIR input=PATH output=predictions.csv
