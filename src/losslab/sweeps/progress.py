"""One progress display for a sweep. It reads the run folders, so it works with any launcher."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from losslab import terminal
from losslab.errors import LosslabError
from losslab.runs.job import Job
from losslab.runs.result import RESULT, Result

INTERVAL = 0.5  # seconds


class _Progress:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.stamps = {job.folder: self._stamp(job) for job in jobs}
        self.open = [job for job in jobs if not Result.of(job).finished]
        self.total, self.tenths = len(jobs), 0
        self.shares = dict.fromkeys((job.folder for job in self.open), 0.0)
        self.bar = terminal.progress_bar()
        self.task = self.bar.add_task("starting", total=len(jobs) or None)

    @staticmethod
    def _stamp(job: Job) -> tuple[int, int] | None:
        with suppress(OSError):
            status = (job.folder / RESULT).stat()
            return status.st_mtime_ns, status.st_size
        return None

    def update(self) -> None:
        for job in list(self.open):
            stamp = self._stamp(job)
            if stamp != self.stamps[job.folder]:
                self.stamps[job.folder] = stamp
                with suppress(OSError, LosslabError):
                    self._note(Result.read(job.folder))
        done = self.total - len(self.open)
        text = f"{done} of {self.total} jobs done"
        self.bar.update(
            self.task, completed=done + sum(self.shares[job.folder] for job in self.open), description=text
        )
        if self.bar.disable and done and 10 * done // self.total > self.tenths:
            self.tenths = 10 * done // self.total
            terminal.say(text)

    def _note(self, result: Result) -> None:
        folder, epochs = result.job.folder, result.job.config["trainer"]["max_epochs"] or -1
        self.shares[folder] = max(0, 0.95 * len(result.history) / epochs)
        if result.status == "failed":
            terminal.complain(f"{folder.name} failed: {result.error}")
        if result.finished or result.status == "failed":
            self.open = [job for job in self.open if job.folder != folder]


@contextmanager
def following(jobs: Sequence[Job]) -> Iterator[None]:
    progress = _Progress(jobs)
    if jobs:
        terminal.say(f"{len(progress.open)} jobs to run in {terminal.short(jobs[0].folder.parent)}")
    with progress.bar, terminal.refreshing(progress.update, INTERVAL):
        yield
