"""A sweep's tables, verdict and report.html, from its run folders."""

from collections.abc import Sequence
from pathlib import Path

from losslab import terminal
from losslab.config.checks import check_compared
from losslab.errors import LosslabError, explain
from losslab.jobs.summaries import show_folder
from losslab.runs.folders import BEST, REPORT, SweepPlan
from losslab.runs.job import Config, Job
from losslab.runs.result import Record

ROWS_SHOWN = 64


def report(folder: Path, compare: Config | None = None, checked: Sequence[Job] = ()) -> None:
    """Featured runs get their figures if they are among the jobs whose config has been `checked`, since
    drawing loads their data."""
    planned = SweepPlan.read(folder)
    compare = planned.jobs[0].config["compare"] | (compare or {})
    check_compared(planned.jobs[0], compare)

    from losslab.studies import html, tables, wording
    from losslab.studies.study import Study

    study = Study.of(planned, **compare)
    tables.write(study)
    drawn = {job.folder: job for job in checked if job.config["figures"]}
    for run in study.featured:
        if job := drawn.get(run.job.folder):
            try:
                _draw(job, run.history)
            except (LosslabError, OSError) as error:
                terminal.say(f"{job.folder.name} gets no figures: {explain(error)}", "yellow")
    html.write(study, terminal.command("train", *planned.arguments))

    terminal.say()
    _show(*tables.jobs(study), "runs.csv")
    if study.data_notes:
        terminal.say("\n".join(["", *study.data_notes]))
    for panel in study.panels:
        terminal.say(f"\n{panel.title}".rstrip(" "), "bold")
        _show(*tables.settings(study, panel), "summary.csv")
        terminal.say(f"{wording.baseline(panel)}\n")
        headline, *details = wording.verdict(panel)
        terminal.say(headline, "bold")
        for sentence in details:
            terminal.say(f"  {sentence}")
    for caveat in wording.caveats(study):
        terminal.say(caveat, "yellow")
    terminal.say(f"\n{wording.best(study)}")
    terminal.say(f"Report: {terminal.short(folder / REPORT)}")
    show_folder(folder)


def _show(header: list[str], rows: list[list[str]], file: str) -> None:
    terminal.table(header, rows[:ROWS_SHOWN])
    if len(rows) > ROWS_SHOWN:
        terminal.say(f"... and {len(rows) - ROWS_SHOWN} more in {file}")


def _draw(job: Job, history: Sequence[Record]) -> None:
    from losslab.config import build
    from losslab.evaluation.model import Model
    from losslab.figures.gallery import draw_run
    from losslab.runs.checkpoints import Checkpoint
    from losslab.runs.scores import read_scores

    model = Model.restore(Checkpoint.read(job.folder / BEST), build.head_maker(job.config["model"]))
    scores = {split: scored for split in ("val", "test") if (scored := read_scores(job.folder, split))}
    draw_run(job.folder, history, model, build.dataset(job), scores)
