"""`losslab.train`."""

import os
from typing import Any

from losslab import interrupts
from losslab.api.loading import AnyPath, load, of_sweep
from losslab.api.run import Run
from losslab.api.user_data import stored
from losslab.config import build
from losslab.config.arguments import CommandLine
from losslab.config.hydra_internals import hydra_state_kept
from losslab.runs.folders import is_run
from losslab.sweeps.requests import dispatch


def train(*arguments: Any, config_dir: AnyPath | None = None) -> Run:
    """Takes the arguments of `losslab train`, each as a string. Before them may stand the data: a data
    frame, X and y, or a dictionary of the arrays x_train, y_train, x_test and y_test.

    For a sweep, returns its best run by validation, which has the `comparison`. If there is no best, the
    run that comes back refuses to predict.
    """
    data = [argument for argument in arguments if not isinstance(argument, str)]
    texts = [argument for argument in arguments if isinstance(argument, str)]
    flags = ["--config-dir", os.fspath(config_dir)] if config_dir else []
    try:
        with stored(data, texts) as overrides, hydra_state_kept():
            line = CommandLine.read("train", [*overrides, *flags])
            folder = dispatch(line)
    except interrupts.Interrupted:
        raise KeyboardInterrupt from None
    finally:
        build.forget_data()
    return load(folder, line.config_dir) if is_run(folder) else of_sweep(folder, line.config_dir)
