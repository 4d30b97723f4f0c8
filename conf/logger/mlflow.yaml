# All runs in one local folder. Needs losslab[mlflow]. A run_name of null stands for the run's folder's.
mlflow:
  _target_: lightning.pytorch.loggers.MLFlowLogger
  experiment_name: losslab
  run_name: null
  tracking_uri: file:outputs/mlruns
