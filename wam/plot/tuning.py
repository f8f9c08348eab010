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
        for (times, speeds), look in (
            (ringdown.before, {"color": VERMILION, "linestyle": "--", "label": "Before"}),
            (ringdown.after, {"color": BLUE, "label": "After"}),
        ):
            panels[1].plot(times, 1000 * speeds, **look)
        panels[1].set(
            title=literal(ringdown.title), xlabel="Time (s)", ylabel="Speed less the mean (10⁻³ pu)"
        )
        panels[1].margins(x=0)
        panels[1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _draw_modes(axes: Axes, tuning: Tuning) -> None:
    top = min(max(2.5 * tuning.after, 3 * PLANNING_CRITERION), 0.8)
    for name, look in (
        ("modes_before", {"marker": "x", "color": VERMILION, "label": "Before"}),
        ("modes_after", {"marker": "o", "color": BLUE, "markerfacecolor": "none", "label": "After"}),
    ):
        modes = np.reshape(
            [mode for point in tuning.operating_points for mode in getattr(point, name)], (-1, 2)
        )
        shown = modes[(modes[:, 1] <= top) & (modes[:, 0] <= _DRAWN_HZ)]
        axes.plot(shown[:, 0], 100 * shown[:, 1], linestyle="none", markersize=5, clip_on=False, **look)
    axes.axhline(100 * tuning.before, color=VERMILION, linestyle="--", linewidth=0.8)
    axes.axhline(100 * tuning.after, color=BLUE, linewidth=0.8)
    axes.axvspan(*tuning.band, color=GREY, alpha=0.08, linewidth=0, label="Tuned for")
    axes.set(
        title=f"The least damping goes from {tuning.before:z.1%} to {tuning.after:z.1%}",
        xlabel="Frequency (Hz)",
        ylabel="Damping (%)",
        xlim=(0, _DRAWN_HZ),
        ylim=(min(0.0, 120 * tuning.before), 100 * top),
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
