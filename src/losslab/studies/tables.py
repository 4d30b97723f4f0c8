"""A study as tables: rounded for people, and whole in runs.csv and summary.csv."""

import math
from typing import Any

from losslab import files
from losslab.evaluation.metrics import METRICS
from losslab.runs.job import Job
from losslab.runs.result import Result
from losslab.studies.overview import Overview
from losslab.studies.panels import Panel
from losslab.studies.settings import Setting
from losslab.studies.statistics import Estimate
from losslab.studies.study import Study
from losslab.studies.wording import counted

# Each measure's heading, and how it is shown: times what, and to how many decimals.
COLUMNS = {
    "test/acc": ("test acc %", 100, 2),
    "test/nll": ("NLL", 1, 3),
    "test/brier": ("Brier", 1, 3),
    "test/ece": ("ECE %", 100, 1),
    "test/ece_scaled": ("scaled ECE %", 100, 1),
    "val/acc": ("val acc %", 100, 1),
    "train/acc": ("train acc %", 100, 1),
    "weights/sparsity": ("zero weights %", 100, 1),
    "test/balanced_acc": ("balanced acc %", 100, 2),
    "test/f1": ("F1 %", 100, 2),
    "test/auc": ("AUC %", 100, 2),
    "test/majority": ("majority %", 100, 2),
}
RECALL = "test/recall/"
RECALLS_SHOWN = 10

Table = tuple[list[str], list[list[str]]]


def run_rows(study: Study) -> list[dict[str, Any]]:
    return [_run_row(study, run) for run in study.runs]


def summary_rows(study: Study) -> list[dict[str, Any]]:
    return [_summary_row(study, panel, setting) for panel in study.panels for setting in panel.settings]


def write(study: Study) -> None:
    for name, rows in (("runs.csv", run_rows(study)), ("summary.csv", summary_rows(study))):
        header = list(dict.fromkeys(key for row in rows for key in row))
        files.write_csv(study.folder / name, header, ([row.get(key) for key in header] for row in rows))


def _run_row(study: Study, run: Result) -> dict[str, Any]:
    keys = [*COLUMNS, "epoch", f"val/{run.metric or 'acc'}", *_recalls(run)]
    return {
        "run": run.job.folder.name,
        **{key: _text(run.job, key) for key in study.roles.varied},
        "status": run.status if run.environment or run.status != "running" else "pending",
        "link": run.link,
        **{_column(key): run.metrics.get(key) for key in keys},
        "seconds": _seconds(run),
        "error": run.error,
    }


def _summary_row(study: Study, panel: Panel, setting: Setting) -> dict[str, Any]:
    trial = setting.chosen
    row: dict[str, Any] = {key: _text(trial.job, key) for key in study.roles.compared} | {
        "n": len(trial.completed)
    }
    for key, estimate in _estimates(panel, setting).items():
        row |= {f"{_column(key)}_mean": estimate.mean, f"{_column(key)}_ci95": estimate.margin}
    return row | {
        "common_acc": panel.common_accuracy,
        **{key: setting.choice(key) for key in study.roles.tuned},
        "at_grid_edge": any(map(setting.at_edge, study.roles.tuned)),
        "link": setting.link,
        **setting.lost,
        "judged_by": panel.metric,
        "splits": len(setting.grids),
        "trials": _trials(setting),
    }


def _estimates(panel: Panel, setting: Setting) -> dict[str, Estimate]:
    trial = setting.chosen
    keys = [*COLUMNS, f"val/{panel.metric}", *(key for run in trial.completed for key in _recalls(run))]
    return {key: trial.estimate(key) for key in keys} | {
        "epochs_to_common_acc": panel.epochs_to_common(setting),
        "seconds": Estimate.of([_seconds(run) for run in trial.completed]),
    }


def _text(job: Job, key: str) -> str:
    return job.text(key) if key in job.settings else ""


def _trials(setting: Setting) -> int:
    """How many values of the tuned keys it could choose from, on an average split."""
    return round(len(setting.trials) / len(setting.grids))


