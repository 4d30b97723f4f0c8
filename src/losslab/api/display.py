"""Runs and comparisons as a notebook shows them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader

from losslab.evaluation.metrics import METRICS
from losslab.figures.charts import curves
from losslab.figures.style import render, styled
from losslab.files import as_uri
from losslab.studies import tables, wording

if TYPE_CHECKING:
    from losslab.api.comparison import Comparison
    from losslab.api.run import Run


def of_run(run: "Run") -> str:
    metrics, measures = run.metrics, METRICS | {"majority": METRICS["acc"]}
    splits = [split for split in ("train", "val", "test") if metrics.get(f"{split}/acc") is not None]
    rows = [
        [
            split,
            *("" if (v := metrics.get(f"{split}/{k}")) is None else m.show(v) for k, m in measures.items()),
        ]
        for split in splits
    ]
    notes = [f"{run.folder or run.checkpoint}: {run.status or 'a checkpoint'}", run.refusal]
    if "test/acc_low" in metrics:
        interval = f"{metrics['test/acc_low']:.2%} to {metrics['test/acc_high']:.2%}"
        notes.append(
            f"The test accuracy's 95% interval is {interval}, from {metrics['test/count']:,} samples."
        )
    if run.sweep:
        folds = f" It predicts with the models of {len(run.models)} splits; the above is the first's alone."
        notes.append(
            f"This run stands for its sweep, whose verdict is in .comparison.{folds if run.others else ''}"
        )
    with styled():
        figures = [curves(run.history)] if run.history else []
    return _page([], [("", ["", *measures], rows)] if rows else [], notes, figures)


def of_comparison(comparison: "Comparison") -> str:
    study = comparison.study
    shown = [(overview.title, *tables.across(overview)) for overview in study.overviews]
    shown += [(p.title, *tables.settings(study, p)) for p in study.separate]
    figures = [] if study.summed_up else list(comparison.figures.values())
    return _page(wording.verdicts(study), shown, comparison.caveats, figures)


def _page(verdicts: Any, shown: Any, notes: Any, figures: Any) -> str:
    with styled():
        pictures = [as_uri("png", render(figure)) for figure in figures]
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    page = templates.get_template("display.html.j2")
    return page.render(verdicts=verdicts, tables=shown, notes=filter(None, notes), pictures=pictures)
