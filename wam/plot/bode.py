"""The frequency response of a linear model."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from wam.core.arrays import Complexes, Floats
from wam.plot.style import COLOURS, WIDTH_INCHES, literal, series, short_label, styled


@styled
def plot_bode(
    hertz: Floats, gains: Complexes, source: str, outputs: Sequence[str], units: Mapping[str, str]
) -> Figure:
    """The gain and phase from one input. Of many outputs, those with the highest peaks are drawn."""
    shown = np.sort(np.argsort(-np.abs(gains).max(axis=0), kind="stable")[: len(COLOURS)])
    figure = Figure(figsize=(WIDTH_INCHES, 5.2))
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    for number, at in enumerate(shown):
        name = f"{short_label(outputs[at])} ({units[outputs[at]]}/{units[source]})"
        above.semilogx(hertz, np.abs(gains[:, at]), label=name, **series(number))
        below.semilogx(hertz, np.degrees(np.unwrap(np.angle(gains[:, at]))), **series(number))
    some = f", in the {len(shown)} largest of {len(outputs)} outputs" * (len(shown) < len(outputs))
    above.set(title=f"Response to {literal(source)}{some}", ylabel="Gain")
    above.set_yscale("log" if gains.any() else "linear")
    below.set(xlabel="Frequency (Hz)", ylabel="Phase (degrees)", xlim=(hertz[0], hertz[-1]))
    below.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    below.xaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside right upper")
    return figure
