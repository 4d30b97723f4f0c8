"""Writing a run as one ONNX file."""

import json
import logging
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from losslab import __version__, files
from losslab.api.loading import AnyPath, load
from losslab.api.run import Run
from losslab.data.columns import Column
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError, optional
from losslab.evaluation.model import common_threshold
from losslab.evaluation.pipeline import Pipeline

PROBES = 64
TOLERANCE = 1e-4  # large scores in float32 can differ by more than the usual 1e-6


def export(run: Run | AnyPath, output: AnyPath) -> float:
    """Returns the largest difference from `predict`'s probabilities, on made-up inputs. A file that
    differs by more than rounding is not written."""
    *_, onnxruntime = (optional(package, "onnx") for package in ("onnx", "onnxscript", "onnxruntime"))
    path = Path(output).expanduser()
    _check_output(path)
    run = run if isinstance(run, Run) else load(run)
    run.require_usable()
    pipeline, encoder = Pipeline(run.models).eval(), run.model.spec.encoder
    raw, source = _pictures(encoder) if isinstance(encoder, Pixels) else _rows(pipeline.columns)
    content = _converted(pipeline, raw, _metadata(run, pipeline.columns))

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    found = np.concatenate([session.run(None, {"input": part})[0] for part in (raw[:1], raw[1:])])
    gap = float(np.abs(found - run.predict(source).probabilities).max())
    if not gap <= TOLERANCE:
        raise LosslabError(f"The ONNX model differs from predict by {gap:.2g}, so {path} was not written.")
    files.write(path, content)
    return gap


def _check_output(path: Path) -> None:
    """Only an earlier export may be replaced. A file's producer stands in its first bytes."""
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise LosslabError(f"output must name an .onnx file, and {path} does not.")
    if path.exists():
        with path.open("rb") as file:
            if (start := file.read(16)) and b"losslab" not in start:
                raise LosslabError(f"output: {path} was not exported by losslab, and is not overwritten.")


def _converted(pipeline: Pipeline, raw: np.ndarray, metadata: dict[str, Any]) -> bytes:
    silenced = logging.root.manager.disable
    logging.disable(logging.WARNING)  # the exporter reports on operators that are not even used
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                pipeline,
                (torch.from_numpy(raw),),
                input_names=["input"],
                output_names=["probabilities"],
                dynamic_shapes=[{0: "batch"}],
                opset_version=20,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise LosslabError(f"torch cannot export this head: {cause}") from error
    finally:
        logging.disable(silenced)
    assert program
    model = program.model_proto
    model.producer_name, model.producer_version = "losslab", __version__
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # they hold tracebacks, with this computer's paths
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=json.dumps(value, ensure_ascii=False))
    return model.SerializeToString()


def _metadata(run: Run, columns: list[Column]) -> dict[str, Any]:
    log_odds = common_threshold(run.models)
    return {
        "classes": run.classes,
        "threshold": None
        if log_odds is None
        else torch.tensor(log_odds, dtype=torch.float64).sigmoid().item(),
        "columns": [column.name for column in columns],
        "categories": {c.name: c.categories for c in columns if c.categories is not None},
    }


def _pictures(encoder: Pixels) -> tuple[np.ndarray, Any]:
    """Noise from sparse to dense, as the graph takes it and as `predict` does."""
    random, shape = np.random.RandomState(0), (PROBES, *encoder.shape)
    inked = random.random(shape) < np.geomspace(0.02, 1, PROBES).reshape(-1, 1, 1, 1)
    pixels = (random.randint(256, size=shape) * inked).astype(np.uint8)
    # In a picture, a digit run would first look for the digit. A table's pixels are taken as they are.
    table = encoder.digits and {f"pixel{i}": column for i, column in enumerate(pixels.reshape(PROBES, -1).T)}
    return pixels.astype(np.float32), table or pixels.transpose(0, 2, 3, 1)


def _rows(columns: list[Column]) -> tuple[np.ndarray, Any]:
    """Usual values, with blanks and a few far beyond the clipping."""
    random, raw, table = np.random.RandomState(0), [], dict[str, Any]()
    for column in columns:
        if column.categories is None:
            values = column.mean + column.std * random.standard_t(2, PROBES)
        else:
            values = random.randint(max(1, column.width), size=PROBES).astype(float)
        raw.append(np.where(random.random(PROBES) < 0.1, math.nan, values).astype(np.float32))
        texts = dict(enumerate(column.categories or []))
        table[column.name] = [texts.get(code) for code in raw[-1].tolist()] if texts else raw[-1]
    return np.stack(raw, 1), table
