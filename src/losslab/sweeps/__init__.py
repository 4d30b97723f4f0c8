"""Starting jobs: the choice of engine, grids, workers, launchers, progress and the report."""
