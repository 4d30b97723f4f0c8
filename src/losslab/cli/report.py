"""`report`: a sweep's tables, verdict and report.html, from its run folders."""

from collections.abc import Sequence
from pathlib import Path

from losslab import terminal
from losslab.cli.checks import check_compared
from losslab.cli.command_line import CommandLine
from losslab.cli.compose import to_path
from losslab.cli.summaries import show_folder
from losslab.errors import LosslabError
from losslab.runs.folders import REPORT, SweepPlan, is_run
from losslab.runs.job import Config, Job
from losslab.runs.result import Record

JOBS_SHOWN = 64


def main(arguments: Sequence[str]) -> int:
    settings = CommandLine.read("report", arguments).settings("run")
    folder = to_path(settings["run"])
    if is_run(folder):
        raise LosslabError(f"{folder} is a single run, and a report compares the runs of a sweep. Try eval.")
    report(folder, {key: value for key, value in settings["compare"].items() if value is not None})
    return 0


def report(folder: Path, compare: Config | None = None, trusted: Sequence[Job] = ()) -> None:
    """Featured runs get their figures if they are among the `trusted` jobs, since that loads their data."""
    planned = SweepPlan.read(folder)
    compare = planned.jobs[0].config["compare"] | (compare or {})
    check_compared(planned.jobs[0], compare)

    from losslab.studies import html, tables, wording
    from losslab.studies.study import Study

    study = Study.of(planned, **compare)
    tables.write(study)
    drawn = {job.folder: job for job in trusted if job.config["figures"]}
    for run in study.featured:
        if job := drawn.get(run.job.folder):
            _draw(job, run.history)
    html.write(study, terminal.command("train", *planned.arguments))

    header, rows = tables.jobs(study)
    terminal.say()
    terminal.table(header, rows[:JOBS_SHOWN])
    if len(rows) > JOBS_SHOWN:
        terminal.say(f"... and {len(rows) - JOBS_SHOWN} more in runs.csv")
    if study.data_notes:
        terminal.say("\n".join(["", *study.data_notes]))
    for panel in study.panels:
        terminal.say(f"\n{panel.title}".rstrip(" "), "bold")
        terminal.table(*tables.settings(study, panel))
        terminal.say()
        headline, *details = wording.verdict(panel)
        terminal.say(headline, "bold")
        for sentence in details:
            terminal.say(f"  {sentence}")
    for caveat in wording.caveats(study):
        terminal.say(caveat, "yellow")
    terminal.say(f"\nReport: {terminal.short(folder / REPORT)}")
    show_folder(folder)


def _draw(job: Job, history: Sequence[Record]) -> None:
    from losslab import build
    from losslab.figures.gallery import draw_run
    from losslab.runs.scores import read_scores

    (model, _), data = build.best_model(job), build.dataset(job)
    scores = {split: scored for split in ("val", "test") if (scored := read_scores(job.folder, split))}
    draw_run(job.folder, history, model, data, scores)
