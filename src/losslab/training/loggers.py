"""Lightning's loggers beside a run's own TensorBoard files."""

import os
from collections.abc import Callable, Sequence

from lightning.pytorch.loggers import Logger, WandbLogger

from losslab.runs.result import Result

# Unless the user has set them: no telemetry, and MLflow may keep its runs in plain files.
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_SILENT": "true",
}


def open_loggers(makers: Sequence[Callable[[], Logger]]) -> list[Logger]:
    for name, value in _ENVIRONMENT.items() if makers else []:
        os.environ.setdefault(name, value)
    return [make() for make in makers]


def close_loggers(loggers: Sequence[Logger], result: Result) -> None:
    """The test split is scored after the Trainer has ended, so its metrics come last."""
    metrics = {
        name: value
        for name, value in result.metrics.items()
        if name.count("/") == 1 and name.startswith("test/")
    }
    for logger in loggers:
        logger.log_metrics(metrics)
        logger.finalize("success" if result.status == "completed" else "failed")
        if isinstance(logger, WandbLogger):
            logger.experiment.finish()  # or a sweep's next job would join this run
