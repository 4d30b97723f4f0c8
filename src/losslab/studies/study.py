"""A sweep read as an experiment: seeds are repeats, tuned keys are chosen, and the rest is compared."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path

from losslab.evaluation.metrics import METRICS, Answers, gain
from losslab.evaluation.model import answers_of
from losslab.runs.damage import checked_result
from losslab.runs.folders import SweepPlan
from losslab.runs.job import grouped, varying
from losslab.runs.result import Result
from losslab.runs.scores import read_scores
from losslab.studies.statistics import LEVEL, Difference, Estimate, Shares, corrected, difference
from losslab.studies.trials import Trial, trials_of

FEATURED = 6  # runs whose figures are drawn
ALL_PAIRS = 16  # of more settings than this, only the leader is set against each of the others


@dataclass(eq=False)
class Setting:
    """One value of each compared key, with a trial for each value of the tuned keys."""

    trials: list[Trial]
    name: str = ""

    @cached_property
    def chosen(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.merit)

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

    def tests(self) -> Iterator[tuple[int, Answers]]:
        """Each seed's answers on the test split."""
        for run in self.chosen.completed:
            if scored := read_scores(run.job.folder, "test"):
                yield run.job.config["seed"], answers_of(scored, self.link, run.positive)

    def at_edge(self, key: str) -> bool:
        values = [trial.job.value(key) for trial in self.trials]
        if len(values) < 2 or not self.chosen.completed or not all(type(v) in (int, float) for v in values):
            return False
        value = self.chosen.job.value(key)
        return value == max(values) or value == min(values) != 0  # nothing lies below a decay of 0


@dataclass(frozen=True)
class Pair:
    """Two settings, and whether they differ beyond noise."""

    first: Setting
    second: Setting
    difference: Difference
    p: float  # corrected

    @property
    def decided(self) -> bool:
        return self.p < LEVEL


@dataclass(frozen=True)
class Panel:
    """Settings that can be compared with each other, the best on the test split first."""

    title: str
    metric: str
    settings: list[Setting]
    pairs: list[Pair] = field(default_factory=list)

    def differences(self) -> Iterator[tuple[Setting, Setting, Difference]]:
        def shares(setting: Setting) -> Shares:
            return {seed: METRICS[self.metric].shares(answers) for seed, answers in setting.tests()}

        tested = [setting for setting in self.settings if setting.tested]
        if len(tested) > ALL_PAIRS:
            leader = shares(tested[0])
            yield from ((tested[0], rival, difference(leader, shares(rival))) for rival in tested[1:])
        elif len(tested) > 1:
            known = {setting: shares(setting) for setting in tested}
            yield from ((a, b, difference(known[a], known[b])) for a, b in combinations(tested, 2))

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
    """All that a report shows."""

    folder: Path
    runs: list[Result]
    varied: list[str]
    compared: list[str]
    tuned: list[str]
    trials: list[Trial]
    panels: list[Panel]
    ignored: Sequence[str]

    @classmethod
    def of(cls, planned: SweepPlan, tune: Sequence[str], within: Sequence[str]) -> "Study":
        runs, varied = [checked_result(job) for job in planned.jobs], varying(planned.jobs)
        validated = all("val/acc" in run.metrics for run in runs if run.status == "completed")
        tuned = [key for key in varied if key in tune and key not in within and validated]
        compared = [key for key in varied if key not in (*tuned, "seed")]
        trials = trials_of(runs, varied)
        settings = [Setting(group) for group in grouped(trials, lambda trial: trial.job.describe(compared))]

        # Runs are only comparable by one metric on one test set, so those divide the panels as `within`
        # does. A setting without a completed run goes with those that have its data.
        sources = [key for key in compared if key.partition(".")[0] in ("data", "metric")]
        scales = {s: (s.chosen.metric, s.chosen.samples("test")) for s in settings if s.chosen.completed}
        usual = {setting.chosen.job.describe(sources): scale for setting, scale in scales.items()}
        groups = grouped(
            settings,
            lambda s: (
                s.chosen.job.describe(within),
                scales.get(s) or usual.get(s.chosen.job.describe(sources)),
            ),
        )
        panels = [_panel(group, compared) for group in groups]

        # The leader is picked by its test score, so the correction counts the pairs that are not shown too.
        found = [(panel, *pair) for panel in panels for pair in panel.differences()]
        tests = sum(math.comb(sum(setting.tested for setting in panel.settings), 2) for panel in panels)
        for (panel, a, b, gap), p in zip(found, corrected([gap.p for *_, gap in found], tests), strict=True):
            panel.pairs.append(Pair(a, b, gap, p))
        return cls(planned.folder, runs, varied, compared, tuned, trials, panels, planned.ignored)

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
            for place, setting in enumerate(
                sorted(panel.settings, key=lambda s: s.chosen.merit, reverse=True)
            )
            if setting.chosen.completed
        ]
        return [run for _, run in sorted(ranked, key=lambda entry: entry[0])[:FEATURED]]


def count_lost(runs: Iterable[Result]) -> dict[str, int]:
    """How many of the runs did not complete, by cause."""
    causes = ["unfinished" if run.status in ("running", "interrupted") else run.status for run in runs]
    return {cause: causes.count(cause) for cause in ("diverged", "failed", "unfinished", "damaged")}


def _panel(settings: list[Setting], compared: Sequence[str]) -> Panel:
    """What the settings share makes the title, and what they differ in makes their names."""
    differing = [key for key in compared if len({setting.chosen.job.text(key) for setting in settings}) > 1]
    for setting in settings:
        setting.name = setting.chosen.job.describe(differing) or "The only setting"
    title = settings[0].chosen.job.describe(key for key in compared if key not in differing)
    metric = next((setting.chosen.metric for setting in settings if setting.chosen.metric), "acc")

    def standing(setting: Setting) -> tuple[float, ...]:
        return gain(f"test/{metric}", setting.chosen.mean(f"test/{metric}")), *setting.chosen.merit

    return Panel(title, metric, sorted(settings, key=standing, reverse=True))
