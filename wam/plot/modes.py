"""Estimated modes: the spectrum, the shapes, and damping over time."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wam.core.errors import InputError, SettingError, listing
from wam.modes import Modes
from wam.modes.results import PLOTS
from wam.plot.mode_shapes import draw_mode_shapes, mode_shapes_height
from wam.plot.style import COLOURS, GREY, INK, MARKERS, ORANGE, WIDTH_INCHES, literal, series, styled

_MOST_LINES = 4
_MOST_TRACKS = 4


@styled
def plot_modes(result: Modes, kind: str | None = None) -> Figure:
    parts = {"spectrum": (3.0, _draw_spectrum)}
    if result.modes:
        parts["shapes"] = (mode_shapes_height(result.modes), _draw_shapes)
    if result.windows:
        parts["damping"] = (3.0, _draw_damping)
    if kind is not None:
        if kind not in PLOTS:
            raise SettingError("kind", f"cannot be '{kind}'. Choose from: {listing(PLOTS)}.")
        if kind not in parts:
            why = "tracking the modes takes a longer record" if result.modes else "no mode was found"
            raise InputError(
                result.source, f"there is no plot of the {kind}, since {why}. Plot the spectrum."
            )
        parts = {kind: parts[kind]}
    heights = [height for height, _ in parts.values()]
    figure = Figure(figsize=(WIDTH_INCHES, sum(heights)))
    panels = figure.subfigures(len(parts), 1, height_ratios=heights, squeeze=False)
    for panel, (_, draw) in zip(panels.flat, parts.values(), strict=True):
        draw(panel, result)
    return figure


def _draw_shapes(panel: Any, result: Modes) -> None:
    draw_mode_shapes(panel, result.modes, "Swing (largest = 1)")


def _draw_spectrum(panel: Any, result: Modes) -> None:
    axes, (hz, density) = panel.add_subplot(), result.spectrum
    loudest = [result.channels[i] for i in np.argsort(-density.sum(axis=0))]
    leading = [each.channel for each in result.oscillations] + [mode.strongest for mode in result.modes]
    shown = list(dict.fromkeys(leading + loudest))[:_MOST_LINES]
    for index, name in enumerate(sorted(shown, key=result.channels.index)):
        line = density[:, result.channels.index(name)]
        axes.plot(hz, np.where(line > 0, line, np.nan), label=literal(name), **series(index))
    axes.set_yscale("log")
    for index, mode in enumerate(result.modes):
        axes.axvline(mode.frequency_hz, color=GREY, linewidth=0.8)
        place = (mode.frequency_hz, 0.02 + 0.06 * (index % 3))
        axes.text(*place, f" {mode.frequency_hz:.3f} Hz", transform=axes.get_xaxis_transform(), fontsize=8)
    unit = f" (({literal(result.unit)})²/Hz)" if result.unit else ""
    axes.set(xlim=(0, hz[-1]), xlabel="Frequency (Hz)", ylabel=f"Power density{unit}")
    of = "of the model's response to pulses" if result.method == "model" else "of the record"
    axes.set_title(f"Spectrum {of}, and the modes found")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _draw_damping(panel: Any, result: Modes) -> None:
    axes = panel.add_subplot()
    for index, mode in enumerate(sorted(result.modes, key=lambda mode: mode.damping_ratio)[:_MOST_TRACKS]):
        # A window that does not show the mode breaks its line.
        found = {time: (m.damping_ratio, *(m.damping_interval or ())) for time, m in result.track(mode)}
        times = [(window.start + window.stop) / 2 for window in result.windows]
        ratio, low, high = 100 * np.array([found.get(time, (np.nan,) * 3) for time in times]).T
        label = f"{mode.frequency_hz:.3f} Hz"
        axes.plot(times, ratio, marker=MARKERS[index], markersize=4, label=label, **series(index))
        axes.fill_between(times, low, high, color=COLOURS[index], alpha=0.15, linewidth=0)
    first, last = result.windows[0], result.windows[-1]
    for index, each in enumerate(result.oscillations):
        is_first = all(earlier.growing != each.growing for earlier in result.oscillations[:index])
        label = f"{'Growing' if each.growing else 'Sustained'} oscillation" if is_first else ""
        axes.axvspan(each.start, each.end or last.stop, color=ORANGE, alpha=0.15, linewidth=0, label=label)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set(xlim=(first.start, last.stop), xlabel="Middle of the window (s)", ylabel="Damping (%)")
    what = "Large-signal damping" if result.nonlinear else "Damping"
    axes.set_title(f"{what} in windows of {first.stop - first.start:.0f} s, with its 95% interval")
    if result.modes or result.oscillations:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
