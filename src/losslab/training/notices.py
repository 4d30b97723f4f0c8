"""Telling the user where a setting does less than it seems to."""

from losslab.runs.job import Job
from losslab.training import devices


def notices(job: Job) -> list[str]:
    trainer, patience = job.config["trainer"], job.value("early_stopping.patience")
    accelerator, precision, strategy = trainer["accelerator"], str(trainer["precision"]), trainer["strategy"]
    chosen = devices.choose(accelerator, trainer["devices"], precision)
    found = [
        f"{obstacle} Training on {chosen.kind}." for obstacle in devices.kind_of(accelerator, precision)[1]
    ]
    if strategy != "auto" and len(chosen.chosen) == 1:
        found.append(
            f"trainer.strategy={strategy} has no effect on one device. Raise trainer.devices to use it."
        )
    elif strategy == "ddp":
        found.append("trainer.strategy=ddp runs as ddp_spawn, which does not repeat the whole command.")
    if precision in ("16", "16-mixed") and chosen.kind == "cpu":
        found.append(f"trainer.precision={precision} runs as bf16-mixed on a CPU.")
    epochs, every = trainer["max_epochs"] or -1, trainer["check_val_every_n_epoch"]
    if patience and 0 < epochs <= (patience + 1) * every:
        found.append(
            f"early_stopping.patience={patience} cannot end this run early: it counts validated epochs, and "
            f"trainer.max_epochs={epochs} with trainer.check_val_every_n_epoch={every} has too few."
        )
    return found
