"""Scoring a model on its run's own data. Training and `eval` share this, so they agree exactly."""

from losslab.data.dataset import Dataset
from losslab.errors import LosslabError
from losslab.evaluation.metrics import measure, sparsity
from losslab.evaluation.model import Model
from losslab.runs.result import Result
from losslab.runs.scores import Scored


def assess(model: Model, data: Dataset) -> tuple[dict[str, Scored], dict[str, float]]:
    splits = {name: model.score(split) for name, split in (("val", data.val), ("test", data.test)) if len(split)}
    return splits, measure(splits, model.blueprint.link) | {"weights/sparsity": sparsity(model.head)}


def require_same_data(result: Result, data: Dataset) -> None:
    if result.environment.get("data_checksum", data.checksum) != data.checksum:
        source = result.job.value("data.path") or result.job.value("data.root") or result.job.choices["data"]
        raise LosslabError(f"The data in {source} has changed since {result.job.folder} was trained on it.")
