"""result.json: a run's status, configuration, history and metrics."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from losslab import files
from losslab.errors import LosslabError
from losslab.runs.job import Job
from losslab.runs.migrations import FORMAT, Kind, migrated

RESULT = "result.json"

Status = Literal["running", "completed", "interrupted", "diverged", "pruned", "failed", "damaged"]
Record = dict[str, Any]  # one epoch


@dataclass
class Result:
    """What a run folder says of its job."""

    job: Job
    status: Status = "running"
    metrics: dict[str, float] = field(default_factory=dict)
    history: list[Record] = field(default_factory=list)
    environment: dict[str, Any] = field(default_factory=dict)
    link: str | None = None
    metric: str | None = None  # these three are what `auto` came to
    monitor: str | None = None
    positive: int = 1  # of two classes, the one that F1 is about
    error: str | None = None

    @property
    def finished(self) -> bool:
        """Whether resuming has nothing to add."""
        return self.status in ("completed", "diverged", "pruned")

    def write(self) -> None:
        rest = {key: value for key, value in vars(self).items() if key != "job"}
        rest |= {"metrics": finite(self.metrics), "history": [finite(record) for record in self.history]}
        write_json(self.job.folder / RESULT, rest | self.job.stored())

    @classmethod
    def read(cls, folder: Path) -> "Result":
        stored = read_json(folder / RESULT, "result")
        try:
            job = Job(folder, *(stored.pop(key) for key in ("config", "choices", "overrides", "edition")))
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


def read_json(path: Path, kind: Kind) -> dict[str, Any]:
    try:
        return migrated(json.loads(files.read(path)), kind, path)
    except ValueError as error:
        raise LosslabError(f"{path} is damaged: {error}.") from error
