"""Runs that differ only in their seed, and which of them validation prefers. No choice depends on order."""

import hashlib
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from losslab.evaluation.metrics import gain
from losslab.runs.job import Job, grouped
from losslab.runs.result import Result
from losslab.runs.scores import read_scores
from losslab.studies.statistics import Estimate


class NoBestRun(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Trial:
    """One value of each varied key, over its seeds."""

    runs: list[Result]

    @property
    def job(self) -> Job:
        return self.runs[0].job

    @cached_property
    def completed(self) -> list[Result]:
        return [run for run in self.runs if run.status == "completed"]

    @property
    def metric(self) -> str | None:
        return next((run.metric for run in self.runs if run.metric), None)

    def mean(self, key: str) -> float:
        values = self._values(key)
        return round(math.fsum(values) / len(values), 12) if values else math.nan

    def estimate(self, key: str) -> Estimate:
        """Where a run's interval for the luck of the sample is lopsided, its longer side counts."""
        mean = self.mean(key)
        split, name, *of_class = key.split("/", 2)
        low, high = (self.mean("/".join([split, f"{name}_{end}", *of_class])) for end in ("low", "high"))
        sampling = max(high - mean, mean - low)
        return Estimate.of(self._values(key), 0 if math.isnan(sampling) else sampling)

    @cached_property
    def merit(self) -> tuple[float, ...]:
        """By validation alone, a tie going to the better Brier score. A trial that lost runs has only
        its luckier seeds left, so it ranks last; damage to a folder says nothing about the trial."""
        counted = [run for run in self.runs if run.status != "damaged"]
        keys = f"val/{self.metric}", "val/brier"
        return len(self.completed) / max(1, len(counted)), *(gain(key, self.mean(key)) for key in keys)

    def samples(self, split: str) -> Hashable:
        """Equal for trials that were scored on the same samples with the same labels."""
        for run in self.completed[:1]:
            if scored := read_scores(run.job.folder, split):
                digest = hashlib.sha256(scored.rows.tobytes() + scored.labels.tobytes()).digest()
                return run.environment["data_checksum"], digest
        return None

    def _values(self, key: str) -> list[float]:
        return [value for run in self.completed if (value := run.metrics.get(key)) is not None]


def trials_of(runs: Iterable[Result], varied: Sequence[str]) -> list[Trial]:
    """In the order of their values, so that the first of several equals is always the same one."""

    def values(run: Result) -> tuple[tuple[float, str], ...]:
        pairs = ((run.job.value(key), run.job.text(key)) for key in varied if key != "seed")
        return tuple((value if isinstance(value, int | float) else math.inf, text) for value, text in pairs)

    ordered = sorted(runs, key=lambda run: (values(run), run.job.value("seed")))
    return [Trial(group) for group in grouped(ordered, values)]


def best_runs(trials: Sequence[Trial]) -> list[Result]:
    """The runs of the trial that validation prefers, the best first."""
    done = [trial for trial in trials if trial.completed]
    if not done:
        raise NoBestRun("no run has completed")
    if len(trials) == len(trials[0].runs) == 1:
        return done[0].completed
    validations = {trial.samples("val") for trial in done}
    if None in validations:
        raise NoBestRun("there is no validation split to choose by")
    if len(validations) > 1:
        raise NoBestRun("its runs were validated on different data")
    if len({trial.metric for trial in done}) > 1:
        raise NoBestRun("its runs go by different metrics")
    best = max(done, key=lambda trial: trial.merit)
    return sorted(best.completed, key=lambda run: Trial([run]).merit, reverse=True)
