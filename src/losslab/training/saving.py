"""Writing a cohort's state into its members' run folders."""

import time
from collections.abc import Sequence

from losslab.runs import files
from losslab.runs.checkpoints import Checkpoint, Snapshot
from losslab.runs.folders import BEST, LAST
from losslab.runs.journal import Journal
from losslab.training.member import Member

SAVE_EVERY = 2.0  # seconds


class Saver:
    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self.journals = [Journal(member.result.job, member.result.monitor) for member in members]
        self.saved: dict[int, Checkpoint] = {}
        self.saved_best: dict[int, Snapshot] = {}
        self.clock = time.monotonic()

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
                content = Checkpoint(member.blueprint, best).to_bytes()
                files.write(member.result.job.folder / BEST, content, durable=True)
            member.result.history = member.progress.history
            member.result.write()
            self.journals[i].catch_up(member.result.history)
            self.saved[i], self.saved_best[i] = member.checkpoint, best
        self.clock = time.monotonic()
