"""From a job's checked configuration to objects. Below this module everything takes typed arguments."""

import inspect
import json
import math
from collections.abc import Callable
from dataclasses import fields
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import torch
from hydra.utils import get_object
from torch import Tensor
from torch.optim import Optimizer

from losslab.data.augment import Augment
from losslab.data.batches import Batching, batch_size
from losslab.data.dataset import Dataset
from losslab.data.pixels import Pixels
from losslab.data.splits import Splitter
from losslab.errors import LosslabError, listed, suggest
from losslab.evaluation.metrics import unequal
from losslab.evaluation.model import Model
from losslab.evaluation.selection import Ranking, Selection, ranking
from losslab.models.heads import HEADS, start_at_prior
from losslab.models.links import LINKS
from losslab.models.objective import Criterion
from losslab.models.penalties import Penalty
from losslab.runs.checkpoints import Blueprint, Checkpoint
from losslab.runs.folders import BEST
from losslab.runs.job import TABLE, Config, Job
from losslab.runs.result import Result
from losslab.training.member import Member
from losslab.training.schedules import Schedule

_FUSED = (torch.optim.AdamW, torch.optim.Adam, torch.optim.SGD)
_BATCHING = ("batch_size", "drop_last")
# The flags that Lightning applies batch by batch, and the values at which they do nothing.
_PER_BATCH = {
    "max_steps": -1,
    "min_steps": None,
    "max_time": None,
    "limit_train_batches": None,
    "val_check_interval": None,
    "fast_dev_run": False,
    "accumulate_grad_batches": 1,
    "gradient_clip_val": None,
}


def factory(group: str, settings: Config) -> partial[Any]:
    """The group's `_target_` with the other settings filled in. Unlike Hydra's `instantiate`, this
    reads none of them as an interpolation or as another target."""
    options = dict(settings)
    target = options.pop("_target_")
    try:
        function = get_object(target)
    except (ImportError, ValueError) as error:
        cause = error.__cause__ or error
        raise LosslabError(
            f"{group}._target_: cannot import {target}: {cause}. Is it on PYTHONPATH?"
        ) from error
    parameters = inspect.signature(function).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in options.keys() - parameters.keys():
            raise LosslabError(f"{target} does not take '{group}.{key}'. {suggest(key, parameters)}")
    return partial(function, **options)


def dataset(job: Job) -> Dataset:
    settings = {key: value for key, value in job.config["data"].items() if key not in _BATCHING}
    if settings["_target_"] in (TABLE, "losslab.data.pictures.folder.load"):
        settings["edition"] = job.edition
    return _dataset(json.dumps(settings))


@lru_cache(maxsize=1)  # a sweep's jobs mostly share their data
def _dataset(key: str) -> Dataset:
    settings = json.loads(key)
    split = Splitter(**{f.name: settings.pop(f.name) for f in fields(Splitter) if f.name in settings})
    noise = settings.pop("label_noise")
    data: Dataset = factory("data", settings)(split)
    return data.with_label_noise(noise, split.split_seed) if noise else data


forget_data = _dataset.cache_clear  # files can change between two calls of the Python API


def batching(job: Job, data: Dataset, processes: int) -> Batching:
    size = batch_size(job.config["data"]["batch_size"], len(data.train))
    for_batch_norm = 2 * processes if job.config["model"].get("batch_norm") else 1
    shortest = max(size if job.config["data"]["drop_last"] else 1, for_batch_norm)
    return Batching(len(data.train), size, shortest)


def augment(job: Job, data: Dataset) -> Augment:
    warps = Augment(**job.config["augment"])
    if warps and not isinstance(data.encoder, Pixels):
        raise LosslabError(f"augment warps pictures, and data={job.choices['data']} has none.")
    return warps


def best_model(job: Job) -> tuple[Model, int]:
    """As its checkpoint lies on disk, and the epoch that it is of."""
    checkpoint = Checkpoint.read(job.folder / BEST)
    return Model.restore(checkpoint, factory("model", job.config["model"]).func), checkpoint.snapshot.epoch


def member(result: Result, data: Dataset) -> Member:
    job, config, classes = result.job, result.job.config, len(data.classes)
    torch.default_generator.manual_seed(config["seed"])
    head = factory("model", config["model"])(features=data.encoder.width, classes=classes)
    link = getattr(head, "link", "auto")
    if link not in ("auto", *LINKS):
        raise LosslabError(f"The head names an unknown link, '{link}'. {suggest(link, LINKS)}")
    # Whatever the loss, so that all losses start from the same weights.
    offset = start_at_prior(head, classes) if link in ("auto", "sigmoid") and job.edition > 1 else 0.0
    criterion = _criterion(job, data, link)
    with torch.no_grad():
        rows = head.eval()(data.encoder.features(data.train.x[:2])).size(-1)
    if job.edition > 1:
        criterion.check_axes(rows, classes)

    counts = data.class_counts
    positive = 0 if classes == 2 and counts[0] < counts[1] else 1
    blueprint = Blueprint(
        config["model"], job.choices["model"], criterion.link, data.classes, data.encoder, positive
    )
    rate, decay = config["optimizer"]["lr"], config["optimizer"].get("weight_decay", 0.0)
    if rate == "auto":  # Adam moves each weight by about the rate, and so a score by that times the features
        rate = min(0.1, 1.5 / data.encoder.width)
    l1, l2 = config["penalty"]["l1"], config["penalty"]["l2"]
    if l2 == "auto":  # a normal prior on the weights; two rows of them share one logit, so each gets half
        l2 = 0.4 * (2 if rows == 2 else 1) / len(data.train) if _ridged(job) else 0.0
    selection = _selection(job, data, criterion)
    return Member(result, blueprint, head.train(), criterion, Penalty(l1, l2), rate, decay, selection, offset)