def _recalls(run: Result) -> list[str]:
    return [key for key in run.metrics if key.startswith(RECALL)]


def _column(key: str) -> str:
    return key.replace("/", "_", 2)


def _seconds(run: Result) -> float:
    """Its share of its cohort's training time."""
    return sum(record["seconds"] for record in run.history) / run.environment.get("cohort", 1)


def jobs(study: Study) -> Table:
    names = list(dict.fromkeys(panel.metric for panel in study.panels))
    measures = [(split, name) for name in names for split in ("val", "test")]

    def cells(run: Result) -> list[str]:
        row = _run_row(study, run)
        values = [(name, run.metrics.get(f"{split}/{name}")) for split, name in measures]
        shown = ["-" if value is None else METRICS[name].show(value) for name, value in values]
        return [*(row[key] for key in (*study.roles.varied, "status")), *shown]

    return [*study.roles.varied, "status", *map(" ".join, measures)], [cells(run) for run in study.runs]


def settings(study: Study, panel: Panel, full: bool = False) -> Table:
    """`full` adds the interval of every measure, and the measures of overfitting."""
    summary = [_estimates(panel, setting) for setting in panel.settings]
    recalls = [key for key in summary[0] if key.startswith(RECALL)]
    judge = f"test/{panel.metric}"
    shown = [judge, "test/acc"]
    if full or recalls:
        shown += ["test/balanced_acc", "test/f1", "test/auc", *(recalls * (len(recalls) <= RECALLS_SHOWN))]
    shown += ["test/nll", "test/brier", "test/ece", "test/ece_scaled", "epochs_to_common_acc", "seconds"]
    if full or not panel.settings[0].tested or any(key.startswith("penalty") for key in study.roles.compared):
        shown += ["train/acc", "val/acc", "weights/sparsity"]
    styles = COLUMNS | {key: (f"recall {key.removeprefix(RECALL)} %", 100, 1) for key in recalls}
    styles["epochs_to_common_acc"] = f"epochs to {_number(panel.common_accuracy, '.1%')}", 1, 1
    styles["seconds"] = "seconds", 1, 2
    missing = Estimate.of([])
    shown = [k for k in dict.fromkeys(shown) if not all(math.isnan(s.get(k, missing).mean) for s in summary)]

    rows, tuned = [], study.roles.tuned
    for setting, estimates in zip(panel.settings, summary, strict=True):
        trial = setting.chosen
        cells = [
            *(_text(trial.job, key) for key in panel.differing),
            *map(setting.choice, tuned),
            *[str(_trials(setting))] * bool(tuned),
            setting.link,
            str(len(trial.completed)),
        ]
        for key in shown:
            _, scale, digits = styles[key]
            cells.append(_cell(estimates.get(key, missing), scale, digits, full or key == judge))
        rows.append([*cells, ", ".join(counted(setting.lost))])
    header = [*panel.differing, *tuned, *["trials"] * bool(tuned), "link", "n"]
    return [*header, *(styles[key][0] for key in shown), ""], rows


def across(overview: Overview, full: bool = False) -> Table:
    """The test metric of each setting in each panel. `full` adds the intervals."""
    rows = []
    for panel in overview.panels:
        key = f"test/{panel.metric}"
        label, scale, digits = COLUMNS[key]
        estimates = [trial.estimate(key) for trial in overview.trials(panel)]
        rows.append(
            [panel.title, label.removeprefix("test "), *(_cell(e, scale, digits, full) for e in estimates)]
        )
    for measure, label in [(None, "by the metric"), ("nll", "by NLL"), ("ece", "by ECE")] * overview.ranked:
        rows.append(["Average rank", label, *(f"{rank:.2f}" for rank in overview.ranks(measure))])
    return ["", "", *overview.names], rows


def _cell(estimate: Estimate, scale: float, digits: int, interval: bool) -> str:
    mean, margin = (_number(scale * x, f".{digits}f") for x in (estimate.mean, estimate.margin))
    return f"{mean} ± {margin}" if interval and margin != "-" else mean


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)
