"""Keeping Lightning's own talk off the terminal."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet() -> Iterator[None]:
    """Without Lightning's tips, and its warnings about data loaders and loggers that are not in use."""
    loggers = [
        logging.getLogger(name)
        for name in ("lightning.pytorch", "lightning.fabric", "torch.multiprocessing.spawn")
    ]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    for asked_for in ("profilers", "callbacks.model_summary"):
        logging.getLogger(f"lightning.pytorch.{asked_for}").setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            # As after resuming, or when 16-mixed skips a step. Either way the rate is the right one.
            warnings.filterwarnings("ignore", r"Detected call of `lr_scheduler.step")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
