defaults: [commands, _self_]

run: null # a sweep folder, finished or not
compare:
  tune: null # by default what the sweep was started with
  within: null

hydra:
  help:
    header: |
      Rebuild a sweep's runs.csv, summary.csv and report.html from its run folders.

        losslab report run=SWEEP_DIR
