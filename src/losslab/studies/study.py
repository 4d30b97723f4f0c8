"""A sweep read as an experiment: seeds are repeats, tuned keys are chosen, and the rest is compared."""

import hashlib
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from losslab.runs.folders import SweepPlan
from losslab.runs.job import varying
from losslab.runs.result import Result
from losslab.runs.scores import Scored, read_scores
from losslab.studies.statistics import LEVEL, Correctness, Difference, Estimate, corrected, difference

FEATURED = 6  # runs whose figures are drawn

T = TypeVar("T")


@dataclass(frozen=True)
class Trial:
    """Runs that differ only in their seed."""

    runs: list[Result]

    @cached_property
    def completed(self) -> list[Result]:
        return [run for run in self.runs if run.status == "completed"]

    def estimate(self, metric: str) -> Estimate:
        return Estimate.of(
            [run.metrics[metric] for run in self.completed if run.metrics.get(metric) is not None]
        )

    def rank(self, metric: str) -> float:
        mean = self.estimate(metric).mean
        return -math.inf if math.isnan(mean) else round(mean, 12)

    def text(self, key: str) -> str:
        return self.runs[0].job.text(key)

    def overrides(self, keys: Iterable[str]) -> str:
        return " ".join(f"{key}={self.text(key)}" for key in keys)


@dataclass(eq=False)
class Setting:
    """One value of each compared key, with a trial for each value of the tuned keys."""

    trials: list[Trial]
    name: str = ""

    @cached_property
    def chosen(self) -> Trial:
        """By validation alone. A trial that lost runs has only its luckier seeds left, so it ranks last."""
        return max(
            self.trials, key=lambda trial: (len(trial.completed) / len(trial.runs), trial.rank("val/acc"))
        )

    @property
    def lost(self) -> dict[str, int]:
        """Over its whole grid."""
        return count_lost(run for trial in self.trials for run in trial.runs)

    @property
    def link(self) -> str:
        return next((run.link for run in self.chosen.runs if run.link), "")

    @cached_property
    def tests(self) -> dict[int, Scored]:
        scored = {
            run.job.config["seed"]: read_scores(run.job.folder, "test") for run in self.chosen.completed
        }
        return {seed: scores for seed, scores in scored.items() if scores}

    @cached_property
    def correctness(self) -> Correctness:
        return {seed: scores.correct for seed, scores in self.tests.items()}

    @property
    def test_set(self) -> Hashable:
        """Equal for settings that were tested on the same samples with the same labels."""
        for scores in self.tests.values():
            source = self.chosen.completed[0].environment["data_checksum"]
            return source, hashlib.sha256(scores.rows.tobytes() + scores.labels.tobytes()).digest()
        return None

    def at_edge(self, key: str) -> bool:
        values = [trial.runs[0].job.value(key) for trial in self.trials]
        if len(values) < 2 or not self.chosen.completed or not all(type(v) in (int, float) for v in values):
            return False
        value = self.chosen.runs[0].job.value(key)
        return value == max(values) or value == min(values) != 0  # nothing lies below a decay of 0


@dataclass(frozen=True)
class Pair:
    first: Setting
    second: Setting
    difference: Difference
    p: float  # corrected

    @property
    def decided(self) -> bool:
        return self.p < LEVEL


@dataclass(frozen=True)
class Panel:
    """Settings that can be compared with each other, the most accurate first."""

    title: str
    settings: list[Setting]
    pairs: list[Pair] = field(default_factory=list)

    @cached_property
    def common_accuracy(self) -> float:
        """The highest validation accuracy, in tenths of a point, that all chosen runs reach."""
        runs = [run for setting in self.settings for run in setting.chosen.completed]
        lowest = min((max((r.get("val/acc", 0) for r in run.history), default=0) for run in runs), default=0)
        return math.floor(1000 * lowest) / 1000 or math.nan

    def epochs_to_common(self, setting: Setting) -> Estimate:
        def epochs(run: Result) -> int:
            return next(r["epoch"] + 1 for r in run.history if r.get("val/acc", 0) >= self.common_accuracy)

        runs = [] if math.isnan(self.common_accuracy) else setting.chosen.completed
        return Estimate.of([epochs(run) for run in runs])


@dataclass(frozen=True)
class Study:
    folder: Path
    runs: list[Result]
    varied: list[str]
    compared: list[str]
    tuned: list[str]
    panels: list[Panel]

    @classmethod
    def of(cls, planned: SweepPlan, tune: Sequence[str], within: Sequence[str]) -> "Study":
        runs, varied = [Result.of(job) for job in planned.jobs], varying(planned.jobs)
        validated = all("val/acc" in run.metrics for run in runs if run.status == "completed")
        tuned = [key for key in varied if key in tune and key not in within and validated]
        compared = [key for key in varied if key not in (*tuned, "seed")]

        def texts(run: Result, keys: Iterable[str]) -> tuple[str, ...]:
            return tuple(run.job.text(key) for key in keys)

        settings = [
            Setting([Trial(trial) for trial in _grouped(group, lambda run: texts(run, tuned))])
            for group in _grouped(runs, lambda run: texts(run, compared))
        ]
        # Runs are only comparable on one test set, so that divides the panels as `within` does.
        sources = [key for key in compared if key.partition(".")[0] == "data"]
        tested = {texts(s.chosen.runs[0], sources): s.test_set for s in settings if s.tests}
        groups = _grouped(
            settings,
            lambda s: (
                texts(s.chosen.runs[0], within),
                s.test_set or tested.get(texts(s.chosen.runs[0], sources)),
            ),
        )
        panels = [_panel(group, compared) for group in groups]

        pairs = [
            (panel, a, b)
            for panel in panels
            for a, b in combinations(panel.settings, 2)
            if a.tests and b.tests
        ]
        differences = [difference(a.correctness, b.correctness) for _, a, b in pairs]
        for (panel, a, b), gap, p in zip(pairs, differences, corrected(differences), strict=True):
            panel.pairs.append(Pair(a, b, gap, p))
        return cls(planned.folder, runs, varied, compared, tuned, panels)

    @property
    def settings(self) -> list[Setting]:
        return [setting for panel in self.panels for setting in panel.settings]

    @property
    def data_notes(self) -> list[str]:
        return list(
            dict.fromkeys(note for run in self.runs for note in run.environment.get("data_notes", []))
        )

    @property
    def featured(self) -> list[Result]:
        """The first run of each panel's best settings by validation."""
        ranked = [
            (place, setting.chosen.completed[0])
            for panel in self.panels
            for place, setting in enumerate(sorted(panel.settings, key=lambda s: -s.chosen.rank("val/acc")))
            if setting.chosen.completed
        ]
        return [run for _, run in sorted(ranked, key=lambda entry: entry[0])[:FEATURED]]


def count_lost(runs: Iterable[Result]) -> dict[str, int]:
    """How many of the runs did not complete, by cause."""
    causes = [run.status if run.finished or run.status == "failed" else "unfinished" for run in runs]
    return {cause: causes.count(cause) for cause in ("diverged", "failed", "unfinished")}


def _panel(settings: list[Setting], compared: Sequence[str]) -> Panel:
    """What the settings share makes the title, and what they differ in makes their names."""
    differing = [key for key in compared if len({setting.chosen.text(key) for setting in settings}) > 1]
    for setting in settings:
        setting.name = setting.chosen.overrides(differing) or "The only setting"
    title = settings[0].chosen.overrides(key for key in compared if key not in differing)
    return Panel(title, sorted(settings, key=lambda setting: -setting.chosen.rank("test/acc")))


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
