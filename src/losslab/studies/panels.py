"""Settings that were tested on the same data, and the differences between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations

from losslab.evaluation.metrics import METRICS
from losslab.runs.job import Job
from losslab.runs.result import Result
from losslab.studies.settings import Setting
from losslab.studies.statistics import LEVEL, Difference, Estimate, difference, difference_over_splits

ALL_PAIRS = 16  # of more settings than this, only the leader is set against each of the others
UNSEEN = 3  # samples: among any number, so many could differ without one of them having come up


@dataclass(frozen=True)
class Pair:
    """Two settings: one is better, they are practically equal, or there is not enough evidence."""

    first: str
    second: str
    difference: Difference
    p: float  # corrected
    margin: float  # within which two settings are practically equal

    @property
    def decided(self) -> bool:
        return self.p < LEVEL

    @property
    def equal(self) -> bool:
        return not self.decided and abs(self.difference.mean) + self.difference.margin <= self.margin


@dataclass(eq=False)
class Panel:
    """Settings that can be compared with each other, the best on the test split first."""

    differing: list[str]  # the keys
    metric: str
    settings: list[Setting]
    title: str = ""
    pairs: list[Pair] = field(default_factory=list)

    @property
    def job(self) -> Job:
        return self.settings[0].chosen.job

    @property
    def notes(self) -> list[str]:
        """On how its data were read."""
        runs = (run for setting in self.settings for run in setting.chosen.runs)
        return list(dict.fromkeys(note for run in runs for note in run.environment.get("data_notes", [])))

    def differences(self) -> Iterator[tuple[Setting, Setting, Difference]]:
        if len(tested := [setting for setting in self.settings if setting.tested]) < 2:
            return
        pairs = combinations(tested, 2) if len(tested) <= ALL_PAIRS else ((tested[0], b) for b in tested[1:])
        samples, _ = tested[0].chosen.distinct_rows
        resolution = UNSEEN / samples if METRICS[self.metric].is_score else 0.0
        shares = lru_cache(ALL_PAIRS)(lambda setting: setting.shares(self.metric))
        for a, b in pairs:
            if self.overlap is None:
                yield a, b, difference(shares(a), shares(b), resolution)
                continue
            first, second = (setting.chosen.by_split(f"test/{self.metric}") for setting in (a, b))
            gaps = [first[split] - second[split] for split in sorted(first.keys() & second.keys())]
            yield a, b, difference_over_splits(gaps, self.overlap, resolution)

    @cached_property
    def overlap(self) -> float | None:
        """None if all repeats share one test split."""
        return next(filter(None, (setting.chosen.overlap for setting in self.settings)), None)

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
