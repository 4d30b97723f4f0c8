"""The same settings in several panels: one table, and over several data sets one verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from losslab.evaluation.metrics import gain
from losslab.runs.job import Config, grouped, keys_that_differ
from losslab.studies.panels import ALL_PAIRS, Pair, Panel
from losslab.studies.statistics import LEVEL, Difference, Estimate, corrected
from losslab.studies.trials import Trial

_SOURCES = ("data", "data.path")
WORST = 1e9  # the error of a setting without a completed run


@dataclass(frozen=True)
class Overview:
    """Each data set counts once, by its own metric, whatever its size."""

    title: str
    panels: list[Panel]
    ranked: (
        bool  # whether the panels are different data sets; noise levels of one are no independent evidence
    )
    margin: float

    @cached_property
    def names(self) -> list[str]:
        return sorted(setting.name for setting in self.panels[0].settings)

    def trials(self, panel: Panel) -> list[Trial]:
        return [setting.chosen for setting in sorted(panel.settings, key=lambda setting: setting.name)]

    def gains(self, measure: str | None = None) -> np.ndarray:
        """[data sets, settings], where higher is better. By default, of each set's metric."""
        keys = [f"test/{measure or panel.metric}" for panel in self.panels]
        found = [[gain(k, t.mean(k)) for t in self.trials(p)] for k, p in zip(keys, self.panels, strict=True)]
        return np.maximum(found, -WORST).round(9)

    def ranks(self, measure: str | None = None) -> np.ndarray:
        """Each setting's average rank, 1 being the best."""
        from scipy import stats  # which takes half a second to import

        return stats.rankdata(-self.gains(measure), axis=1).mean(0)

    @cached_property
    def friedman(self) -> float:
        """The p-value for "all settings rank alike". Two settings need no such gate."""
        from scipy import stats

        gains = self.gains()
        if not np.ptp(gains, axis=1).any():
            return 1.0
        return float(stats.friedmanchisquare(*gains.T).pvalue) if len(self.names) > 2 else 0.0

    @cached_property
    def pairs(self) -> list[Pair]:
        """By Wilcoxon's signed-rank test with Holm's correction. The first of each has the better rank."""
        from scipy import stats

        gains, found = self.gains(), []
        for a, b in combinations(self.ranks().argsort(kind="stable"), 2):
            gaps = (gains[:, a] - gains[:, b]).round(9)
            p = float(stats.wilcoxon(gaps).pvalue) if gaps.any() else 1.0
            # The better average rank can belong to the one that loses their own match.
            if p < LEVEL and stats.rankdata(abs(gaps)) @ np.sign(gaps) < 0:
                a, b, gaps = b, a, -gaps
            estimate = Estimate.of(gaps[abs(gaps) < WORST / 2].tolist())
            # Ties throughout only show that the sets are too easy.
            margin = estimate.margin if gaps.any() else math.nan
            found.append((self.names[a], self.names[b], Difference(estimate.mean, margin, len(gaps), p)))
        p_values = np.maximum(corrected([gap.p for *_, gap in found], len(found)), self.friedman)
        return [Pair(a, b, gap, p, self.margin) for (a, b, gap), p in zip(found, p_values, strict=True)]


def overviews(panels: Sequence[Panel], compare: Config) -> list[Overview]:
    """One for each list of settings that several panels share."""
    conditions = sorted(
        {*compare["within"], "data.label_noise", "data.label_flips", "metric"} - set(_SOURCES)
    )
    usable = [panel for panel in panels if panel.settings[0].tested and 1 < len(panel.settings) <= ALL_PAIRS]
    found = []
    for same in grouped(usable, lambda panel: frozenset(setting.name for setting in panel.settings)):
        keys = keys_that_differ([panel.job for panel in same], conditions)
        groups = grouped(same, lambda panel: panel.job.describe(keys))  # noqa: B023  (it is used at once)
        if all(1 < len(group) == len(set(map(_checksum, group))) for group in groups):
            found += [Overview(g[0].job.describe(keys), g, True, compare["margin"]) for g in groups]
        elif len(same) > 1:
            found.append(Overview("", same, False, compare["margin"]))
    return found


def _checksum(panel: Panel) -> str:
    return panel.settings[0].chosen.completed[0].environment["data_checksum"]
