"""What a sweep compares, and what validation chooses. No choice depends on the order of a list."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from losslab.evaluation.metrics import METRICS
from losslab.runs.job import SPLIT_KEYS, Config, grouped, varying
from losslab.runs.result import Result
from losslab.studies.statistics import Shares
from losslab.studies.trials import Trial, split_of, trials_of


class NoBestRun(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Roles:
    """What becomes of the keys in which a sweep's jobs differ. The seed and the split make repeats."""

    varied: list[str]
    tuned: list[str]
    compared: list[str]

    @classmethod
    def of(cls, runs: Sequence[Result], compare: Config) -> "Roles":
        varied, within = varying([run.job for run in runs]), compare["within"]
        validated = all("val/acc" in run.metrics for run in runs if run.status == "completed")
        tuned = [key for key in varied if key in compare["tune"] and key not in within and validated]
        repeats = ["seed", *(key for key in SPLIT_KEYS if key not in within)]
        return cls(varied, tuned, [key for key in varied if key not in (*tuned, *repeats)])


@dataclass(eq=False)
class Setting:
    """One value of each compared key, with a trial for each split and each value of the tuned keys."""

    trials: list[Trial]
    name: str = ""

    @cached_property
    def grids(self) -> list[list[Trial]]:
        """Each split's trials."""
        return grouped(self.trials, lambda trial: split_of(trial.job))

    @cached_property
    def choices(self) -> list[Trial]:
        """Each split chooses for itself, since one fold's validation samples are another's test samples."""
        return [max(grid, key=lambda trial: trial.merit) for grid in self.grids]

    @cached_property
    def chosen(self) -> Trial:
        return Trial([run for trial in self.choices for run in trial.runs])

    def choice(self, key: str) -> str:
        """A tuned key's value, or the one that most splits chose. Empty for a key that it lacks."""
        texts = Counter(trial.job.text(key) for trial in self.choices if key in trial.job.settings)
        return max(sorted(texts), key=texts.__getitem__, default="")

    @property
    def lost(self) -> dict[str, int]:
        """Over its whole grid."""
        return count_lost(run for trial in self.trials for run in trial.runs)

    @property
    def link(self) -> str:
        return next((run.link for run in self.chosen.runs if run.link), "")

    @property
    def tested(self) -> bool:
        return not math.isnan(self.chosen.mean("test/acc"))

    def shares(self, metric: str) -> Shares:
        """Of each seed; or of several splits, of each of those with its seeds averaged."""
        found: dict[object, list[np.ndarray]] = {}
        for run, answers in self.chosen.tests():
            repeat = split_of(run.job) if len(self.grids) > 1 else run.job.value("seed")
            found.setdefault(repeat, []).append(METRICS[metric].shares(answers))
        return {repeat: np.mean(shares, 0) for repeat, shares in found.items()}

    def at_edge(self, key: str) -> bool:
        """In most of its splits."""
        edges = [_at_edge(choice, grid, key) for choice, grid in zip(self.choices, self.grids, strict=True)]
        return 2 * sum(edges) > len(edges)


def _at_edge(choice: Trial, grid: Sequence[Trial], key: str) -> bool:
    values, value = [trial.job.value(key) for trial in grid], choice.job.value(key)
    if not choice.completed or not all(type(v) in (int, float) for v in values) or len(set(values)) < 2:
        return False
    return value == max(values) or value == min(values) != 0  # nothing lies below a decay of 0


def settings_of(runs: Sequence[Result], roles: Roles) -> list[Setting]:
    trials = trials_of(runs, roles.varied)
    return [Setting(group) for group in grouped(trials, lambda trial: trial.job.describe(roles.compared))]


def best_runs(settings: Sequence[Setting]) -> list[list[Result]]:
    """For each split, the runs of the setting that validation prefers, the best first."""
    trials = [trial for setting in settings for trial in setting.trials]
    done = [setting.chosen for setting in settings if setting.chosen.completed]
    if not done:
        raise NoBestRun("no run has completed")
    if len(settings) == 1 and len(settings[0].grids) == sum(len(trial.runs) for trial in trials):
        return [[run] for run in done[0].completed]  # there is nothing to choose
    validations = {trial.samples("val") for trial in done}
    if None in validations:
        raise NoBestRun("there is no validation split to choose by")
    if len(validations) > 1:
        raise NoBestRun("its runs were validated on different data")
    if len({trial.metric for trial in done}) > 1:
        raise NoBestRun("its runs go by different metrics")
    splits = [split for split in max(done, key=lambda trial: trial.merit).splits if split.completed]
    return [sorted(split.completed, key=lambda run: Trial([run]).merit, reverse=True) for split in splits]


def count_lost(runs: Iterable[Result]) -> dict[str, int]:
    """How many of the runs did not complete, by cause."""
    causes = ["unfinished" if run.status in ("running", "interrupted") else run.status for run in runs]
    return {cause: causes.count(cause) for cause in ("diverged", "failed", "unfinished", "damaged")}
