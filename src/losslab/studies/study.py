"""A sweep as an experiment: seeds and splits are repeats, tuned keys are chosen, the rest is compared."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from losslab.evaluation.metrics import gain
from losslab.runs.damage import checked_result
from losslab.runs.folders import SweepPlan
from losslab.runs.job import Config, data_name, grouped, keys_that_differ
from losslab.runs.result import Result
from losslab.studies.overview import Overview, overviews
from losslab.studies.panels import Pair, Panel
from losslab.studies.settings import Roles, Setting, settings_of
from losslab.studies.statistics import corrected

FEATURED = 6  # runs whose figures are drawn


@dataclass(frozen=True)
class Study:
    """All that a report shows."""

    folder: Path
    runs: list[Result]
    roles: Roles
    settings: list[Setting]
    panels: list[Panel]
    overviews: list[Overview]
    ignored: Sequence[str]

    @classmethod
    def of(cls, planned: SweepPlan, compare: Config) -> "Study":
        runs = [checked_result(job) for job in planned.jobs]
        roles = Roles.of(runs, compare)
        settings = settings_of(runs, roles)
        panels = [_panel(group, roles.compared) for group in _comparable(settings, roles, compare["within"])]
        panels.sort(key=lambda panel: data_name(panel.job))
        _give_titles(panels, roles.compared)

        # The leader is picked by its test score, so the correction counts the pairs that are not shown too.
        found = [(panel, *pair) for panel in panels for pair in panel.differences()]
        tests = sum(math.comb(sum(setting.tested for setting in panel.settings), 2) for panel in panels)
        for (panel, a, b, gap), p in zip(found, corrected([gap.p for *_, gap in found], tests), strict=True):
            panel.pairs.append(Pair(a.name, b.name, gap, p, compare["margin"]))
        return cls(planned.folder, runs, roles, settings, panels, overviews(panels, compare), planned.ignored)

    @property
    def summed_up(self) -> list[Panel]:
        """The panels for which one verdict over many data sets stands."""
        return [panel for overview in self.overviews if overview.ranked for panel in overview.panels]

    @property
    def separate(self) -> list[Panel]:
        """The others, each of which has its own verdict."""
        summed_up = self.summed_up
        return [panel for panel in self.panels if panel not in summed_up]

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


def _comparable(settings: Sequence[Setting], roles: Roles, within: Sequence[str]) -> list[list[Setting]]:
    """Runs are only comparable by one metric on the same test samples, so those divide the panels as `within`
    does. A setting without a completed run goes with those that have its data."""
    sources = [key for key in roles.compared if key.partition(".")[0] in ("data", "metric")]
    scales = {s: (s.chosen.metric, s.chosen.samples("test")) for s in settings if s.chosen.completed}
    usual = {setting.chosen.job.describe(sources): scale for setting, scale in scales.items()}

    def panel_of(setting: Setting) -> object:
        job = setting.chosen.job
        return job.describe(within), scales.get(setting) or usual.get(job.describe(sources)) or data_name(job)

    return grouped(settings, panel_of)


def _panel(settings: list[Setting], compared: Sequence[str]) -> Panel:
    """What the settings differ in makes their names."""
    differing = keys_that_differ([setting.chosen.job for setting in settings], compared)
    for setting in settings:
        setting.name = setting.chosen.job.describe(differing) or "The only setting"
    metric = next((setting.chosen.metric for setting in settings if setting.chosen.metric), "acc")

    def standing(setting: Setting) -> tuple[float, ...]:
        return gain(f"test/{metric}", setting.chosen.mean(f"test/{metric}")), *setting.chosen.merit

    return Panel(differing, metric, sorted(settings, key=standing, reverse=True))


def _give_titles(panels: Sequence[Panel], compared: Sequence[str]) -> None:
    """The data set's name if there are several, and what sets the panel apart from that set's others."""
    by_data = grouped(panels, lambda panel: data_name(panel.job))
    for same in by_data:
        keys = keys_that_differ([panel.job for panel in same], compared)
        for panel in same:
            own = panel.job.describe(
                k for k in keys if k not in panel.differing and panel.job.value(k) is not None
            )
            panel.title = " ".join(filter(None, [data_name(panel.job) * (len(by_data) > 1), own]))
