"""`losslab.train`."""

import hashlib
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from torch import Tensor

from losslab import files, interrupts
from losslab.api.loading import AnyPath, load, of_sweep
from losslab.api.run import Run
from losslab.config import build
from losslab.config.arguments import CommandLine
from losslab.config.compose import to_path
from losslab.config.hydra_internals import hydra_state_kept
from losslab.config.quoting import FOLDER_KEYS, one_item, unquoted
from losslab.errors import LosslabError
from losslab.runs.folders import is_run, is_sweep, new_output, require_free
from losslab.runs.job import override_key
from losslab.sweeps.requests import dispatch

USAGE = 'Give the data first, and then each argument as its own string: train(frame, "model=mlp", "loss=ce").'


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
        with _stored(data, texts) as overrides, hydra_state_kept():
            line = CommandLine.read("train", [*overrides, *flags])
            folder = dispatch(line)
    except interrupts.Interrupted:
        raise KeyboardInterrupt from None
    finally:
        build.forget_data()
    return load(folder, line.config_dir) if is_run(folder) else of_sweep(folder, line.config_dir)


@contextmanager
def _stored(data: Sequence[Any], arguments: list[str]) -> Iterator[list[str]]:
    """Data go into the output folder as a file, where workers, `eval` and `resume` find them."""
    if not data:
        yield arguments
        return
    if keys := {"data", "data.path", "resume", "extend"} & set(map(override_key, arguments)):
        raise LosslabError(
            f"{keys.pop()}=... names data already, so it does not go with a data frame or arrays."
        )
    if len(data) > 2:
        raise LosslabError(USAGE)
    if not any(override_key(argument) in FOLDER_KEYS for argument in arguments):
        arguments = [*arguments, f"hydra.run.dir={new_output()}"]
    *_, named = (
        argument.partition("=")[2] for argument in arguments if override_key(argument) in FOLDER_KEYS
    )
    require_free(folder := to_path(unquoted(named)))
    content, suffix, overrides = _as_file(*data)
    path, new = folder / f"data-{hashlib.sha256(content).hexdigest()[:8]}.{suffix}", not folder.exists()
    files.write(path, content)
    try:
        yield [*overrides, f"data.path={one_item(str(path))}", *arguments]
    finally:
        if not is_run(folder) and not is_sweep(folder):
            files.remove(path)
            if new and folder.exists() and not any(folder.iterdir()):
                folder.rmdir()


def _as_file(x: Any, y: Any = None) -> tuple[bytes, str, list[str]]:
    """The content, its suffix, and the overrides that read it."""
    import pyarrow as pa
    import pyarrow.parquet

    from losslab.data.tables.table import as_arrow

    buffer = io.BytesIO()
    splits = isinstance(x, Mapping) and any(getattr(value, "ndim", 1) > 1 for value in x.values())
    if hasattr(x, "columns") or (isinstance(x, Mapping) and not splits):
        table, overrides = as_arrow(x), ["data=table"]
        if y is not None:
            if (labels := _array(y).squeeze()).shape != (len(table),):
                raise LosslabError(
                    f"{len(table):,} rows need one label each, not an array of {labels.shape}."
                )
            name = str(getattr(y, "name", None) or "label")
            if name in table.column_names:
                raise LosslabError(
                    f"The data frame has a column '{name}' too. Give it alone, or without that."
                )
            table = table.append_column(name, pa.array(labels))
            overrides = [*overrides, f"data.label={one_item(name)}"]
        pyarrow.parquet.write_table(table, buffer)
        return buffer.getvalue(), "parquet", overrides
    if splits == (y is not None):
        raise LosslabError(USAGE)
    arrays: Mapping[str, Any] = x if splits else {"X": x, "y": y}
    np.savez(buffer, **{name: _array(values) for name, values in arrays.items()})  # type: ignore[arg-type]
    return buffer.getvalue(), "npz", ["data=arrays"]


def _array(values: Any) -> np.ndarray:
    """Without Python objects, which only a pickle could store. As text, they are typed as a table's cells."""
    if isinstance(values, Tensor):
        values = values.detach().cpu()
    try:
        # A sparse matrix has `toarray`.
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except ValueError as error:
        raise LosslabError(f"The samples must all have one shape: {error}") from error
    if not array.dtype.hasobject:
        return array
    return np.array(["" if value is None else str(value) for value in array.flat]).reshape(array.shape)
