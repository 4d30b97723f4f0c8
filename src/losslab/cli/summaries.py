"""What the terminal shows at the end of a run."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from losslab import terminal
from losslab.runs.result import Result


def show_run(result: Result) -> None:
    metrics = result.metrics
    if result.status == "diverged":
        terminal.complain(
            f"The run diverged: its loss turned non-finite in epoch {result.history[-1]['epoch']}. "
            f"Lower optimizer.lr from {result.job.value('optimizer.lr'):g}, tenfold at a time."
        )
    else:
        seconds = sum(record["seconds"] for record in result.history)
        kept = "best" if any("val/acc" in record for record in result.history) else "last"
        terminal.say(f"\nTrained in {seconds:.1f} s. The {kept} checkpoint is of epoch {metrics['epoch']}:")
        for split in ("val", "test"):
            show_metrics(metrics, split)
        if "test/acc" not in metrics and "train/loss" in metrics:
            terminal.say(
                f"train/acc {metrics['train/acc']:.2%}  train/loss {metrics['train/loss']:.6f}", "bold"
            )
    show_folder(result.job.folder)


def show_metrics(metrics: Mapping[str, float], split: str) -> None:
    if f"{split}/acc" in metrics:
        m = {key.partition("/")[2]: value for key, value in metrics.items() if key.startswith(split)}
        terminal.say(
            f"{split + '/acc':<8} {m['acc']:.2%} (95% interval {m['acc_low']:.2%} to {m['acc_high']:.2%}, "
            f"{m['count']:,} samples)  nll {m['nll']:.4f}  brier {m['brier']:.4f}  ece {m['ece']:.4f}",
            None if split == "val" else "bold",
        )


def show_folder(folder: Path) -> None:
    terminal.say(f"Folder: {terminal.short(folder)}")
    terminal.say(f"Curves: tensorboard --logdir {shlex.quote(terminal.short(folder))}")
