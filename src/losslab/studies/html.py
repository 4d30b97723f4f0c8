"""report.html: one file that needs no network."""

import base64
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from jinja2 import Environment, FileSystemLoader
from matplotlib.figure import Figure

from losslab import files
from losslab.figures.style import render, styled
from losslab.runs.folders import PAPER, REPORT
from losslab.studies import charts, tables, wording
from losslab.studies.panels import Panel
from losslab.studies.study import Study

PANELS_DRAWN = 12
PAIRS_SHOWN = 300
PICTURES = ("regions", "weights", "confusion")  # of a featured run, the first two that it has


@dataclass(frozen=True)
class Charts:
    """As data URIs."""

    of_panels: dict[Panel, list[str]]
    of_noise: list[str]


def charts_of(study: Study, pdf: bool) -> Charts:
    """With `pdf`, each is also written as a file for a paper."""
    several = len(study.panels) > 1

    def drawn(name: str, figure: Figure) -> str:
        if pdf:
            files.write(study.folder / PAPER / f"{name}.pdf", render(figure, "pdf"))
        return _uri("svg+xml", render(figure, "svg"))

    with styled():
        of_panels = {
            panel: [
                drawn(name + f"-{number}" * several, figure)
                for name, figure in charts.draw(panel, study.roles.tuned)
            ]
            for number, panel in enumerate(study.panels[:PANELS_DRAWN], 1)
        }
        noise = enumerate(islice(charts.against_noise(study), PANELS_DRAWN), 1)
        return Charts(
            of_panels, [drawn("noise" + f"-{number}" * (number > 1), figure) for number, figure in noise]
        )


def write(study: Study, drawn: Charts, command: str) -> None:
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
