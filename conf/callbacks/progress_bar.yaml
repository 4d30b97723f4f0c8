# Lightning's progress bar. Add trainer.enable_progress_bar=false to see it alone.
progress_bar:
  _target_: lightning.pytorch.callbacks.RichProgressBar
