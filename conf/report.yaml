defaults: [commands, _self_]

run: null
compare:
  tune: null
  within: null
  margin: null

hydra:
  help:
    header: |
      Rebuild a sweep's runs.csv, summary.csv and report.html from its run folders.

        losslab report run=SWEEP_DIR
