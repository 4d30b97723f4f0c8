"""The LightningModules."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torchmetrics.classification import MulticlassAccuracy

from losslab.errors import LosslabError
from losslab.lit import hyperparameters
from losslab.models.criterion import link_for
from losslab.models.heads import MLP, Logistic, Softmax, start_at_prior
from losslab.models.links import LINKS, predicted
from losslab.models.losses import Loss, one_hot, state_of
from losslab.models.optimizers import OPTIMIZERS, MakeOptimizer, fused
from losslab.models.penalties import Penalty
from losslab.models.schedules import SCHEDULES, Schedule

Batch = Sequence[Tensor]  # x [batch, ...] and the class indices y [batch]


class Classifier(LightningModule):
    """Trains any `head` that maps a batch to scores [batch, classes].

    Args:
        classes: Their number. By default the head's outputs; one output stands for two classes.
        loss: A name such as "mse", "bce", "ce", "hinge" or "focal", or a `Loss`.
        loss_options: A named loss's own settings, such as `{"gamma": 1}`.
        link: "sigmoid", "softmax" or "identity". By default the head's, or the one that suits the loss.
        optimizer: "adamw", "adam", "sgd", "adagrad", or a function of the parameters and `lr`.
        weight_decay: By default the optimiser's own.
        scheduler: "warmup_decay", "cosine", "constant", or a function of the step and the number of steps.
        class_weight: A weight for each class.
        l1, l2: Penalties on the weight matrices.
        threshold: For two classes, the log-odds from which on the second is predicted.
    """

    loss: Loss
    class_weights: Tensor | None

    def __init__(
        self,
        head: nn.Module,
        classes: int | None = None,
        loss: str | Loss = "ce",
        lr: float = 3e-3,
        *,
        loss_options: Mapping[str, Any] | None = None,
        link: str = "auto",
        optimizer: str | MakeOptimizer = "adamw",
        weight_decay: float | None = None,
        scheduler: str | Schedule = "warmup_decay",
        label_smoothing: float = 0.0,
        class_weight: Sequence[float] | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        threshold: float | None = None,
    ) -> None:
        super().__init__()
        if isinstance(class_weight, str):
            raise LosslabError(
                "Give class_weight as a number for each class: the module does not see the data."
            )
        self.head, self.penalty, self.lr, self.weight_decay = head, Penalty(l1, l2), lr, weight_decay
        # A loss may be a module or merely hold parameters. Either way they are registered once, as its state.
        vars(self)["loss"] = hyperparameters.loss(loss, label_smoothing, loss_options or {})
        self.loss_state = state_of(self.loss)
        self.make_optimizer = hyperparameters.named(optimizer, OPTIMIZERS, "optimizer")
        self.schedule = hyperparameters.named(scheduler, SCHEDULES, "scheduler")
        link = link_for(self.loss, getattr(head, "link", link) if link == "auto" else link)
        self.link, self.threshold = LINKS[link], threshold
        hyperparameters.save(self, locals())

        weights = None if class_weight is None else torch.as_tensor(class_weight, dtype=torch.float32)
        self.register_buffer("class_weights", weights, persistent=False)
        self.unlogged: list[tuple[Tensor, ...]] = []  # what this epoch's steps have found
        self.train_acc, self.val_acc, self.test_acc = (
            MulticlassAccuracy(average="micro", validate_args=False) for _ in range(3)
        )

    def forward(self, x: Tensor) -> Tensor:
        """The scores, [batch, outputs]."""
        return self.head(x)

    def losses(self, z: Tensor, y: Tensor) -> Tensor:
        """Each sample's loss, [batch]. A `Loss` takes scores as [members, classes, batch]."""
        z = z.T[None].contiguous().to(torch.promote_types(z.dtype, torch.float32))
        losses = self.loss(z, one_hot(y, max(2, z.size(1)), z.dtype), self.link).squeeze(0)
        return losses if self.class_weights is None else losses * self.class_weights[y]

    def classify(self, z: Tensor) -> Tensor:
        """Scores to class indices, [batch]."""
        if self.threshold is None:
            return predicted(z.T)
        first, second = self.link.log_probabilities(z.T)
        return (second - first >= self.threshold).long()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        x, y = batch
        z = self(x)
        losses = self.losses(z, y)
        loss, found = losses.mean(), (losses.detach(), predicted(z.detach().T), y)
        if self.logger and (self.global_step + 1) % self.trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            self.log("train/loss_step", loss, prog_bar=True)
        if self.penalty:
            penalty = self.penalty(self.head.parameters())
            loss, found = loss + penalty, (*found, penalty.detach()[None])  # type: ignore[assignment]
        # Logging each step would add a fifth to its time, so an epoch's steps are logged together.
        self.unlogged.append(found)
        if self.trainer.is_last_batch:
            self._log_epoch()
        return loss

    def on_train_epoch_start(self) -> None:
        self.unlogged = []

    def on_train_epoch_end(self) -> None:
        if self.unlogged:  # the epoch was cut short
            self._log_epoch()

    def _log_epoch(self) -> None:
        losses, predictions, y, *penalties = map(torch.cat, zip(*self.unlogged, strict=True))
        self.unlogged = []
        self.train_acc.update(predictions, y)
        log = partial(self.log, on_step=False, on_epoch=True, batch_size=len(y))
        log("train/loss", losses.mean(), prog_bar=True, sync_dist=True)
        log("train/acc", self.train_acc)
        if penalties:
            log("train/penalty", penalties[0].mean())

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        return self._evaluate(batch, "val", self.val_acc)

    def test_step(self, batch: Batch, batch_idx: int) -> Tensor:
        return self._evaluate(batch, "test", self.test_acc)

    def _evaluate(self, batch: Batch, split: str, accuracy: MulticlassAccuracy) -> Tensor:
        """Returns the scores, for callbacks."""
        x, y = batch
        z = self(x)
        accuracy.update(self.classify(z), y)
        self.log(f"{split}/loss", self.losses(z, y).mean(), prog_bar=True, batch_size=len(y), sync_dist=True)
        self.log(f"{split}/acc", accuracy, prog_bar=True)
        return z

    def predict_step(self, batch: Batch | Tensor, batch_idx: int = 0) -> Tensor:
        """The probabilities, [batch, classes]. The batch may come with labels or without."""
        x = batch if isinstance(batch, Tensor) else batch[0]
        return self.link.log_probabilities(self(x).T).exp().T

    def configure_optimizers(self) -> OptimizerLRScheduler:
        make = fused(self.make_optimizer, self.trainer.precision, bool(self.trainer.gradient_clip_val))
        decay = {} if self.weight_decay is None else {"weight_decay": self.weight_decay}
        optimizer = make(self.parameters(), lr=self.lr, **decay)
        steps = self.trainer.estimated_stepping_batches
        scheduler = LambdaLR(optimizer, partial(_share, self.schedule, steps if steps >= 0 else math.inf))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """A model still loads without its loss, or with another one."""
        own = {f"loss_state.{name}": value for name, value in self.loss_state.state_dict().items()}
        stored = checkpoint["state_dict"].items()
        checkpoint["state_dict"] = own | {
            k: v for k, v in stored if k in own or not k.startswith("loss_state.")
        }

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """One of Lightning's checkpoints, or a run's best.ckpt or last.ckpt."""
        checkpoint = hyperparameters.as_lightning_checkpoint(
            checkpoint_path, getattr(cls, "head_class", None)
        )
        return super().load_from_checkpoint(checkpoint, *args, **kwargs)


