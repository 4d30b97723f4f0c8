"""Writing the members' states into their run folders, and reading them back."""

import time
from collections.abc import Sequence

from losslab import files
from losslab.errors import LosslabError
from losslab.jobs.member import Member
from losslab.runs.checkpoints import Checkpoint, Snapshot
from losslab.runs.folders import BEST, LAST
from losslab.runs.history import HistoryLog

SAVE_EVERY = 2.0  # seconds


def resume(members: Sequence[Member]) -> None:
    """Take each member to its last.ckpt. They train in step, so if those differ, all start again."""
    paths = [member.result.job.folder / LAST for member in members]
    saved = [Checkpoint.read(path) for path in paths if path.exists()]
    if not all(checkpoint.progress for checkpoint in saved):
        raise LosslabError(f"{paths[0]} holds weights only, and no state to resume from.")
    if len(saved) < len(members):
        return
    untrained = [member.checkpoint for member in members]
    for member, checkpoint in zip(members, saved, strict=True):
        member.resume(checkpoint)
    if len({member.progress.step for member in members if not member.stopped}) > 1:
        for member, checkpoint in zip(members, untrained, strict=True):
            member.resume(checkpoint)


class Saver:
    """Saves every few seconds when asked, and when its block is left, however that happens."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self.logs = [HistoryLog(member.result.job, member.result.monitor) for member in members]
        self.saved: dict[int, Checkpoint] = {}
        self.saved_best: dict[int, Snapshot] = {}
        self.clock = time.monotonic()

    def __enter__(self) -> "Saver":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, OSError | LosslabError):  # after those, the folder stays as it was
            self.save()

    def save_if_due(self) -> None:
        if time.monotonic() - self.clock >= SAVE_EVERY:
            self.save()

    def save(self) -> None:
        changed = {
            i: member for i, member in enumerate(self.members) if self.saved.get(i) is not member.checkpoint
        }
        # Together, so that a kill leaves the whole cohort at one epoch. The rest follows from these.
        files.write_together(
            {m.result.job.folder / LAST: m.checkpoint.to_bytes() for m in changed.values()}, durable=True
        )
        for i, member in changed.items():
            best = member.progress.best or member.checkpoint.snapshot
            if best is not self.saved_best.get(i):
                content = Checkpoint(member.spec, best).to_bytes()
                files.write(member.result.job.folder / BEST, content, durable=True)
            member.result.history = member.progress.history
            member.result.write()
            self.logs[i].catch_up(member.result.history)
            self.saved[i], self.saved_best[i] = member.checkpoint, best
        self.clock = time.monotonic()
