"""`python benchmarks/staged.py "KEY=VALUE ..." ...`: `compare_losses`, staged and as a whole grid."""

import csv
import json
import sys
import tempfile
from pathlib import Path

from timing import process, table


def study(overrides, search):
    """The number of epochs trained, and each loss's row of summary.csv."""
    with tempfile.TemporaryDirectory() as folder:
        options = *overrides.split(), f"compare.search={search}", "data.folds=null", "figures=false"
        process("-m", "src.train", "experiment=compare_losses", *options, f"hydra.run.dir={folder}")
        results = [json.loads(path.read_text()) for path in Path(folder).glob("*/result.json")]
        with Path(folder, "summary.csv").open() as file:
            summary = {row["loss"]: row for row in csv.DictReader(file)}
    return sum(len(result["history"]) for result in results), summary


def compared(overrides):
    (few, staged), (many, grid) = study(overrides, "staged"), study(overrides, "grid")
    score = f"test_{grid['ce']['judged_by']}"
    gaps = {loss: float(staged[loss][f"{score}_mean"]) - float(grid[loss][f"{score}_mean"]) for loss in grid}
    worst = max(gaps, key=lambda loss: abs(gaps[loss]))
    same = sum(staged[loss]["optimizer.lr"] == grid[loss]["optimizer.lr"] for loss in grid)
    margin = float(grid[worst][f"{score}_ci95"])
    return overrides, f"{same} of 4", f"{100 * gaps[worst]:+.2f}", f"±{100 * margin:.2f}", f"{few / many:.0%}"


if __name__ == "__main__":
    header = ["Study", "Same rate", "Largest gap, points", "The grid's interval", "Share of its epochs"]
    table(header, map(compared, sys.argv[1:]))
