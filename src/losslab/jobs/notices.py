"""Telling the user where a setting does less than it seems to."""

from losslab.jobs.devices import Devices
from losslab.runs.job import Job


def notices(job: Job, chosen: Devices) -> list[str]:
    trainer, patience = job.config["trainer"], job.value("early_stopping.patience")
    strategy = trainer["strategy"]
    found = [f"{obstacle} Training on {chosen.kind}." for obstacle in chosen.obstacles]
    if strategy != "auto" and len(chosen.chosen) == 1:
        found.append(
            f"trainer.strategy={strategy} has no effect on one device. Raise trainer.devices to use it."
        )
    elif strategy == "ddp":
        found.append("trainer.strategy=ddp runs as ddp_spawn, which does not repeat the whole command.")
    if chosen.precision == "16-mixed" and chosen.kind == "cpu":
        found.append("trainer.precision=16-mixed runs as bf16-mixed on a CPU.")
    if job.value("data.label_flips") and not job.value("data.label_noise"):
        found.append("data.label_flips has no effect where data.label_noise is 0.")
    epochs, every = trainer["max_epochs"] or -1, trainer["check_val_every_n_epoch"]
    if patience and 0 < epochs <= (patience + 1) * every:
        found.append(
            f"early_stopping.patience={patience} cannot end this run early: it counts validated epochs, and "
            f"trainer.max_epochs={epochs} with trainer.check_val_every_n_epoch={every} has too few."
        )
    return found