def _ridged(job: Job) -> bool:
    linear = job.value("model._target_") in HEADS and not job.value("model.hidden")
    return linear and job.value("data._target_") == TABLE and job.value("penalty.l2") == "auto"


def _criterion(job: Job, data: Dataset, link: str) -> Criterion:
    settings = dict(job.config["loss"])
    weights, make = settings.pop("class_weight"), factory("loss", settings)
    if "class_weight" in inspect.signature(make).parameters:  # a user's loss that weighs by itself
        weights, make = None, make if weights is None else partial(make, class_weight=weights)
    loss = make()
    link = link if link != "auto" else "sigmoid" if loss.per_output else "softmax"
    return Criterion(str(job.config["loss"]), link, loss, _class_weights(weights, data))


def _class_weights(setting: Any, data: Dataset) -> Tensor | None:
    if setting is None:
        return None
    if setting == "balanced":  # each class weighs the same, and the average sample 1
        counts = data.train.y.bincount(minlength=len(data.classes))
        return len(data.train) / (counts.count_nonzero() * counts.clamp(min=1))
    if isinstance(setting, dict):
        named = {str(name): weight for name, weight in setting.items()}
        for name in named.keys() - set(data.classes):
            raise LosslabError(
                f"loss.class_weight: there is no class '{name}'. {suggest(name, data.classes)}"
            )
        setting = [named.get(name, 1) for name in data.classes]
    if len(setting) != len(data.classes):
        raise LosslabError(
            f"loss.class_weight has {len(setting)} weights for {len(data.classes)} classes: "
            f"{listed(data.classes, 12)}."
        )
    return torch.tensor(setting, dtype=torch.float32)


def _selection(job: Job, data: Dataset, criterion: Criterion) -> Selection:
    metric, monitor, patience = map(
        job.value, ["metric", "early_stopping.monitor", "early_stopping.patience"]
    )
    if metric == "auto":
        metric = "balanced_acc" if unequal(data.class_counts) else "acc"
    if job.edition == 1:
        return Selection(metric, Ranking(("val/acc",)), Ranking((monitor,)), patience)
    counts = data.val.y.bincount(minlength=len(data.classes)).numpy()
    ranked = ranking(
        monitor, metric, counts, criterion.class_weights is not None, _ridged(job) and not patience
    )
    return Selection(metric, ranked, ranked, patience)


def optimizer(job: Job, rate: float, precision: str) -> Callable[..., Optimizer]:
    make = factory("optimizer", job.config["optimizer"] | {"lr": rate})
    if "betas" in make.keywords:
        make.keywords["betas"] = tuple(map(float, make.keywords["betas"]))
    # For a fused optimiser under mixed precision, Lightning neither clips nor undoes float16's loss scale.
    scaled = precision in ("16", "16-mixed")
    clipped = precision in ("bf16", "bf16-mixed") and job.value("trainer.gradient_clip_val")
    return partial(make, fused=True) if make.func in _FUSED and not scaled and not clipped else make


def schedule(job: Job) -> Schedule:
    return factory("scheduler", job.config["scheduler"])()


def trainer_arguments(job: Job, data: Dataset) -> Config:
    """Those of `trainer` that go to Lightning as they are."""
    handled = ("accelerator", "devices", "strategy", "precision", "enable_progress_bar")
    arguments = {key: value for key, value in job.config["trainer"].items() if key not in handled}
    return arguments if len(data.val) else arguments | {"limit_val_batches": 0}


def whole_epochs(job: Job) -> bool:
    """Whether nothing needs Lightning to see each batch, as a user's optimiser may for its closure."""
    return _stock_optimizer(job) and all(job.config["trainer"][key] == v for key, v in _PER_BATCH.items())


def _stock_optimizer(job: Job) -> bool:
    return job.config["optimizer"]["_target_"] in [f"torch.optim.{kind.__name__}" for kind in _FUSED]


def cohort_key(job: Job) -> str | None:
    """Equal for jobs that can train as one stacked model; None for a job that must run alone."""
    config, trainer = job.config, job.config["trainer"]
    alone = (
        config["model"]["_target_"] not in HEADS
        or config["model"].get("batch_norm")
        or not _stock_optimizer(job)
        or config["early_stopping"]["patience"]
        or trainer["gradient_clip_val"]  # one norm, or one loss scale, would tie the members together
        or str(trainer["precision"]) in ("16", "16-mixed")
        or trainer["max_time"]
        or trainer["detect_anomaly"]
        or several_devices(job)
    )
    if alone:
        return None
    shared = {key: value for key, value in config.items() if key not in ("loss", "penalty", "metric")}
    shared["optimizer"] = config["optimizer"] | {"lr": None, "weight_decay": None}
    shared["model"] = config["model"] | {"link": None}
    return json.dumps(shared, sort_keys=True)


def several_devices(job: Job) -> bool:
    devices = job.config["trainer"]["devices"]
    return len(devices) > 1 if isinstance(devices, list) else devices != 1


def member_bytes(job: Job, data: Dataset) -> int:
    """Roughly the memory that training takes. Nothing is known of a user's head."""
    if job.value("model._target_") not in HEADS:
        return 1
    widths = [data.encoder.width, *job.config["model"].get("hidden", []), len(data.classes)]
    weights = sum(map(math.prod, pairwise(widths)))
    batch = max(1000, min(len(data.train), batch_size(job.config["data"]["batch_size"], len(data.train))))
    return 4 * (14 * weights + 4 * batch * sum(widths[1:]))  # with gradients, moments and saved copies
