"""From a job's checked configuration to objects. Everything that this hands down is typed."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from losslab.config.builtin import is_builtin
from losslab.config.targets import built, factory
from losslab.data.augment import Augment
from losslab.data.batches import Batching
from losslab.data.dataset import Dataset
from losslab.data.pixels import Pixels
from losslab.data.source import Source
from losslab.errors import LosslabError, listed, suggest
from losslab.evaluation.metrics import unequal
from losslab.evaluation.scoring import with_own_test
from losslab.evaluation.selection import Ranking, Selection, ranking
from losslab.jobs.devices import Devices, choose
from losslab.jobs.member import Member
from losslab.jobs.setup import Setup
from losslab.models.criterion import Criterion, link_for
from losslab.models.heads import start_at_prior
from losslab.models.losses import ForwardCorrection, Loss, state_of
from losslab.models.names import plain
from losslab.models.penalties import Penalty
from losslab.runs.checkpoints import ModelSpec
from losslab.runs.job import ARRAYS, TABLE, Config, Job
from losslab.runs.result import Result


def dataset(job: Job) -> Dataset:
    return _loaded(json.dumps(_reading(job)))[1]


def _reading(job: Job) -> Config:
    settings = {
        key: value for key, value in job.config["data"].items() if key not in ("batch_size", "drop_last")
    }
    if settings["fold"] is None:
        settings["folds"] = None
    users_files = settings["_target_"] in (TABLE, "losslab.data.pictures.folder.load")
    return settings | {"edition": job.edition} if users_files else settings


_cache: dict[str, tuple[Source, Dataset]] = {}  # a sweep's jobs mostly share their data
forget_data = _cache.clear  # files can change between two calls of the Python API
_VALUES_KEPT = 20_000_000  # beside the latest data set


def _loaded(settings: str) -> tuple[Source, Dataset]:
    if settings not in _cache:
        if sum(s.x.numel() for _, d in _cache.values() for s in (d.train, d.val, d.test)) > _VALUES_KEPT:
            _cache.clear()
        options = json.loads(settings)
        if test_path := options.pop("test_path"):
            options |= {"test_size": 0} if "test_size" in options else {}
        source = Source(factory("data", {"_target_": options.pop("_target_")}).func, built("data", options))
        data = source.load()
        _cache[settings] = source, with_own_test(data, Path(test_path)) if test_path else data
    return _cache[settings]


def devices(job: Job, worker: int = 0) -> Devices:
    trainer = job.config["trainer"]
    return choose(trainer["accelerator"], trainer["devices"], str(trainer["precision"]), worker)


def setup(job: Job, chosen: Devices, single: bool) -> Setup:
    config, (source, data) = job.config, _loaded(json.dumps(_reading(job)))
    for_batch_norm = 2 * len(chosen.chosen) if job.value("model.batch_norm") else 1
    batching = Batching.of(
        len(data.train), job.value("data.batch_size"), job.value("data.drop_last"), for_batch_norm
    )
    augment = Augment(**config["augment"])
    if augment and not isinstance(data.encoder, Pixels):
        raise LosslabError(f"augment warps pictures, and data={job.choices['data']} has none.")

    optimizer = factory("optimizer", config["optimizer"])
    if "betas" in optimizer.keywords:
        optimizer.keywords["betas"] = tuple(map(float, optimizer.keywords["betas"]))
    trainer = built("trainer", config["trainer"]) | ({} if len(data.val) else {"limit_val_batches": 0})
    for key in ("accelerator", "devices", "strategy", "precision"):
        del trainer[key]
    display = trainer.pop("enable_progress_bar") and single
    schedule = factory("scheduler", config["scheduler"])()
    return Setup(
        source, data, batching, augment, config["seed"], optimizer, schedule, chosen, trainer, display
    )


def member(result: Result, shared: Setup) -> Member:
    job, config, data = result.job, result.job.config, shared.data
    classes = len(data.classes)
    torch.default_generator.manual_seed(config["seed"])
    head = _head(config["model"], data.encoder.width, classes)
    # Whatever the loss, so that all losses start from the same weights.
    offset = start_at_prior(head, classes) if job.edition > 1 else 0.0
    criterion = _criterion(job, data, getattr(head, "link", "auto"))
    with torch.no_grad():
        outputs = head.eval()(data.encoder.features(data.train.x[:2])).size(-1)
    if job.edition > 1:
        criterion.check_axes(outputs, classes)

    lr, decay, l1, l2 = map(job.value, ["optimizer.lr", "optimizer.weight_decay", "penalty.l1", "penalty.l2"])
    if lr == "auto":  # Adam moves each weight by about the rate, and so a score by that times the features
        lr = min(0.1, 1.5 / data.encoder.width)
    if l2 == "auto":
        # A standard normal prior on the weights is l2 = 0.5 / samples; a little less did best on public
        # tables. Two outputs share the work of one, so each needs twice the penalty.
        l2 = 0.4 * (2 if outputs == 2 else 1) / len(data.train) if _auto_penalised(job) else 0.0
    training = {"loss": criterion.loss, "class_weight": criterion.class_weights, "l1": l1, "l2": l2}
    optimizer = getattr(shared.optimizer, "func", None)
    training |= {"optimizer": optimizer, "lr": lr, "weight_decay": decay, "scheduler": shared.schedule}
    positive = 0 if classes == 2 and data.class_totals[0] < data.class_totals[1] else 1
    spec = ModelSpec(
        config["model"],
        job.choices["model"],
        criterion.link,
        data.classes,
        data.encoder,
        positive,
        plain(training),
    )
    return Member(
        result=result,
        setup=shared,
        spec=spec,
        head=head.train(),
        outputs=outputs,
        make_head=head_maker(job.config["model"]),
        criterion=criterion,
        penalty=Penalty(l1, l2),
        lr=lr,
        weight_decay=decay,
        selection=_selection(job, data, criterion),
        offset=offset,
    )


def head_maker(settings: Config) -> Callable[..., torch.nn.Module]:
    """Each head that it makes gets new objects for the nested `_target_`s."""
    return partial(_head, settings)


def _head(settings: Config, features: int, classes: int) -> torch.nn.Module:
    return factory("model", settings)(features=features, classes=classes)


def callbacks(job: Job) -> list[Any]:
    return [built(f"callbacks.{name}", entry) for name, entry in job.config["callbacks"].items() if entry]


def loggers(job: Job) -> list[Callable[[], Any]]:
    """A folder or a name that is null becomes the run's."""
    of_the_run = {"save_dir": str(job.folder), "name": job.folder.name, "run_name": job.folder.name}
    return [
        partial(
            built,
            f"logger.{name}",
            {key: of_the_run.get(key) if value is None else value for key, value in entry.items()},
        )
        for name, entry in job.config["logger"].items()
        if entry
    ]


