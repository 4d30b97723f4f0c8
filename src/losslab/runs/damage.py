"""A sweep's job folders whose files are cut short, missing or another job's."""

import zipfile
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path

from losslab.errors import LosslabError, explain
from losslab.runs.folders import BEST, LAST
from losslab.runs.job import CHANGEABLE, Job
from losslab.runs.result import RESULT, Result
from losslab.runs.scores import SCORES


def checked_result(job: Job) -> Result:
    """What is known of the job. Its status is `damaged` if its result or its scores cannot be used."""
    try:
        result = Result.of(job)
        if not _is_of(job, result):
            raise LosslabError(f"{job.folder / RESULT} is another job's.")
        if result.status == "completed" and not intact(job.folder / SCORES):
            raise LosslabError(f"{job.folder / SCORES} is missing or damaged.")
    except (LosslabError, OSError) as error:
        return Result(job, "damaged", error=explain(error))
    return result


def is_complete(job: Job) -> bool:
    """Whether the job is finished, with all that later commands need."""
    result = checked_result(job)
    return result.finished and (result.status != "completed" or intact(job.folder / BEST))


def repair(jobs: Iterable[Job]) -> list[str]:
    """Set damaged files aside, so that resuming makes them again. Returns a message for each."""
    messages = []
    for job in filterfalse(is_complete, jobs):
        archives = [job.folder / name for name in (SCORES, BEST, LAST)]
        try:
            result = Result.of(job)
        except (LosslabError, OSError):
            result, bad = Result(job), [job.folder / RESULT]
        else:
            bad = [] if _is_of(job, result) else [job.folder / RESULT, *archives]
        for path in filter(Path.exists, dict.fromkeys([*bad, *filterfalse(intact, archives)])):
            path.replace(path.with_name(f"{path.name}.damaged"))
            messages.append(f"{path} is damaged. It is set aside as {path.name}.damaged, and made again.")
        if result.finished and not bad:
            result.status = "interrupted"
            result.write()
    return messages


def intact(path: Path) -> bool:
    """For checkpoints and scores, which are both zip archives."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError):
        return False


def _is_of(job: Job, result: Result) -> bool:
    return all(result.job.value(key) == job.value(key) for key in job.settings if key not in CHANGEABLE)