def _share(schedule: Schedule, steps: float, step: int) -> float:
    return schedule(step, steps)


class LogisticClassifier(Classifier):
    """Logistic regression, each class against the rest. Other arguments are `Classifier`'s."""

    head_class = Logistic

    def __init__(
        self,
        features: int = 784,
        classes: int = 10,
        *,
        bias: bool = True,
        init: str = "default",
        **options: Any,
    ) -> None:
        super().__init__(Logistic(features, classes, bias, init), classes, **options)
        hyperparameters.save(self, locals())
        start_at_prior(self.head, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(x.flatten(1))


class SoftmaxClassifier(Classifier):
    """Softmax regression. Other arguments are `Classifier`'s."""

    head_class = Softmax

    def __init__(
        self,
        features: int = 784,
        classes: int = 10,
        *,
        bias: bool = True,
        init: str = "default",
        **options: Any,
    ) -> None:
        super().__init__(Softmax(features, classes, bias, init), classes, **options)
        hyperparameters.save(self, locals())

    def forward(self, x: Tensor) -> Tensor:
        return self.head(x.flatten(1))


class MLPClassifier(Classifier):
    """A multilayer perceptron with layers of the `hidden` widths. Other arguments are `Classifier`'s."""

    head_class = MLP

    def __init__(
        self,
        features: int = 784,
        classes: int = 10,
        hidden: Sequence[int] = (256, 256),
        *,
        activation: str = "relu",
        dropout: float = 0.0,
        batch_norm: bool = False,
        bias: bool = True,
        init: str = "default",
        link: str = "auto",
        **options: Any,
    ) -> None:
        head = MLP(features, classes, hidden, activation, dropout, batch_norm, bias, init, link)
        super().__init__(head, classes, **options)
        hyperparameters.save(self, locals())
        start_at_prior(self.head, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(x.flatten(1))