def _auto_penalised(job: Job) -> bool:
    """Whether `penalty=auto` is a penalty."""
    linear = is_builtin(job, "model") and not job.value("model.hidden")
    return linear and job.value("data._target_") in (TABLE, ARRAYS) and job.value("penalty.l2") == "auto"


def has_trainable_loss(job: Job) -> bool:
    """Only building a user's loss tells. One that cannot be built says so when its job starts."""
    if is_builtin(job, "loss"):
        return False
    with suppress(Exception), torch.random.fork_rng(devices=[]):
        return bool(state_of(_loss(job, dataset(job))[0]).state_dict())
    return False


def _loss(job: Job, data: Dataset) -> tuple[Loss, Any]:
    """And the setting for its class weights, unless it weighs by itself."""
    settings = dict(job.config["loss"])
    weights, make = settings.pop("class_weight"), factory("loss", settings)
    parameters = inspect.signature(make).parameters
    if "class_weight" in parameters:
        weights, make = None, make if weights is None else partial(make, class_weight=weights)
    if "classes" in parameters and "classes" not in settings:
        make = partial(make, classes=len(data.classes))
    if make.func is ForwardCorrection:
        make = partial(make, transition=_transition(settings["transition"], data))
    return make(), weights


def _transition(setting: Any, data: Dataset) -> list[list[float]] | None:
    if setting == "auto":
        return None if data.transition is None else data.transition.tolist()
    classes = len(data.classes)
    if len(setting) != classes or any(len(row) != classes or abs(sum(row) - 1) > 0.01 for row in setting):
        raise LosslabError(
            f"loss.transition needs {classes} rows of {classes} chances that sum to 1, "
            f"for the classes {listed(data.classes, 12)}."
        )
    return setting


def _criterion(job: Job, data: Dataset, link: str) -> Criterion:
    loss, weights = _loss(job, data)
    link = link_for(loss, link)
    # Under transition=auto, equal settings on other data are another loss.
    settings = f"{link} {job.config['loss']} {getattr(loss, 'transition', '')}"
    return Criterion(loss, link, _class_weights(weights, data), settings)


def _class_weights(setting: Any, data: Dataset) -> Tensor | None:
    if setting is None:
        return None
    if setting == "balanced":  # each class weighs the same, and the average sample 1
        counts = data.train.y.bincount(minlength=len(data.classes))
        return len(data.train) / (counts.count_nonzero() * counts.clamp(min=1))
    if isinstance(setting, dict):
        named = {str(name): weight for name, weight in setting.items()}
        if (name := min(named.keys() - set(data.classes), default=None)) is not None:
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


def metric(job: Job, data: Dataset) -> str:
    if job.value("metric") != "auto":
        return job.value("metric")
    return "balanced_acc" if unequal(data.class_totals) else "acc"


def _selection(job: Job, data: Dataset, criterion: Criterion) -> Selection:
    judge, monitor, patience = (
        metric(job, data),
        *map(job.value, ["early_stopping.monitor", "early_stopping.patience"]),
    )
    if job.edition == 1:
        return Selection(judge, Ranking(("val/acc",)), Ranking((monitor,)), patience)
    counts = data.val.y.bincount(minlength=len(data.classes)).numpy()
    ranked = ranking(
        monitor, judge, counts, criterion.class_weights is not None, _auto_penalised(job) and not patience
    )
    return Selection(judge, ranked, ranked, patience)
