defaults: [commands, _self_]

run: null
port: 8028

hydra:
  help:
    header: |
      Serve a page to draw on, to this computer only. A sweep's models stand side by side.

        losslab demo run=DIR
