"""Data frames and arrays go into the output folder as files, where workers, `eval` and `resume` find them."""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from torch import Tensor

from losslab import files
from losslab.config.compose import to_path
from losslab.config.quoting import FOLDER_KEYS, one_item, unquoted
from losslab.errors import LosslabError
from losslab.runs.folders import is_run, is_sweep, new_output, require_free
from losslab.runs.job import override_key

USAGE = 'Give the data first, and then each argument as its own string: train(frame, "model=mlp", "loss=ce").'


@contextmanager
def stored(data: Sequence[Any], arguments: list[str]) -> Iterator[list[str]]:
    """Gives the arguments with those that read the data. If nothing is trained, nothing stays."""
    if not data:
        yield arguments
        return
    typed = {override_key(argument): argument.partition("=")[2] for argument in arguments}
    if keys := typed.keys() & {"data", "data.path", "resume", "extend"}:
        raise LosslabError(
            f"{min(keys)}=... names data already, so it does not go with a data frame or arrays."
        )
    if len(data) > 2:
        raise LosslabError(USAGE)
    named = [unquoted(typed[key]) for key in FOLDER_KEYS if key in typed]
    require_free(folder := to_path(named[0] if named else new_output()))
    suffix, contents, overrides = _as_files(*data)
    paths = {k: folder / f"data-{hashlib.sha256(c).hexdigest()[:8]}.{suffix}" for k, c in contents.items()}
    overrides += [f"{key}={one_item(str(path))}" for key, path in paths.items()]
    overrides += [] if named else [f"hydra.run.dir={folder}"]
    new = not folder.exists()
    files.write_together({paths[key]: content for key, content in contents.items()})
    try:
        yield [*overrides, *arguments]
    except LosslabError as error:
        raise LosslabError(str(error).replace(str(paths["data.path"]), "the data")) from error
    finally:
        if not is_run(folder) and not is_sweep(folder):
            for path in paths.values():
                files.remove(path)
            if new and folder.exists() and not any(folder.iterdir()):
                folder.rmdir()


def _as_files(x: Any, y: Any = None) -> tuple[str, dict[str, bytes], list[str]]:
    """The suffix, the content for each key that names a file, and the other overrides."""
    splits = isinstance(x, Mapping) and any(getattr(value, "ndim", 1) > 1 for value in x.values())
    if splits and any(hasattr(value, "columns") for name, value in x.items() if name.lower()[0] == "x"):
        parts = {name.lower(): value for name, value in x.items()}
        if parts.keys() != {"x_train", "y_train", "x_test", "y_test"}:
            raise LosslabError("Data frames in a dictionary must be x_train, y_train, x_test and y_test.")
        label = _name_of(parts["y_train"])
        pairs = {"data.path": ("x_train", "y_train"), "data.test_path": ("x_test", "y_test")}
        contents = {key: _parquet(parts[a], parts[b], label) for key, (a, b) in pairs.items()}
        return "parquet", contents, ["data=table", f"data.label={one_item(label)}"]
    if hasattr(x, "columns") or (isinstance(x, Mapping) and not splits):
        labelled = [] if y is None else [f"data.label={one_item(_name_of(y))}"]
        return "parquet", {"data.path": _parquet(x, y, _name_of(y))}, ["data=table", *labelled]
    if splits == (y is not None):
        raise LosslabError(USAGE)
    arrays: dict[str, Any] = {
        name: _array(part) for name, part in (x if splits else {"X": x, "y": y}).items()
    }
    np.savez(buffer := io.BytesIO(), **arrays)
    return "npz", {"data.path": buffer.getvalue()}, ["data=arrays"]


def _name_of(y: Any) -> str:
    return str(getattr(y, "name", None) or "label")


def _parquet(frame: Any, y: Any, label: str) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet

    from losslab.data.tables.table import as_arrow

    table = as_arrow(frame)
    if y is not None:
        if (labels := _array(y)).shape not in ((len(table),), (len(table), 1)):
            raise LosslabError(f"{len(table):,} rows need one label each, not an array of {labels.shape}.")
        if label in table.column_names:
            raise LosslabError(f"The data frame has a column '{label}' too. Give it alone, or without that.")
        table = table.append_column(label, pa.array(labels.ravel()))
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


def _array(values: Any) -> np.ndarray:
    """Without Python objects, which only a pickle could store. As text, they are typed as a table's cells."""
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)  # if it is sparse
    except ValueError as error:
        raise LosslabError("The samples must all have one shape. data=folder resizes pictures.") from error
    if not array.dtype.hasobject:
        return array
    return np.array(["" if value is None else str(value) for value in array.flat]).reshape(array.shape)
