"""What a single run shows while it trains."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from losslab import terminal
from losslab.data.dataset import Dataset
from losslab.models.links import LINKS, predicted
from losslab.models.losses import one_hot
from losslab.runs.journal import epoch_line
from losslab.training.member import Member
from losslab.training.schedules import Pace

LINES = 15  # a long run shows only every n-th epoch


@torch.no_grad()
def introduce(member: Member, data: Dataset, device: str) -> None:
    """The check before training: accuracy should be near chance, and the loss near that of equal scores."""
    choices, link = member.result.job.choices, LINKS[member.blueprint.link]
    for note in data.notes:
        terminal.say(note)
    terminal.say(
        f"{choices['data']}: {len(data.train):,} training, {len(data.val):,} validation "
        f"and {len(data.test):,} test samples; {data.encoder.width:,} features, {len(data.classes)} classes"
    )
    count = sum(parameter.numel() for parameter in member.head.parameters())
    terminal.say(
        f"{choices['model']} with {count:,} parameters; {choices['loss']} loss, "
        f"{member.blueprint.link} link; on {device}"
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
    metric, counts = member.selection.metric, data.class_counts
    text = f"Metric: {metric}"
    if metric == "f1" and len(counts) == 2:
        text += f" of class '{data.classes[member.blueprint.positive]}'"
    if member.result.job.value("metric") == "auto" and metric != "acc":
        fewest, most = counts[counts > 0].min(), counts.max()
        text += f", as the classes are unequal: from {fewest:,} to {most:,} training samples"
    return text


@dataclass
class Display(Callback):
    member: Member
    pace: Pace
    shown: ExitStack = field(default_factory=ExitStack)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        bar = self.shown.enter_context(terminal.progress_bar())
        task = bar.add_task("", total=None)

        def update() -> None:
            total = self.pace.steps if self.pace.steps < math.inf else None
            bar.update(
                task, total=total, completed=self.pace.step, description=f"epoch {trainer.current_epoch}"
            )

        self.shown.enter_context(terminal.refreshing(update))

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        epoch, epochs = trainer.current_epoch, trainer.max_epochs or -1
        every = 1 if epochs <= LINES else 10 ** round(math.log10(epochs / LINES) + 0.35)
        if trainer.is_global_zero and (epoch % every == 0 or epoch + 1 == epochs or trainer.should_stop):
            terminal.say(epoch_line(self.member.progress.history[-1], self.member.result.monitor))

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.shown.close()

    on_exception = on_train_end
