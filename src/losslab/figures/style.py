"""One look for all figures. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from losslab.terminal import one_line

COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999"]
MARKERS = ["o", "s", "^", "D", "v", "P", "X", "*"]
RIGHT, WRONG = COLORS[0], COLORS[3]
SIGNED = LinearSegmentedColormap.from_list("signed", [COLORS[0], "white", COLORS[3]])
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "NanumGothic", "Malgun Gothic", "Microsoft YaHei", "Arial Unicode MS")


@contextmanager
def styled() -> Iterator[None]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    style: Any = {
        "font.family": ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in installed)],
        "font.size": 9,
        "text.parse_math": False,  # a class may be called $x$
        "text.usetex": False,
        "axes.prop_cycle": cycler(color=COLORS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "axes.titley": 1.0,
        "legend.frameon": False,
        "lines.markersize": 4,
        "pdf.fonttype": 42,  # TrueType, as publishers refuse Type 3
        "svg.fonttype": "none",
        "svg.hashsalt": "losslab",
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class Chart(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        with styled():
            return render(self)


def canvas(width: float, height: float, columns: int = 1, **margins: float) -> tuple[Figure, Any]:
    """A figure and its axes. Margins are in inches, and fixed: a layout engine doubles the drawing time."""
    inches = {"left": 0.7, "right": 0.15, "bottom": 0.5, "top": 0.35} | margins
    figure = Chart(figsize=(width, height), dpi=110)
    figure.subplots_adjust(
        inches["left"] / width,
        inches["bottom"] / height,
        1 - inches["right"] / width,
        1 - inches["top"] / height,
        0.3,
    )
    return figure, figure.subplots(1, columns)


def by_epoch(axes: Axes, title: str) -> None:
    axes.set(title=title, xlabel="epoch")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def plain_log(axis: Axis) -> None:
    """Label a log axis with plain numbers, as mathematical text is off."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:.3g}"))
    axis.set_minor_formatter(NullFormatter())
    axis.minorticks_off()


def clip(text: str, length: int = 14) -> str:
    return one_line(text if len(text) <= length else text[: length - 1] + "…")


def render(figure: Figure, kind: str = "png") -> bytes:
    buffer = io.BytesIO()
    if kind == "svg":
        figure.savefig(buffer, format=kind, metadata={"Date": None, "Creator": None})
    elif kind == "pdf":
        figure.savefig(buffer, format=kind, metadata={"CreationDate": None, "Creator": None})
    else:
        figure.savefig(buffer, format=kind, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
