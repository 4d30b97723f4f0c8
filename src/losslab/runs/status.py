"""Marking a run as started, or as stopped short."""

import re
import traceback
from contextlib import suppress

import yaml

from losslab import files
from losslab.errors import LosslabError, explain
from losslab.runs.job import Job
from losslab.runs.result import Result

LOG = "train.log"


def start(result: Result) -> None:
    result.status, result.error = "running", None
    result.write()
    hydra = result.job.folder / ".hydra"
    if not (hydra / "overrides.yaml").exists():
        files.write(hydra / "config.yaml", _yaml(result.job.config))
        files.write(hydra / "overrides.yaml", _yaml(result.job.overrides))


def record_failure(job: Job, error: BaseException) -> None:
    """Mark an unfinished job, as far as the disk allows."""
    with suppress(OSError, LosslabError):
        result = Result.of(job)
        if result.finished:
            return
        stopped = isinstance(error, SystemExit | KeyboardInterrupt)  # as on a signal, or when Slurm requeues
        result.status, result.error = ("interrupted", None) if stopped else ("failed", explain(error))
        result.write()
        if not stopped:
            with (job.folder / LOG).open("a", encoding="utf-8", errors="backslashreplace") as log:
                traceback.print_exception(error, file=log)


def _yaml(content: object) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text = yaml.dump(content, Dumper=dumper, sort_keys=False, allow_unicode=True)
    return re.sub(r"(?<!\\)\$\{", r"\\${", text)  # the config is resolved, so any ${ is a user's text
