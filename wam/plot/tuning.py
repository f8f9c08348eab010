"""The modes and the swing after a fault, before and after tuning."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wam.control.objective import PLANNING_CRITERION
from wam.control.results import Tuning
from wam.plot.style import BLUE, GREY, VERMILION, WIDTH_INCHES, literal, styled

_DRAWN_HZ = 3.0


@styled
def plot_tuning(tuning: Tuning) -> Figure:
    rows = 2 if tuning.ringdown else 1
    figure = Figure(figsize=(WIDTH_INCHES, 3.2 * rows))
    panels = figure.subplots(rows, squeeze=False)[:, 0]
    _draw_modes(panels[0], tuning)
    if ringdown := tuning.ringdown:
        for (times, speeds), colour, style, name in (
            (ringdown.before, VERMILION, "--", "Before"),
            (ringdown.after, BLUE, "-", "After"),
        ):
            panels[1].plot(times, 1000 * speeds, color=colour, linestyle=style, label=name)
        panels[1].set(
            title=literal(ringdown.title), xlabel="Time (s)", ylabel="Speed less the mean (10⁻³ pu)"
        )
        panels[1].margins(x=0)
        panels[1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _draw_modes(axes: Axes, tuning: Tuning) -> None:
    top = min(max(2.5 * tuning.after, 3 * PLANNING_CRITERION), 0.8)
    points = tuning.operating_points
    for listed, marker, colour, name in (
        ([mode for point in points for mode in point.modes_before], "x", VERMILION, "Before"),
        ([mode for point in points for mode in point.modes_after], "o", BLUE, "After"),
    ):
        modes = np.reshape(listed, (-1, 2))
        shown = modes[(modes[:, 1] <= top) & (modes[:, 0] <= _DRAWN_HZ)]
        axes.plot(
            shown[:, 0], 100 * shown[:, 1], marker, color=colour, mfc="none", ms=5, clip_on=False, label=name
        )
    axes.axhline(100 * tuning.before, color=VERMILION, linestyle="--", linewidth=0.8)
    axes.axhline(100 * tuning.after, color=BLUE, linewidth=0.8)
    axes.axvspan(*tuning.band, color=GREY, alpha=0.08, linewidth=0, label="Tuned for")
    axes.set(
        title=f"The least {tuning.judged} goes from {tuning.before:z.1%} to {tuning.after:z.1%}",
        xlabel="Frequency (Hz)",
        ylabel="Damping (%)",
        xlim=(0, _DRAWN_HZ),
        ylim=(min(0.0, 120 * tuning.before), 100 * top),
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
