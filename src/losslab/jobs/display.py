"""What a single run shows while it trains."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from losslab import terminal
from losslab.data.dataset import Dataset
from losslab.jobs.member import Member
from losslab.models.links import LINKS, predicted
from losslab.models.losses import one_hot
from losslab.runs.history import epoch_line

LINES = 20  # a long run shows only every n-th epoch


@torch.no_grad()
def introduce(member: Member, data: Dataset, device: str, engine: str) -> None:
    """The check before training: accuracy should be near chance, and the loss near that of equal scores."""
    choices, link = member.result.job.choices, LINKS[member.spec.link]
    for note in data.notes:
        terminal.say(note)
    terminal.say(
        f"{choices['data']}: {len(data.train):,} training, {len(data.val):,} validation "
        f"and {len(data.test):,} test samples; {data.encoder.width:,} features, {len(data.classes)} classes"
    )
    count = sum(parameter.numel() for parameter in member.head.parameters())
    terminal.say(
        f"{choices['model']} with {count:,} parameters; {choices['loss']} loss, "
        f"{member.spec.link} link; on {device}, engine={engine}"
    )
    terminal.say(_judging(member, data))
    if member.progress.history:
        terminal.say(f"Resuming after epoch {len(member.progress.history) - 1}.")
        return
    sample = slice(None, None, math.ceil(len(data.train) / 2000))
    z, y = member.head.eval()(data.encoder.features(data.train.x[sample])).T, data.train.y[sample]
    member.head.train()
    t = one_hot(y, len(data.classes), z.dtype)
    initial, expected = (
        member.criterion.loss(scores[None], t, link).mean()
        for scores in (z, torch.full_like(z, member.offset))
    )
    terminal.say(
        f"Untrained: accuracy {(predicted(z) == y).float().mean():.1%} "
        f"(majority baseline {data.class_counts.max() / len(data.train):.1%}), "
        f"loss {initial:.4f} (expected {expected:.4f}, that of equal scores)"
    )


def _judging(member: Member, data: Dataset) -> str:
    metric, counts = member.selection.metric, data.class_totals
    text = f"Metric: {metric}"
    if metric == "f1" and len(counts) == 2:
        text += f" of class '{data.classes[member.spec.positive]}'"
    if member.result.job.value("metric") == "auto" and metric != "acc":
        fewest, most = counts[counts > 0].min(), counts.max()
        text += f", as the classes are unequal: from {fewest:,} to {most:,} samples"
    return text


@contextmanager
def progress_bar(member: Member, step: Callable[[], int], steps: float) -> Iterator[None]:
    with terminal.progress_bar() as bar:
        task = bar.add_task("", total=steps if 0 < steps < math.inf else None)

        def update() -> None:
            bar.update(task, completed=step(), description=f"epoch {len(member.progress.history)}")

        with terminal.refreshing(update):
            yield


def show_epoch(member: Member, epochs: int | None, last: bool) -> None:
    record = member.progress.history[-1]
    every = 1 if (epochs or 0) <= LINES else 10 ** round(math.log10((epochs or 0) / LINES) + 0.35)
    if record["epoch"] % every == 0 or record["epoch"] + 1 == epochs or last:
        terminal.say(epoch_line(record, member.result.monitor))
