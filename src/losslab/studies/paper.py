"""The main table as Markdown and as LaTeX. Users' text stays text in both."""

import re
from collections.abc import Iterator, Sequence

from losslab import files
from losslab.runs.folders import PAPER
from losslab.studies import tables
from losslab.studies.study import Study
from losslab.studies.tables import Table
from losslab.terminal import one_line

_LEFT_OUT = ("link", "seconds", "epochs to")  # of the report's columns, so that the table fits a page
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # after a row's end they would be its options
}


def write(study: Study) -> None:
    found = list(_main_tables(study))
    files.write(study.folder / PAPER / "table.md", "\n".join(markdown(*titled) for titled in found))
    latex_tables = "\n".join(latex(*titled) for titled in found)
    files.write(study.folder / PAPER / "table.tex", f"% Needs \\usepackage{{booktabs}}.\n{latex_tables}")


def _main_tables(study: Study) -> Iterator[tuple[str, Table]]:
    yield from ((overview.title, tables.across(overview, full=True)) for overview in study.overviews)
    for panel in study.panels:
        if not any(panel in overview.panels for overview in study.overviews):
            header, rows = tables.settings(study, panel)
            kept = [
                i
                for i, name in enumerate(header)
                if not name.startswith(_LEFT_OUT) and any(r[i] for r in rows)
            ]
            yield panel.title, ([header[i] for i in kept], [[row[i] for i in kept] for row in rows])


def markdown(title: str, table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", one_line(text))

    header, rows = table
    lines = [f"| {' | '.join(map(escaped, row))} |\n" for row in [header, ["---"] * len(header), *rows]]
    return f"**{escaped(title)}**\n\n" * bool(title) + "".join(lines)


def latex(title: str, table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join("".join(_LATEX.get(c, c) for c in one_line(cell)) for cell in cells) + r" \\"

    header, rows = table
    numeric = [
        all(re.fullmatch(r"[-+\d.e ±]*", cell) for cell in column) for column in zip(*rows, strict=True)
    ]
    lines = [rf"\begin{{tabular}}{{{''.join('lr'[right] for right in numeric)}}}", r"\toprule"]
    if title:
        lines.append(rf"\multicolumn{{{len(header)}}}{{l}}{{{line([title])[:-3]}}} \\")
    lines += [line(header), r"\midrule", *map(line, rows), r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"
