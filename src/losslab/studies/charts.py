"""Figures that set a sweep's settings side by side."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from losslab.evaluation.metrics import METRICS
from losslab.figures.charts import reliability_line
from losslab.figures.style import COLORS, MARKERS, by_epoch, canvas, clip, plain_log
from losslab.runs.job import data_name, grouped, keys_that_differ
from losslab.studies.panels import Panel
from losslab.studies.settings import Setting
from losslab.studies.study import Study
from losslab.studies.trials import Trial, split_of

NOISE = "data.label_noise"
PANELS_DRAWN = 12


def of_study(study: Study) -> Iterator[tuple[Panel | None, str, Figure]]:
    """All figures, each with its panel, if it has one, and a name."""
    for number, panel in enumerate(study.panels[:PANELS_DRAWN], 1):
        for name, figure in draw(panel, study.roles.tuned):
            yield panel, name + f"-{number}" * (len(study.panels) > 1), figure
    for number, figure in enumerate(islice(against_noise(study), PANELS_DRAWN), 1):
        yield None, "noise" + f"-{number}" * (number > 1), figure


def draw(panel: Panel, tuned: Sequence[str]) -> Iterator[tuple[str, Figure]]:
    settings = [setting for setting in panel.settings if setting.chosen.completed][: len(COLORS)]
    if not settings:
        return
    figure, (val, train, loss) = _row(settings)
    title = f"Validation {METRICS[panel.metric].title}"
    _over_epochs(val, settings, f"val/{panel.metric}", f"{title} (bands span the runs)")
    _over_epochs(train, settings, "train/acc", "Training accuracy")
    _over_epochs(loss, settings, "train/loss", "Training loss (each on its own scale)")
    yield "curves", figure

    jobs = [trial.job for setting in settings for trial in setting.trials]
    rates = [key for key in tuned if all(type(job.value(key)) in (int, float) for job in jobs)]
    figure, (first, gradient, calibration) = _row(settings)
    if rates:
        _over_grid(first, settings, rates[0], panel.metric, f"{title} (ring: chosen, cross: stopped)")
    else:
        _over_epochs(first, settings, "val/loss", "Validation loss (each on its own scale)")
    _over_epochs(gradient, settings, "train/grad_norm", "Gradient norm")
    for index, setting in enumerate(settings):
        if tests := [(answers.confidence, answers.correct) for _, answers in setting.chosen.tests()]:
            confidence, correct = np.concatenate(tests, 1)
            reliability_line(calibration, confidence, correct, index)
    calibration.set_title("Calibration on the test set")
    yield "tuning", figure


def against_noise(study: Study) -> Iterator[Figure]:
    """For each data set, the test metric at each level of label noise."""
    tested = [setting for setting in study.settings if setting.tested] * (NOISE in study.roles.compared)
    by_data = grouped(tested, lambda setting: (data_name(setting.chosen.job), setting.chosen.metric))
    for settings in by_data:
        jobs, metric = [setting.chosen.job for setting in settings], settings[0].chosen.metric or "acc"
        keys = [key for key in keys_that_differ(jobs, study.roles.compared) if key != NOISE]
        lines = grouped(settings, lambda setting: setting.chosen.job.describe(keys))  # noqa: B023
        figure, axes = canvas(6.4, 4)
        for index, line in enumerate(lines[: len(COLORS)]):
            trials = sorted((setting.chosen for setting in line), key=lambda trial: trial.job.value(NOISE))
            estimates, job = [trial.estimate(f"test/{metric}") for trial in trials], trials[0].job
            points = [trial.job.value(NOISE) for trial in trials], [e.mean for e in estimates]
            name = clip(job.describe(key for key in keys if job.value(key) is not None), 64) or None
            margins = np.nan_to_num([e.margin for e in estimates])
            axes.errorbar(*points, margins, capsize=2, label=name, **_line(index, 1))
        title = f"Test {METRICS[metric].title} on {clip(data_name(jobs[0]), 32)}, with 95% intervals"
        axes.set(title=title, xlabel=NOISE)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        if METRICS[metric].is_score:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if keys:
            axes.legend()
        yield figure


def _row(settings: Sequence[Setting]) -> tuple[Figure, Any]:
    """Three axes side by side, under a legend."""
    legend = 0.2 * -(-len(settings) // 4)
    figure, axes = canvas(12, 3.5 + legend, 3, top=0.5 + legend)
    lines = [Line2D([], [], **_line(index, 1)) for index in range(len(settings))]
    names = [clip(f"{setting.name} ({setting.link})", 48) for setting in settings]
    figure.legend(lines, names, loc="upper center", ncols=4)
    return figure, axes


def _line(index: int, points: int) -> dict[str, Any]:
    return {"color": COLORS[index], "marker": MARKERS[index], "markevery": max(1, points // 10)}


def _over_epochs(axes: Axes, settings: Sequence[Setting], metric: str, title: str) -> None:
    for index, setting in enumerate(settings):
        seeds: dict[int, list[float]] = {}
        for run in setting.chosen.completed:
            for record in run.history:
                if record.get(metric) is not None:
                    seeds.setdefault(record["epoch"], []).append(record[metric])
        low, mean, high = (
            np.array([summary(values) for values in seeds.values()]) for summary in (min, np.mean, max)
        )
        axes.plot(list(seeds), mean, **_line(index, len(seeds)))
        axes.fill_between(list(seeds), low, high, color=COLORS[index], alpha=0.18, linewidth=0)
    by_epoch(axes, title)
    if metric.endswith("acc"):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif axes.dataLim.ymax > 10 * axes.dataLim.ymin > 0:
        axes.set_yscale("log")
        plain_log(axes.yaxis)


def _over_grid(axes: Axes, settings: Sequence[Setting], key: str, metric: str, title: str) -> None:
    """The validation metric at each value of a tuned key, the other tuned keys being at their best."""
    measure = f"val/{metric}"
    for index, setting in enumerate(settings):
        reached = {}
        for trials in grouped(sorted(setting.trials, key=lambda t: t.merit), lambda t: t.job.value(key)):
            best = {split_of(trial.job): trial for trial in trials}.values()  # the last of each split stays
            value, ends = trials[0].job.value(key), [_reached(trial, measure) for trial in best]
            if len(best) < len(setting.grids):  # only some folds have extended their grids to it
                continue
            if any(trial.completed for trial in best):
                reached[value] = np.mean(ends)
            else:
                axes.scatter(value, np.mean(ends), marker="x", color=COLORS[index], s=20)
        axes.plot(sorted(reached), [reached[value] for value in sorted(reached)], **_line(index, 1))
        if (chosen := float(setting.choice(key))) in reached:
            axes.scatter(chosen, reached[chosen], s=110, facecolors="none", edgecolors=COLORS[index])
    axes.set(title=title, xlabel=key)
    if METRICS[metric].is_score:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if axes.dataLim.xmin > 0:
        axes.set_xscale("log")
        plain_log(axes.xaxis)


def _reached(trial: Trial, measure: str) -> float:
    """Of its kept checkpoints; or if it was stopped, where it stood then."""
    ends = [record[measure] for run in trial.runs for record in run.history[-1:] if record.get(measure)]
    return trial.mean(measure) if trial.completed or not ends else float(np.mean(ends))
