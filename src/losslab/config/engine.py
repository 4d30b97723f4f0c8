"""Which engine trains a job, and which jobs can share a cohort."""

import json
from typing import Literal

from losslab.config.builtin import common_defaults, is_builtin
from losslab.errors import LosslabError
from losslab.runs.job import Config, Job

# The Trainer's arguments that the cohort engine follows too. Any other must be at its default.
_SERVED = [
    "accelerator", "devices", "strategy", "precision", "max_epochs", "max_steps", "limit_train_batches",
    "check_val_every_n_epoch", "log_every_n_steps", "enable_progress_bar",
]  # fmt: skip
_WARPS = [f"augment.{key}" for key in ("shift", "rotate", "scale", "shear", "elastic")]


def engine_for(
    job: Job, devices: int, single: bool = False, trainable_loss: bool = False
) -> Literal["lightning", "cohort"]:
    asked, needs = job.value("engine"), _needing_lightning(job, devices)
    needs += ["a loss with parameters of its own"] * trainable_loss
    if asked == "cohort" and needs:
        raise LosslabError(f"engine=cohort cannot serve {' or '.join(needs)}. Use engine=lightning or auto.")
    return "lightning" if asked == "lightning" or (asked == "auto" and (single or needs)) else "cohort"


def _needing_lightning(job: Job, devices: int) -> list[str]:
    trainer, defaults = job.config["trainer"], common_defaults()
    needs = [f"your own {group}" for group in ("model", "optimizer") if not is_builtin(job, group)]
    needs += [
        f"{group}.{name}"
        for group in ("callbacks", "logger")
        for name, entry in job.config[group].items()
        if entry
    ]
    needs += [
        f"trainer.{key}"
        for key in trainer
        if key not in _SERVED and trainer[key] != defaults.get(f"trainer.{key}")
    ]
    # One loss scale would tie the members together.
    if str(trainer["precision"]) in (
        "16",
        "16-mixed",
        "bf16-true",
    ):
        needs.append(f"trainer.precision={trainer['precision']}")
    return needs + ["several devices"] * (devices > 1)


def batches_key(job: Job) -> str:
    """Equal for jobs that see the same batches, and whose heads have the same shape."""
    return json.dumps(_shared(job), sort_keys=True)


def steps_key(job: Job) -> str:
    """Equal for jobs that can also be stacked if their batches differ, given data of one size. Dropout and
    warps draw from one generator, and a user's loss may count on targets without an axis of members."""
    if job.value("model.dropout") or not is_builtin(job, "loss") or any(map(job.value, _WARPS)):
        return batches_key(job)
    batching = [job.value("data.batch_size"), job.value("data.drop_last")]
    return json.dumps(_shared(job) | {"seed": None, "data": batching}, sort_keys=True)


def _shared(job: Job) -> Config:
    own = ("loss", "penalty", "metric", "early_stopping", "engine")
    shared = {key: value for key, value in job.config.items() if key not in own}
    shared["optimizer"] = shared["optimizer"] | {"lr": None, "weight_decay": None}
    shared["model"] = shared["model"] | {"link": None}
    return shared
