"""Figures that set a sweep's settings side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from losslab.evaluation.metrics import METRICS
from losslab.figures.charts import reliability_line
from losslab.figures.style import COLORS, MARKERS, by_epoch, canvas, clip, plain_log
from losslab.studies.study import Panel, Setting


def draw(panel: Panel, tuned: Sequence[str]) -> Iterator[Figure]:
    settings = [setting for setting in panel.settings if setting.chosen.completed][: len(COLORS)]
    if not settings:
        return
    figure, (val, train, loss) = _row(settings)
    title = f"Validation {METRICS[panel.metric].title}"
    _over_epochs(val, settings, f"val/{panel.metric}", f"{title} (bands span the seeds)")
    _over_epochs(train, settings, "train/acc", "Training accuracy")
    _over_epochs(loss, settings, "train/loss", "Training loss (each on its own scale)")
    yield figure

    jobs = [trial.job for setting in settings for trial in setting.trials]
    rates = [key for key in tuned if all(type(job.value(key)) in (int, float) for job in jobs)]
    figure, (first, gradient, calibration) = _row(settings)
    if rates:
        _over_grid(first, settings, rates[0], panel.metric, f"{title} (ring: chosen, cross: stopped)")
    else:
        _over_epochs(first, settings, "val/loss", "Validation loss (each on its own scale)")
    _over_epochs(gradient, settings, "train/grad_norm", "Gradient norm")
    for index, setting in enumerate(settings):
        if tests := [(answers.confidence, answers.correct) for _, answers in setting.tests()]:
            confidence, correct = np.concatenate(tests, 1)
            reliability_line(calibration, confidence, correct, index)
    calibration.set_title("Calibration on the test set")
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
        ranked = sorted(setting.trials, key=lambda trial: trial.merit)
        best = {trial.job.value(key): trial.mean(measure) for trial in ranked}
        axes.plot(sorted(best), [best[value] for value in sorted(best)], **_line(index, 1))
        for trial in setting.trials:  # a cross stands where a run was when it was pruned
            reached = [r[measure] for run in trial.runs for r in run.history[-1:] if measure in r]
            if reached and not trial.completed:
                axes.scatter(trial.job.value(key), np.mean(reached), marker="x", color=COLORS[index], s=20)
        chosen = setting.chosen.job.value(key), setting.chosen.mean(measure)
        axes.scatter(*chosen, s=110, facecolors="none", edgecolors=COLORS[index])
    axes.set(title=title, xlabel=key)
    if METRICS[metric].is_score:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if axes.dataLim.xmin > 0:
        axes.set_xscale("log")
        plain_log(axes.xaxis)
