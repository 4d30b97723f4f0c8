"""Checking a job's configuration once, before torch is imported. The code behind this trusts it."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from losslab.config.builtin import GROUPS, common_defaults, is_builtin, targets, unknown_key
from losslab.config.engine import engine_for
from losslab.config.keys import KEYS
from losslab.errors import LosslabError, near_miss, suggest
from losslab.runs.job import SPLIT_KEYS, Config, Job, flatten, override_key


def check(job: Job, referenced: Iterable[str] = ()) -> None:
    """`referenced` are keys that an interpolation reads, which a user may add."""
    flat, known = flatten(job.config), list(common_defaults())
    for group in GROUPS:
        if not isinstance(target := flat.get(f"{group}._target_"), str):
            raise LosslabError(f"{group}._target_ is missing: choose an option with {group}=NAME.")
        known += targets(group).get(target, ["optimizer.lr"] if group == "optimizer" else [])
    for group in ("callbacks", "logger"):
        for name, entry in job.config[group].items():
            if entry is not None and f"{group}.{name}._target_" not in flat:
                raise LosslabError(f"{group}.{name} needs a class: add +{group}.{name}._target_=CLASS.")
    # Any other class's own signature will say which keys it takes.
    builtin = [f"{group}._target_" for group in GROUPS if is_builtin(job, group)]
    own = tuple(
        key.removesuffix("_target_") for key in flat if key.endswith("._target_") and key not in builtin
    )
    for key in flat:
        if key not in known and key not in referenced and not key.startswith((*own, "callbacks.", "logger.")):
            raise unknown_key(key, known)
    for key in known:
        if key == "trainer.profiler" and f"{key}." in own:
            continue
        if key not in flat:
            raise LosslabError(f"'{key}' is missing from the configuration.")
        check_value(key, flat[key])
    check_compared([job], job.config["compare"], alone=True)
    _check_combinations(flat, job.edition)
    devices = flat["trainer.devices"]
    engine_for(job, len(devices) if isinstance(devices, list) else devices if isinstance(devices, int) else 1)


def check_stored(job: Job) -> None:
    """A stored config is resolved, so it no longer shows which added keys an interpolation read."""
    check(job, referenced=[override_key(override) for override in job.overrides])


def check_value(key: str, value: Any) -> None:
    rule = KEYS[key].rule if key in KEYS else None
    if rule and not rule.allows(value):
        shown = value if isinstance(value, str) else json.dumps(value)
        hint = near_miss(shown, rule.options) if isinstance(value, str) else ""
        fault = f"{key} is not set" if value is None else f"{key}={shown} is not valid"
        raise LosslabError(f"{fault}: it must be {rule.wanted}. {hint}".strip())


def check_launcher(options: Config) -> None:
    for key, value in options.items():
        check_value(f"hydra.launcher.{key}", value)


def check_compared(jobs: Sequence[Job], compare: Config, alone: bool = False) -> None:
    """A job `alone` cannot know the keys of the other losses in its sweep."""
    options = [key for group in GROUPS for keys in targets(group).values() for key in keys]
    known = [key for key in [*{k for job in jobs for k in job.settings}, *options] if key != "seed"]
    check_value("compare.margin", compare["margin"])
    if keys := set(SPLIT_KEYS) & set(map(str, compare["tune"] or [])):
        raise LosslabError(
            f"compare.tune cannot name {min(keys)}: choosing a split would choose the test samples."
        )
    for name in ("tune", "within"):
        check_value(f"compare.{name}", compare[name])
        for key in compare[name]:
            if key not in known and not (alone and key.startswith("loss.")):
                raise LosslabError(f"compare.{name} cannot name '{key}'. {suggest(key, known)}")


def _check_combinations(flat: Config, edition: int) -> None:
    loss = flat["loss._target_"].removeprefix("losslab.models.losses.")
    endless = flat["trainer.max_epochs"] == flat["trainer.max_steps"] == -1 or (
        flat["trainer.max_time"] and flat["trainer.max_epochs"] is None and flat["trainer.max_steps"] == -1
    )
    conflicts = {
        "model.link=identity gives no probabilities, so it goes with loss=mse and loss=hinge only.": (
            flat.get("model.link") == "identity" and loss in ("CrossEntropy", "BinaryCrossEntropy")
        ),
        "loss.label_smoothing must be 0 under a hinge loss: a margin needs one true class.": (
            loss in ("Hinge", "SquaredHinge") and flat["loss.label_smoothing"]
        ),
        "optimizer.nesterov needs optimizer.momentum above 0 and optimizer.dampening at 0.": (
            flat.get("optimizer.nesterov")
            and (not flat.get("optimizer.momentum") or flat.get("optimizer.dampening"))
        ),
        "A schedule needs an end: set trainer.max_epochs or trainer.max_steps, or use scheduler=constant.": (
            endless and "scheduler.warmup" in flat
        ),
        "early_stopping needs validation data, and data.val_size or trainer.limit_val_batches is 0.": (
            (flat["early_stopping.patience"] or (flat["early_stopping.monitor"] != "auto" and edition > 1))
            and 0 in (flat["data.val_size"], flat["trainer.limit_val_batches"])
        ),
        "data.fold must be below data.folds, which must then be a number.": (
            flat["data.fold"] is not None
            and not (isinstance(flat["data.folds"], int) and flat["data.fold"] < flat["data.folds"])
        ),
        "data.digits=true needs data.color=gray and data.size=28.": (
            flat.get("data.digits") and (flat.get("data.color"), flat.get("data.size")) != ("gray", 28)
        ),
        f"data.name={flat.get('data.name')} belongs to another option: choose it with data=NAME.": (
            "data.name" in flat
            and flat["data._target_"] in targets("data")
            and ("data.noise" in flat) != (flat["data.name"] in ("xor", "rings", "three_modes"))
        ),
    }
    for message, conflicting in conflicts.items():
        if conflicting:
            raise LosslabError(message)
