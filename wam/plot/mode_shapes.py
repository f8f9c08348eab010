"""How the machines swing against one another in each mode."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from wam.plot.style import BLUE, INK, VERMILION, WIDTH_INCHES, literal, styled

if TYPE_CHECKING:
    from wam.grid.spectrum import Mode

_MOST_MODES = 6
_MOST_MACHINES = 12
_COLUMNS = 3


@styled
def plot_mode_shapes(modes: Sequence[Mode]) -> Figure:
    """The least damped modes: each machine's swing in phase with the one that swings most."""
    shown = sorted(sorted(modes, key=lambda m: m.damping_ratio)[:_MOST_MODES], key=lambda m: m.frequency_hz)
    rows = max(1, -(-len(shown) // _COLUMNS))
    bars = min(_MOST_MACHINES, max((len(mode.shape) for mode in shown), default=0))
    figure = Figure(figsize=(WIDTH_INCHES, rows * (1.2 + 0.25 * bars)))
    for place, mode in enumerate(shown, 1):
        axes = figure.add_subplot(rows, _COLUMNS, place)
        largest = sorted(mode.shape, key=lambda machine: -abs(mode.shape[machine]))[:_MOST_MACHINES]
        swings = {literal(machine): swing for machine, swing in mode.shape.items() if machine in largest}
        along = [abs(cmath.phase(swing)) < cmath.pi / 2 for swing in swings.values()]
        colours = [BLUE if same_way else VERMILION for same_way in along]
        axes.barh(
            list(swings), [swing.real for swing in swings.values()], color=colours, height=0.6, zorder=2
        )
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.invert_yaxis()
        axes.set(xlim=(-1.05, 1.05), xlabel="Speed swing (largest = 1)")
        axes.set_title(f"{mode.frequency_hz:.3f} Hz, {mode.damping_ratio:.1%} damping")
    return figure
