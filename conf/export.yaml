defaults: [commands, _self_]

run: null
output: null

hydra:
  help:
    header: |
      Write a run, with its preprocessing, as one file that onnxruntime can run.

        losslab export run=DIR output=model.onnx
