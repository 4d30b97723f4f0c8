defaults: [commands, _self_]

run: null
input: null
data:
  path: null
  root: null
  test_path: null
  sheet: null
  encoding: null
  decimal: auto

hydra:
  help:
    header: |
      Score a run again, with precision and recall for each class, and draw its figures.

        losslab eval run=DIR
        losslab eval run=DIR input=LABELLED_TABLE_OR_FOLDER
