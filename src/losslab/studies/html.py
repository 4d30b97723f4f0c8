"""report.html: one file that needs no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from losslab import files
from losslab.figures.style import render, styled
from losslab.runs.folders import PAPER, REPORT
from losslab.studies import charts, tables, wording
from losslab.studies.panels import Panel
from losslab.studies.study import Study

PAIRS_SHOWN = 300
PICTURES = ("regions", "weights", "confusion")  # of a featured run, the first two that it has


Charts = dict[Panel | None, list[str]]  # as data URIs; those of the whole study have no panel


def charts_of(study: Study, pdf: bool) -> Charts:
    """With `pdf`, each is also written as a file for a paper."""
    drawn: Charts = {}
    with styled():
        for panel, name, figure in charts.of_study(study):
            if pdf:
                files.write(study.folder / PAPER / f"{name}.pdf", render(figure, "pdf"))
            drawn.setdefault(panel, []).append(files.as_uri("svg+xml", render(figure, "svg")))
    return drawn


def write(study: Study, drawn: Charts, command: str) -> None:
    featured = {
        run.job.folder.name: [files.as_uri("png", path.read_bytes()) for path in paths[:2]]
        for run in study.featured
        if (paths := [path for name in PICTURES if (path := run.job.folder / f"figures/{name}.png").exists()])
    }
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    page = templates.get_template("report.html.j2").render(
        study=study,
        command=command,
        charts=drawn,
        featured=featured,
        tables=tables,
        wording=wording,
        pairs_shown=PAIRS_SHOWN,
    )
    files.write(study.folder / REPORT, page)
