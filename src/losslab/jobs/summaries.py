"""What the terminal shows at the end of a run."""

import math
import shlex
from collections.abc import Mapping
from pathlib import Path

from losslab import terminal
from losslab.errors import listed
from losslab.runs.result import Result


def show_run(result: Result) -> None:
    metrics = result.metrics
    if result.status == "diverged":
        terminal.complain(
            f"The run diverged: its loss turned non-finite in epoch {result.history[-1]['epoch']}. "
            f"Lower optimizer.lr from {result.environment['lr']:g}, tenfold at a time."
        )
    else:
        seconds = sum(record["seconds"] for record in result.history)
        kept = f"best checkpoint by {result.monitor}" if result.monitor else "last checkpoint"
        terminal.say(f"\nTrained in {seconds:.1f} s. The {kept} is of epoch {metrics['epoch']}:")
        for split in ("val", "test"):
            show_metrics(metrics, split, split == "test" or "test/acc" not in metrics, result.metric)
        if "threshold" in metrics:
            terminal.say(
                f"Threshold for the second class, fitted on validation data: {metrics['threshold']:.3g}"
            )
        if "test/acc" not in metrics and "train/loss" in metrics:
            terminal.say(
                f"train/acc {metrics['train/acc']:.2%}  train/loss {metrics['train/loss']:.6f}", "bold"
            )
    show_folder(result.job.folder)


def show_metrics(
    metrics: Mapping[str, float | None], split: str, whole: bool, metric: str | None = None
) -> None:
    """`whole` adds the measures that see rare classes."""
    prefix = f"{split}/"
    m = {k.removeprefix(prefix): v for k, v in metrics.items() if k.startswith(prefix) and v is not None}
    if "acc" not in m:
        return
    terminal.say(
        f"{split + '/acc':<8} {m['acc']:.2%} (95% interval {m['acc_low']:.2%} to {m['acc_high']:.2%}, "
        f"{m['count']:,} samples)  nll {m['nll']:.4f}  brier {m['brier']:.4f}  ece {m['ece']:.4f}",
        "bold" if whole else None,
    )
    if not whole:
        return
    scores = [
        f"{name} {m[name]:.2%}" + f" ({m[f'{name}_low']:.2%} to {m[f'{name}_high']:.2%})" * (name == metric)
        for name in ("balanced_acc", "f1", "auc")
        if not math.isnan(m.get(name, math.nan))
    ]
    terminal.say(f"{'':9}{'  '.join(scores)}  majority baseline {m['majority']:.2%}")
    recalls = sorted((value, key.partition("/")[2]) for key, value in m.items() if key.startswith("recall/"))
    if recalls:
        terminal.say(f"{'':9}recall: {listed([f'{name} {value:.1%}' for value, name in recalls], 12)}")


def show_model(checkpoint: Path, others: int) -> None:
    averaged = f", averaged with those of {others} other splits" if others else ""
    terminal.say(f"Model: {terminal.short(checkpoint)}{averaged}")


def show_folder(folder: Path) -> None:
    terminal.say(f"Folder: {terminal.short(folder)}")
    terminal.say(f"Curves: tensorboard --logdir {shlex.quote(terminal.short(folder))}")
