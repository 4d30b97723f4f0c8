"""A sweep's findings, as users meet them in Python."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from losslab.api.loading import AnyPath
from losslab.errors import optional
from losslab.runs.folders import SweepPlan
from losslab.studies import tables, wording
from losslab.studies.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    """What report.html shows. `str` gives the verdict and the caveats."""

    study: Study

    @property
    def folder(self) -> Path:
        return self.study.folder

    @property
    def verdict(self) -> str:
        """A line that says who won, and one for each rival; for each group of settings that was compared."""
        lines = [[title, *sentences] for title, sentences in wording.verdicts(self.study)]
        return "\n\n".join("\n".join(filter(None, part)) for part in lines)

    @property
    def caveats(self) -> list[str]:
        return wording.caveats(self.study)

    @property
    def summary(self) -> Any:
        """summary.csv as a pandas data frame: a row for each setting."""
        return _frame(tables.summary_rows(self.study))

    @property
    def runs(self) -> Any:
        """runs.csv as a pandas data frame."""
        return _frame(tables.run_rows(self.study))

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """Matplotlib's, named as the files in paper/ are."""
        from losslab.figures.style import styled
        from losslab.studies import charts

        with styled():
            return {name: figure for _, name, figure in charts.of_study(self.study)}

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *self.caveats])

    def _repr_html_(self) -> str:
        from losslab.api import display

        return display.of_comparison(self)


def _frame(rows: list[dict[str, Any]]) -> Any:
    """The rows have the swept keys' values as text, numbers too."""
    pandas = optional("pandas", "notebook")
    frame = pandas.DataFrame(rows)
    for name in frame:
        with suppress(ValueError):
            frame[name] = pandas.to_numeric(frame[name])
    return frame


def compare(sweep: AnyPath) -> Comparison:
    """Reads a sweep's folder, and writes nothing."""
    planned = SweepPlan.read(Path(sweep).expanduser().resolve())
    return Comparison(Study.of(planned, planned.jobs[0].config["compare"]))
