"""The look that every figure shares: readable in print and by colour-blind readers."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

import matplotlib as mpl
from matplotlib.figure import Figure

from wam.files import PathLike, check_output, whole_file

# Okabe and Ito's palette. Each series also has its own dashes and marker, for black-and-white print.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY = "#1A1A1A", "#8A8A8A"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
MARKERS = ("o", "s", "^", "D", "v", "P")

WIDTH_INCHES = 9.0
SUFFIXES = (".png", ".svg", ".pdf")

_SETTINGS: dict[Any, Any] = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 11,
    "font.size": 9,
    "grid.color": "#E4E4E4",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
}

_Arguments = ParamSpec("_Arguments")


def styled(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    """Draw in wam's style, and leave the caller's matplotlib settings alone."""

    @functools.wraps(draw)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Figure:
        with mpl.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return wrapper


def literal(text: str) -> str:
    """A user's text as a label. Between two dollar signs matplotlib would read mathematics."""
    return text.replace("$", r"\$")


def series(index: int) -> dict[str, Any]:
    """The colour and dashes of the index-th line in a plot."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write PNG, SVG or PDF, as the name ends."""
    with whole_file(check_output(path, SUFFIXES)) as scratch:
        figure.savefig(scratch, dpi=150)
