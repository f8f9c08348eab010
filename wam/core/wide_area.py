"""A wide-area damping controller as plain data, which `wam.control` designs and `wam.grid` runs."""

from dataclasses import dataclass
from typing import SupportsFloat

from wam.core.errors import SettingError, check_type

LONGEST_DELAY = 2.0
"""In seconds. It is a whole cycle of an inter-area mode, and a larger figure is one in milliseconds."""
MOST_FRAMES = 1000
"""Frames a second. The fastest PMUs send 240."""


@dataclass(frozen=True)
class WideAreaLoop:
    """A loop from remote PMU channels to one exciter's voltage reference.

    The change in Vref is gain × sTw / (1 + sTw) × each (1 + sT1) / (1 + sT2) × the delayed signal, within the limit.

    Attributes
    ----------
    unit : str
        The machine whose exciter it drives.
    signal : dict
        The weight of each channel in the signal, as in `{"f_1": 1, "f_3": -1}`. Channels have the names and the
        units that `simulate` gives them.
    gain : float
        In pu of Vref for each unit of the signal.
    washout : float
        Tw, in seconds.
    lead_lags : tuple
        T1 and T2 of each stage, in seconds.
    limit : float
        The largest change in Vref, in pu.
    delays : tuple
        The shortest and the longest delay that it was designed for, in seconds from a frame's time stamp to its use.
    rate : float
        Frames a second. Each frame's output is held until the next, which adds half a frame to the delay.
    """

    unit: str
    signal: dict[str, float]
    gain: float
    washout: float
    lead_lags: tuple[tuple[float, float], ...]
    limit: float
    delays: tuple[float, float]
    rate: float

    @property
    def stages(self) -> list[tuple[float, float, float]]:
        """The transfer function as factors (level + s lead) / (1 + s lag), each given by those three numbers."""
        washout = (0.0, self.gain * self.washout, self.washout)
        return [washout, *((1.0, lead, lag) for lead, lag in self.lead_lags if lead != lag)]

    def delay(self, chosen: float | None = None) -> float:
        """The delay that is chosen, or else the middle of the designed range."""
        return sum(self.delays) / 2 if chosen is None else chosen


def check_delay(delay: float | None) -> None:
    """Refuse a setting `delay` that no link has."""
    check_type(SupportsFloat | None, delay=delay)
    if delay is not None and not 0 <= delay <= LONGEST_DELAY:
        raise SettingError("delay", f"must be from 0 to {LONGEST_DELAY:g} s (0.1 is 100 ms), not {delay:g}.")
