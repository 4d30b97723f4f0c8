"""A sweep's tables, verdict and report.html, from its run folders."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from losslab import terminal
from losslab.config.checks import check_compared
from losslab.errors import LosslabError, explain
from losslab.jobs.summaries import show_folder
from losslab.runs.folders import BEST, REPORT, SweepPlan
from losslab.runs.job import Config, Job
from losslab.runs.result import Record
from losslab.sweeps.workers import Task, Workers

if TYPE_CHECKING:
    from losslab.studies.study import Study

RUNS_SHOWN = 24  # a larger sweep's are left to runs.csv
SETTINGS_SHOWN = 64


def report(
    folder: Path, compare: Config | None = None, checked: Sequence[Job] = (), workers: Workers | None = None
) -> None:
    """Featured runs get their figures if their model and data are among those of the `checked` jobs, since
    drawing builds both."""
    planned = SweepPlan.read(folder)
    compare = planned.jobs[0].config["compare"] | (compare or {})
    check_compared(planned.jobs, compare)

    from losslab.studies import paper, tables, wording
    from losslab.studies.study import Study

    study = Study.of(planned, compare)
    drawings = [
        Task(partial(_draw, replace(twin, folder=run.job.folder), run.history), partial(_no_figures, run.job))
        for run in study.featured
        if (twin := _twin(run.job, checked)) and twin.config["figures"]
    ]
    with (workers or Workers()).sharing(drawings):
        from losslab.studies import html

        tables.write(study)
        paper.write(study)
        charts = html.charts_of(study, pdf=planned.jobs[0].config["figures"])
    html.write(study, charts, terminal.command("train", *planned.arguments))

    if len(study.runs) <= RUNS_SHOWN and not study.summed_up:
        terminal.say()
        terminal.table(*tables.jobs(study))
    _show(study)
    for caveat in wording.caveats(study):
        terminal.say(caveat, "yellow")
    terminal.say("\n".join(["", *wording.search(study), wording.best(study)]))
    terminal.say(f"Report: {terminal.short(folder / REPORT)}")
    show_folder(folder)


def _show(study: "Study") -> None:
    """Of many data sets, the details are left to report.html."""
    from losslab.studies import tables, wording

    def conclude(headline: str, *details: str) -> None:
        terminal.say(headline, "bold")
        for sentence in details:
            terminal.say(f"  {sentence}")

    shown = study.separate
    if notes := dict.fromkeys(note for panel in shown for note in panel.notes):
        terminal.say("\n".join(["", *notes]))
    for panel in shown:
        terminal.say(f"\n{panel.title}".rstrip(" "), "bold")
        header, rows = tables.settings(study, panel)
        terminal.table(header, rows[:SETTINGS_SHOWN])
        if len(rows) > SETTINGS_SHOWN:
            terminal.say(f"... and {len(rows) - SETTINGS_SHOWN} more in summary.csv")
        terminal.say(f"{wording.baseline(panel)}\n")
        conclude(*wording.verdict(panel))
    for overview in study.overviews:
        terminal.say(f"\n{overview.title}".rstrip(" "), "bold")
        terminal.table(*tables.across(overview))
        if overview.ranked:
            terminal.say()
            conclude(*wording.overall(overview))


def _twin(job: Job, checked: Sequence[Job]) -> Job | None:
    """The checked job in the same folder; or for one that a search has added, any of its model and data."""
    alike = [other for other in checked if all(other.config[k] == job.config[k] for k in ("model", "data"))]
    return next((other for other in checked if other.folder == job.folder), alike[0] if alike else None)


def _draw(job: Job, history: Sequence[Record], worker: int) -> None:
    from losslab.config import build
    from losslab.evaluation.model import Model
    from losslab.figures.gallery import draw_run
    from losslab.runs.checkpoints import Checkpoint
    from losslab.runs.scores import read_scores

    try:
        model = Model.restore(Checkpoint.read(job.folder / BEST), build.head_maker(job.config["model"]))
        scores = {split: scored for split in ("val", "test") if (scored := read_scores(job.folder, split))}
        draw_run(job.folder, history, model, build.dataset(job), scores)
    except (LosslabError, OSError) as error:
        _no_figures(job, error)


def _no_figures(job: Job, error: BaseException) -> None:
    terminal.say(f"{job.folder.name} gets no figures: {explain(error)}", "yellow")
