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
from torch.optim import Optimizer

from losslab.data.augment import Augment
from losslab.data.batches import Batching, batch_size
from losslab.data.dataset import Dataset
from losslab.data.pixels import Pixels
from losslab.data.splits import Splitter
from losslab.errors import LosslabError, suggest
from losslab.evaluation.model import Model
from losslab.models.links import LINKS
from losslab.models.penalties import Penalty
from losslab.runs.checkpoints import BEST, Blueprint, Checkpoint
from losslab.runs.job import Config, Job
from losslab.runs.result import Result
from losslab.training.member import Member
from losslab.training.schedules import Schedule

_FUSED = (torch.optim.AdamW, torch.optim.Adam, torch.optim.SGD)
_BATCHING = ("batch_size", "drop_last")
# The flags that Lightning applies batch by batch, and the values at which they do nothing.
_PER_BATCH = {
    "precision": "32-true",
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
    job, config = result.job, result.job.config
    if config["early_stopping"]["patience"] and not len(data.val):
        raise LosslabError("early_stopping.patience needs validation data, and data.val_size is 0.")
    torch.default_generator.manual_seed(config["seed"])
    head = factory("model", config["model"])(features=data.encoder.width, classes=len(data.classes))
    loss = factory("loss", config["loss"])()
    link = getattr(head, "link", "auto")
    if link == "auto":
        link = "sigmoid" if loss.per_output else "softmax"
    if link not in LINKS:
        raise LosslabError(f"The head names an unknown link, '{link}'. {suggest(link, LINKS)}")
    blueprint = Blueprint(config["model"], job.choices["model"], link, data.classes, data.encoder)
    rate, decay = config["optimizer"]["lr"], config["optimizer"].get("weight_decay", 0.0)
    return Member(result, blueprint, head, loss, Penalty(**config["penalty"]), rate, decay)


def optimizer(job: Job) -> Callable[..., Optimizer]:
    make, trainer = factory("optimizer", job.config["optimizer"]), job.config["trainer"]
    if "betas" in make.keywords:
        make.keywords["betas"] = tuple(map(float, make.keywords["betas"]))
    # Under mixed precision Lightning cannot clip for a fused optimiser.
    mixed = not str(trainer["precision"]).endswith(("true", "32", "64"))
    fused = make.func in _FUSED and not (mixed and trainer["gradient_clip_val"])
    return partial(make, fused=True) if fused else make


def schedule(job: Job) -> Schedule:
    return factory("scheduler", job.config["scheduler"])()


def trainer_arguments(job: Job, data: Dataset) -> Config:
    """Those of `trainer` that go to Lightning as they are."""
    handled = ("accelerator", "devices", "strategy", "enable_progress_bar")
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
        not config["model"]["_target_"].startswith("losslab.")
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
    shared = {key: value for key, value in config.items() if key not in ("loss", "penalty")}
    shared["optimizer"] = config["optimizer"] | {"lr": None, "weight_decay": None}
    shared["model"] = config["model"] | {"link": None}
    return json.dumps(shared, sort_keys=True)


def several_devices(job: Job) -> bool:
    devices = job.config["trainer"]["devices"]
    return len(devices) > 1 if isinstance(devices, list) else devices != 1


def member_bytes(job: Job, data: Dataset) -> int:
    """Roughly what one more member adds to a cohort's memory."""
    widths = [data.encoder.width, *job.config["model"].get("hidden", []), len(data.classes)]
    weights = sum(map(math.prod, pairwise(widths)))
    batch = max(1000, min(len(data.train), batch_size(job.config["data"]["batch_size"], len(data.train))))
    return 4 * (14 * weights + 4 * batch * sum(widths[1:]))  # with gradients, moments and saved copies
