"""Claiming output folders, and a sweep folder's list of jobs."""

import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from losslab import files
from losslab.errors import LosslabError, explain
from losslab.runs.job import Job, folder_names
from losslab.runs.result import RESULT, Result, read_json, write_json

SWEEP = "sweep.json"
REPORT = "report.html"
PAPER = "paper"
BEST = Path("checkpoints/best.ckpt")
LAST = Path("checkpoints/last.ckpt")
# What a run or a sweep writes. A folder that holds any of these is not free.
_OURS = [RESULT, SWEEP, REPORT, "runs.csv", "summary.csv", f"*/{RESULT}", "checkpoints", "figures"]
_OURS += ["scores.npz", "train.log", f"{PAPER}/table.*", ".hydra", "events.out.tfevents.*"]


def new_output() -> Path:
    """A name that sorts by time. Its random end keeps simultaneous starts apart."""
    return Path("outputs", f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(3)}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when its process ends, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0.3)
    except Timeout:
        raise LosslabError(f"Another process is working in {folder}.") from None
    try:
        yield
    finally:
        lock.release()


def _ours(folder: Path) -> list[Path]:
    return [path for pattern in _OURS for path in folder.glob(pattern)]


def require_free(folder: Path) -> None:
    if taken := _ours(folder):
        raise LosslabError(
            f"{folder} already holds {taken[0].relative_to(folder)}, and is never overwritten. "
            "Choose another folder, or continue an unfinished one with resume=FOLDER."
        )


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold a free folder. If the input proves bad before any training, leave nothing behind."""
    require_free(folder)
    new = not folder.exists()
    abandoned = False
    try:
        with locked(folder):
            require_free(folder)
            try:
                yield
            except LosslabError:
                abandoned = not any(folder.glob("*/last.ckpt")) and not any(folder.glob(f"*/{RESULT}"))
                for path in _ours(folder) if abandoned else []:
                    shutil.rmtree(path, ignore_errors=True) if path.is_dir() else files.remove(path)
                raise
    finally:
        if abandoned:  # only now, as Windows cannot delete a lock that is held
            files.remove(folder / ".lock")
            if new and not any(folder.iterdir()):
                folder.rmdir()


@dataclass(frozen=True)
class SweepPlan:
    """sweep.json. A sweeper plugin picks its jobs as it goes, so its list is empty."""

    folder: Path
    arguments: list[str]  # those that reproduce the sweep
    launcher: dict[str, Any]
    jobs: Sequence[Job]
    added: int = 0  # of the jobs, how many at the end were not in the grid: a search chose them
    ignored: Sequence[str] = ()  # a message for each other run folder that does not count

    @property
    def listed(self) -> Sequence[Job]:
        return self.jobs[: len(self.jobs) - self.added]

    def write(self) -> None:
        jobs, grid = [{"folder": job.folder.name} | job.stored() for job in self.jobs], len(self.listed)
        content = {"arguments": self.arguments, "launcher": self.launcher}
        write_json(self.folder / SWEEP, content | {"jobs": jobs[:grid], "added": jobs[grid:]})

    def add(self, jobs: Sequence[Job]) -> list[Job]:
        """List a search's further jobs in the file. Returns them in their folders, which an earlier
        attempt may have given them already."""
        stored = SweepPlan.read(self.folder)
        known = {job.experiment: job.folder for job in stored.jobs}
        new = stored.placed([job for job in jobs if job.experiment not in known])
        if new:
            replace(stored, jobs=[*stored.jobs, *new], added=stored.added + len(new)).write()
        known |= {job.experiment: job.folder for job in new}
        return [replace(job, folder=known[job.experiment]) for job in jobs]

    def placed(self, jobs: Sequence[Job]) -> list[Job]:
        """Further jobs, each in a folder that is not taken."""
        taken = {path.name.lower() for path in [*self.folder.iterdir(), *(job.folder for job in self.jobs)]}
        placed = []
        for job, name in zip(jobs, folder_names([*self.jobs, *jobs])[len(self.jobs) :], strict=True):
            while name.lower() in taken:
                name += "_more"
            taken.add(name.lower())
            placed.append(replace(job, folder=self.folder / name))
        return placed

    @classmethod
    def read(cls, folder: Path) -> "SweepPlan":
        """The planned jobs, then any other runs in the folder."""
        if not is_sweep(folder):  # a report on any other folder could replace the user's files
            raise _no_sweep(folder)
        stored = read_json(folder / SWEEP, "sweep")
        try:
            planned = stored["jobs"] + stored["added"]
            jobs = [Job(**job | {"folder": folder / Path(job["folder"]).name}) for job in planned]
            arguments, launcher = stored["arguments"], stored["launcher"]
        except (KeyError, TypeError) as error:
            raise LosslabError(f"{folder / SWEEP} was not written by losslab.") from error
        others = {path.parent for path in folder.glob(f"*/{RESULT}")} - {job.folder for job in jobs}
        ignored, known = [], {job.experiment: job for job in jobs} if others else {}
        for path in sorted(others, key=lambda path: (len(path.name), path.name)):  # originals first
            try:
                job = Result.read(path).job
            except (LosslabError, OSError) as error:
                ignored.append(f"{path.name} is left out: {explain(error)}")
                continue
            if (twin := known.setdefault(job.experiment, job)) is not job:
                ignored.append(f"{path.name} is left out: it is the same job as {twin.folder.name}.")
            else:
                jobs.append(job)
        if not jobs:
            raise LosslabError(f"The sweep in {folder} has started no job.")
        return cls(folder, arguments, launcher, jobs, len(jobs) - len(stored["jobs"]), ignored)


def _no_sweep(folder: Path) -> LosslabError:
    if not folder.exists():
        return LosslabError(f"{folder} does not exist.")
    if is_run(folder):
        return LosslabError(f"{folder} is a single run, and a comparison needs a sweep. Try eval.")
    near = [*folder.parents[:2], *sorted(folder.glob("*/"), reverse=True)]
    meant = next((path for path in near if is_run(path) or is_sweep(path)), None)
    hint = f" Did you mean {meant}?" if meant else ""
    return LosslabError(f"{folder} is not the folder of a run or of a sweep.{hint}")


def is_run(folder: Path) -> bool:
    return (folder / RESULT).exists()


def is_sweep(folder: Path) -> bool:
    return (folder / SWEEP).is_file()
