"""result.json: a run's status, configuration, history and metrics."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from losslab.errors import LosslabError
from losslab.runs import files
from losslab.runs.job import Job

FORMAT = 1  # of result.json, sweep.json and checkpoints
RESULT = "result.json"

Status = Literal["running", "completed", "interrupted", "diverged", "failed"]
Record = dict[str, Any]  # one epoch


@dataclass
class Result:
    job: Job
    status: Status = "running"
    metrics: dict[str, float] = field(default_factory=dict)
    history: list[Record] = field(default_factory=list)
    environment: dict[str, Any] = field(default_factory=dict)
    link: str | None = None
    error: str | None = None

    @property
    def finished(self) -> bool:
        """Whether resuming has nothing to add."""
        return self.status in ("completed", "diverged")

    def write(self) -> None:
        job = {key: value for key, value in vars(self.job).items() if key != "folder"}
        rest = {key: value for key, value in vars(self).items() if key != "job"}
        rest |= {"metrics": finite(self.metrics), "history": [finite(record) for record in self.history]}
        write_json(self.job.folder / RESULT, rest | job)

    @classmethod
    def read(cls, folder: Path) -> "Result":
        stored = read_json(folder / RESULT)
        try:
            job = Job(folder, stored.pop("config"), stored.pop("choices"), stored.pop("overrides"))
            return cls(job, **stored)
        except (KeyError, TypeError) as error:
            raise LosslabError(f"{folder / RESULT} is not a losslab result.") from error

    @classmethod
    def of(cls, job: Job) -> "Result":
        """What is known of the job, which may not have started."""
        return cls.read(job.folder) if (job.folder / RESULT).exists() else cls(job)


def finite(record: Record) -> Record:
    """JSON has no NaN, so null stands in."""
    return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in record.items()}


def write_json(path: Path, content: dict[str, Any]) -> None:
    """One line a key, which is readable enough and several times faster than `indent`."""
    lines = [f" {json.dumps(k)}: {json.dumps(v)}" for k, v in ({"format": FORMAT} | content).items()]
    files.write(path, "{\n" + ",\n".join(lines) + "\n}\n", durable=True)


def read_json(path: Path) -> dict[str, Any]:
    try:
        return versioned(json.loads(path.read_bytes()), path)
    except ValueError as error:
        raise LosslabError(f"{path} is damaged: {error}.") from error


def versioned(stored: Any, path: Path) -> dict[str, Any]:
    """The content without its format number, if this version can read it."""
    number = stored.pop("format", None) if isinstance(stored, dict) else None
    if not isinstance(number, int):
        raise LosslabError(f"{path} was not written by losslab.")
    if number > FORMAT:
        raise LosslabError(
            f"{path} has format {number}, newer than this losslab's {FORMAT}. Upgrade losslab."
        )
    return stored
