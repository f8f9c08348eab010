"""The results of mode estimation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from wam.core.arrays import Complexes, Floats
from wam.core.late_imports import Figure, pd
from wam.core.mode import Mode
from wam.core.results import ShownAsTable
from wam.modes.sustained import Oscillation

Method = Literal["probing", "ambient", "ringdown", "model"]
METHODS = ("probing", "ringdown", "ambient")
"""The methods that can be named for a recording."""
PLOTS = ("spectrum", "shapes", "damping")


@dataclass(frozen=True, repr=False)
class EstimatedMode(Mode):
    """A mode estimated from a recording or a trained model.

    Attributes
    ----------
    frequency_hz : float
        The frequency of the oscillation.
    damping_ratio : float
        The damping as a fraction of critical damping.
    shape : dict of str to complex
        Each channel's swing, relative to the one that swings most.
    frequency_interval, damping_interval : tuple of float or None
        The 95% intervals. A trained model gives none.
    sustained : bool
        Whether it is also a sustained oscillation, or a harmonic of one. If that is forced, its damping is not
        the grid's own.
    growing : bool
        Whether its swing grows. It is then not called sustained.
    large_signal_damping : float or None
        The damping ratio at the size of the record's own swings, if probing drove controls to their limits.
    small_signal : bool
        False if limits were reached and could not be fitted, so that `damping_ratio` is the large-signal one.
    """

    frequency_interval: tuple[float, float] | None = None
    damping_interval: tuple[float, float] | None = None
    sustained: bool = False
    growing: bool = False
    large_signal_damping: float | None = None
    small_signal: bool = True

    def __repr__(self) -> str:
        return f"<EstimatedMode: {self.frequency_hz:.3f} Hz at {self.damping_ratio:z.1%}, {self.describe()}>"

    @property
    def strongest(self) -> str:
        """The channel that swings most."""
        return max(self.shape, key=lambda name: abs(self.shape[name]))

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values, with the shape as magnitudes and angles."""
        shape = {
            name: {"magnitude": abs(swing), "angle_deg": float(np.angle(swing, deg=True))}
            for name, swing in self.shape.items()
        }
        figures = {key: value for key, value in vars(self).items() if value is not None and key != "shape"}
        return figures | {"strongest": self.strongest, "swing": self.describe(), "shape": shape}


def relative_shape(names: Sequence[str], swings: Complexes) -> dict[str, complex]:
    """Scale a mode shape by its largest entry, and drop the channels that had too few samples."""
    largest = swings[np.nanargmax(np.abs(swings))]
    return {name: complex(s / largest) for name, s in zip(names, swings, strict=True) if np.isfinite(s)}


class Window(NamedTuple):
    """The modes between two times, in seconds."""

    start: float
    stop: float
    modes: tuple[EstimatedMode, ...]


class PowerSpectrum(NamedTuple):
    hz: Floats
    density: Floats
    """The power spectral density, by frequency and channel."""


@dataclass(frozen=True, eq=False, repr=False)
class Modes(ShownAsTable):
    """The modes of a recording or a trained model. `wam.estimate_modes` returns one.

    Attributes
    ----------
    source : str
        The recording or model that was analysed.
    method : str
        `"probing"`, `"ambient"`, `"ringdown"` or `"model"`.
    modes : tuple of EstimatedMode
        The modes, slowest first.
    channels : tuple of str
        The channels that were analysed.
    unit : str
        The channels' unit, if they share one.
    spectrum : PowerSpectrum
        The channels' power spectral density (`density`) at each frequency (`hz`).
    span : tuple of float or None
        The start and end of the part of the record that was fitted, in seconds.
    oscillations : tuple of Oscillation
        The sustained and the growing oscillations.
    windows : tuple of Window
        The `start`, `stop` and `modes` of each position of the sliding window. If the response is nonlinear,
        these hold the large-signal damping.
    ringdowns : tuple of Window
        The `start`, `stop` and `modes` of each ringdown that was fitted.
    nonlinear : bool
        Whether the response to probing shows that controls reached their limits.
    """

    source: str
    method: Method
    modes: tuple[EstimatedMode, ...]
    channels: tuple[str, ...]
    unit: str
    spectrum: PowerSpectrum
    span: tuple[float, float] | None = None
    oscillations: tuple[Oscillation, ...] = ()
    windows: tuple[Window, ...] = ()
    ringdowns: tuple[Window, ...] = ()
    nonlinear: bool = False

    def __repr__(self) -> str:
        found = ", ".join(f"{mode.frequency_hz:.3f} Hz at {mode.damping_ratio:z.1%}" for mode in self.modes)
        return f"<Modes ({self.method}): {found or 'none'}>"

    def track(self, mode: Mode) -> list[tuple[float, EstimatedMode]]:
        """Follow one mode through the sliding windows.

        Parameters
        ----------
        mode
            One of `modes`.

        Returns
        -------
        list of tuple
            The middle time and the estimate, for each window that shows the mode.
        """
        points = []
        for start, stop, modes in self.windows:
            if (match := mode.closest(modes)) and match.closest(self.modes) == mode:
                points.append(((start + stop) / 2, match))
        return points

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values, as `wam modes --json` prints them."""
        windows, ringdowns = (
            [
                {"start": start, "stop": stop, "modes": list(map(_figures, modes))}
                for start, stop, modes in each
            ]
            for each in (self.windows, self.ringdowns)
        )
        return {
            "method": self.method,
            "channels": list(self.channels),
            "unit": self.unit,
            "span": self.span,
            "modes": [mode.to_dict() for mode in self.modes],
            "oscillations": [asdict(each) | {"growing": each.growing} for each in self.oscillations],
            "windows": windows,
            "ringdowns": ringdowns,
            "nonlinear": self.nonlinear,
        }

    def to_pandas(self) -> pd.DataFrame:
        """Tabulate the modes, with a row for each."""
        rows = []
        for mode in self.modes:
            low, high = mode.damping_interval or (np.nan, np.nan)
            rows.append((mode.frequency_hz, mode.damping_ratio, low, high, mode.sustained, mode.strongest))
        columns = ["frequency_hz", "damping_ratio", "damping_low", "damping_high", "sustained", "strongest"]
        table = pd.DataFrame(rows, columns=columns)
        table["growing"] = [mode.growing for mode in self.modes]
        if self.nonlinear:
            table["large_signal_damping"] = [mode.large_signal_damping for mode in self.modes]
            table["small_signal"] = [mode.small_signal for mode in self.modes]
        return table

    def plot(self, kind: str | None = None) -> Figure:
        """Draw the spectrum, the mode shapes and the damping over time.

        Parameters
        ----------
        kind
            `"spectrum"`, `"shapes"` or `"damping"`. By default, all that there is to show.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, not yet shown or saved.
        """
        from wam.plot.modes import plot_modes

        return plot_modes(self, kind)


def _figures(mode: EstimatedMode) -> dict[str, Any]:
    return {key: getattr(mode, key) for key in ("frequency_hz", "damping_ratio", "damping_interval")}
