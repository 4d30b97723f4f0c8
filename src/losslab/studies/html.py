"""report.html: one file that needs no network."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from losslab import files
from losslab.figures.style import render, styled
from losslab.runs.folders import REPORT
from losslab.studies import charts, tables, wording
from losslab.studies.study import Study

PANELS_DRAWN = 12
PAIRS_SHOWN = 300
PICTURES = ("regions", "weights", "confusion")  # of a featured run, the first two that it has


def charts_of(study: Study) -> list[list[str]]:
    """Each panel's, as data URIs."""
    with styled():
        return [
            [_uri("svg+xml", render(figure, "svg")) for figure in charts.draw(panel, study.tuned)]
            for panel in study.panels[:PANELS_DRAWN]
        ]


def write(study: Study, drawn: list[list[str]], command: str) -> None:
    featured = {
        run.job.folder.name: [_uri("png", path.read_bytes()) for path in paths[:2]]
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


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
