defaults: [commands, _self_]

run: null # a run folder, a sweep folder (its best run by validation) or a checkpoint
input: null # a labelled table or picture folder to score instead of the run's test split
data:
  path: null # where the run's own table or pictures are now, if they have moved
  root: null # the same for a published picture set
  encoding: null # of an input table; by default what the run's own table had
  decimal: auto # auto, point or comma

hydra:
  help:
    header: |
      Score a run again, with precision and recall for each class, and draw its figures.

        losslab eval run=DIR
        losslab eval run=DIR input=LABELLED_TABLE_OR_FOLDER
