"""How the machines swing against one another in each mode."""

import cmath
from collections.abc import Sequence

from matplotlib.figure import Figure, FigureBase

from wam.core.mode import CaseMode, Mode
from wam.plot.style import BLUE, INK, VERMILION, WIDTH_INCHES, literal, styled

_MOST_MODES = 6
_MOST_MACHINES = 12
_COLUMNS = 3
_KEY_INCHES = 0.3


@styled
def plot_mode_shapes(modes: Sequence[Mode]) -> Figure:
    """The shapes of the least damped modes. A bar is the part of a swing in phase with the largest."""
    figure = Figure(figsize=(WIDTH_INCHES, mode_shapes_height(modes) + _KEY_INCHES))
    draw_mode_shapes(figure, modes, "Speed swing (largest = 1)")
    return figure


def _rows(modes: Sequence[Mode]) -> int:
    return max(1, -(-min(len(modes), _MOST_MODES) // _COLUMNS))


def mode_shapes_height(modes: Sequence[Mode]) -> float:
    """The height in inches that the panels of these modes need."""
    return _rows(modes) * (1.2 + 0.25 * min(_MOST_MACHINES, max((len(m.shape) for m in modes), default=0)))


def draw_mode_shapes(figure: FigureBase, modes: Sequence[Mode], label: str) -> None:
    shown = sorted(sorted(modes, key=lambda m: m.damping_ratio)[:_MOST_MODES], key=lambda m: m.frequency_hz)
    for place, mode in enumerate(shown, 1):
        axes = figure.add_subplot(_rows(modes), _COLUMNS, place)
        largest = sorted(mode.shape, key=lambda machine: -abs(mode.shape[machine]))[:_MOST_MACHINES]
        swings = {literal(machine): swing for machine, swing in mode.shape.items() if machine in largest}
        along = [abs(cmath.phase(swing)) < cmath.pi / 2 for swing in swings.values()]
        colours = [BLUE if same_way else VERMILION for same_way in along]
        axes.barh(
            list(swings), [swing.real for swing in swings.values()], color=colours, height=0.6, zorder=2
        )
        if isinstance(mode, CaseMode):
            sizes = [mode.participation[machine] for machine in mode.shape if machine in largest]
            places = [size if same_way else -size for size, same_way in zip(sizes, along, strict=True)]
            dots = axes.plot(
                places, list(swings), "D", color=INK, markersize=4, markeredgecolor="white", zorder=3
            )
            if place == 1:
                key = "Participation of the speed (largest = 1), on the side of its swing"
                figure.legend(dots, [key], loc="outside lower center")
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.invert_yaxis()
        axes.set(xlim=(-1.05, 1.05), xlabel=label)
        axes.set_title(f"{mode.frequency_hz:.3f} Hz, {mode.damping_ratio:z.1%} damping")
