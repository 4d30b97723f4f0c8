"""A study as tables: rounded for people, and whole in runs.csv and summary.csv."""

import math
from typing import Any

from losslab.runs import files
from losslab.runs.result import Result
from losslab.studies.statistics import Estimate
from losslab.studies.study import Panel, Setting, Study
from losslab.studies.wording import counted

METRICS = (
    "test/acc",
    "test/nll",
    "test/brier",
    "test/ece",
    "test/ece_scaled",
    "val/acc",
    "train/acc",
    "weights/sparsity",
)

Table = tuple[list[str], list[list[str]]]


def write(study: Study) -> None:
    runs = [_run_row(study, run) for run in study.runs]
    summary = [_summary_row(study, panel, setting) for panel in study.panels for setting in panel.settings]
    for name, rows in (("runs.csv", runs), ("summary.csv", summary)):
        files.write_csv(study.folder / name, list(rows[0]), (list(row.values()) for row in rows))


def _run_row(study: Study, run: Result) -> dict[str, Any]:
    return {
        "run": run.job.folder.name,
        **{key: run.job.text(key) for key in study.varied},
        "status": run.status if run.environment or run.status != "running" else "pending",
        "link": run.link,
        **{metric.replace("/", "_"): run.metrics.get(metric) for metric in (*METRICS, "epoch")},
        "seconds": _seconds(run),
        "error": run.error,
    }


def _summary_row(study: Study, panel: Panel, setting: Setting) -> dict[str, Any]:
    trial = setting.chosen
    estimates = {metric.replace("/", "_"): trial.estimate(metric) for metric in METRICS}
    estimates["epochs_to_common_acc"] = panel.epochs_to_common(setting)
    estimates["seconds"] = Estimate.of([_seconds(run) for run in trial.completed])
    row: dict[str, Any] = {key: trial.text(key) for key in study.compared} | {"n": len(trial.completed)}
    for name, estimate in estimates.items():
        row |= {f"{name}_mean": estimate.mean, f"{name}_ci95": estimate.margin}
    return row | {
        "common_acc": panel.common_accuracy,
        **{key: trial.text(key) for key in study.tuned},
        "at_grid_edge": any(map(setting.at_edge, study.tuned)),
        "link": setting.link,
        **setting.lost,
    }


def _seconds(run: Result) -> float:
    """Its share of its cohort's training time."""
    return sum(record["seconds"] for record in run.history) / run.environment.get("cohort", 1)


def jobs(study: Study) -> Table:
    rows = [_run_row(study, run) for run in study.runs]
    return [*study.varied, "status", "val acc", "test acc"], [
        [
            *(row[key] for key in (*study.varied, "status")),
            *(_number(row[key], ".2%") for key in ("val_acc", "test_acc")),
        ]
        for row in rows
    ]


def settings(study: Study, panel: Panel, full: bool = False) -> Table:
    """`full` adds the interval of every measure, and the measures of overfitting."""
    common = f"epochs to {_number(panel.common_accuracy, '.1%')}"
    measures = {"test acc %": ("test_acc", 100, 2), "NLL": ("test_nll", 1, 3), "Brier": ("test_brier", 1, 3)}
    measures |= {"ECE %": ("test_ece", 100, 1), "scaled ECE %": ("test_ece_scaled", 100, 1)}
    measures |= {common: ("epochs_to_common_acc", 1, 1), "seconds": ("seconds", 1, 2)}
    if full or not panel.settings[0].tests or any(key.startswith("penalty") for key in study.compared):
        measures |= {"train acc %": ("train_acc", 100, 1), "val acc %": ("val_acc", 100, 1)}
        measures |= {"zero weights %": ("weights_sparsity", 100, 1)}
    summary = [_summary_row(study, panel, setting) for setting in panel.settings]
    measures = {
        title: measure
        for title, measure in measures.items()
        if not all(math.isnan(row[f"{measure[0]}_mean"]) for row in summary)
    }
    rows = []
    for setting, row in zip(panel.settings, summary, strict=True):
        cells = [*(row[key] for key in (*study.compared, *study.tuned)), setting.link, str(row["n"])]
        for name, scale, digits in measures.values():
            mean, margin = (_number(scale * row[f"{name}_{end}"], f".{digits}f") for end in ("mean", "ci95"))
            cells.append(f"{mean} ± {margin}" if margin != "-" and (full or name == "test_acc") else mean)
        rows.append([*cells, ", ".join(counted(setting.lost))])
    return [*study.compared, *study.tuned, "link", "n", *measures, ""], rows


def _number(value: float | None, style: str) -> str:
    return "-" if value is None or math.isnan(value) else format(value, style)
