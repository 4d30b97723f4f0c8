# One of Lightning's own checkpoints for each epoch, in the run's lightning/ folder.
every_epoch:
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
  save_top_k: -1
