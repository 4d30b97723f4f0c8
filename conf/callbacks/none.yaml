# Add any with +callbacks.NAME._target_=CLASS, and its arguments with +callbacks.NAME.KEY=VALUE.
{}
