"""Writing a run as one ONNX file."""

import io
import json
import logging
import math
import warnings
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from losslab import __version__, files
from losslab.api.loading import AnyPath, load
from losslab.api.run import Run
from losslab.data.columns import Column, Texts
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError, optional
from losslab.evaluation.inputs import Inputs
from losslab.evaluation.model import common_threshold
from losslab.evaluation.pipeline import Pipeline
from losslab.evaluation.predictions import Predictions
from losslab.runs.checkpoints import ModelSpec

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
    raw = _pictures(encoder) if isinstance(encoder, Pixels) else _rows(pipeline.columns)
    content = _converted(pipeline, raw, _metadata(run, pipeline.columns))

    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        found = np.concatenate([session.run(None, {"input": part})[0] for part in (raw[:1], raw[1:])])
    except Exception as error:  # onnxruntime's errors have no common base
        raise LosslabError(f"onnxruntime cannot run this head, so {path} was not written: {error}") from error
    expected = Predictions.make(run.models, partial(_as_read, raw, pipeline.columns))
    gap = float(np.abs(found - expected.probabilities).max())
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
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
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
        "categories": {
            c.name: [c.spellings.get(key, key) for key in c.categories] for c in columns if c.categories
        },
    }


def _pictures(encoder: Pixels) -> np.ndarray:
    """Noise from sparse to dense."""
    random, shape = np.random.RandomState(0), (PROBES, *encoder.shape)
    inked = random.random(shape) < np.geomspace(0.02, 1, PROBES).reshape(-1, 1, 1, 1)
    return (random.randint(256, size=shape) * inked).astype(np.float32)


def _rows(columns: list[Column]) -> np.ndarray:
    """Usual values, with blanks and a few far beyond the clipping."""
    random = np.random.RandomState(0)
    values = [
        c.mean + c.std * random.standard_t(2, PROBES)
        if c.categories is None
        else random.randint(c.width, size=PROBES)
        for c in columns
    ]
    return np.where(random.random((PROBES, len(columns))) < 0.1, math.nan, np.transpose(values)).astype(
        np.float32
    )


def _as_read(raw: np.ndarray, columns: list[Column], spec: ModelSpec) -> Inputs:
    """The same samples, as `predict` has them once it has read its input."""
    rows = np.arange(len(raw))
    if isinstance(spec.encoder, Pixels):
        return Inputs(rows.tolist(), spec.encoder.prepare(torch.from_numpy(raw).byte()))
    cells = {
        c.name: values
        if c.categories is None
        else Texts(np.nan_to_num(values, nan=-1).astype(int), c.categories)
        for c, values in zip(columns, raw.T.astype(float), strict=True)
    }
    return Inputs(rows.tolist(), spec.encoder.encode(cells, rows))
