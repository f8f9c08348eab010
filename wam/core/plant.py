"""The linear model on which damping controllers are designed, which `wam.grid` makes and `wam.control` takes."""

from dataclasses import dataclass

from wam.core.descriptor import Descriptor

WASHOUT = 10.0
"""Seconds, for a new controller. It is the usual value where inter-area modes matter, and leads 0.2 Hz by 5°."""


@dataclass(frozen=True)
class Compensator:
    """A gain, and two stages (1 + sT1) / (1 + sT2).

    Attributes
    ----------
    gain : float
        The gain at low frequencies.
    lead_lags : tuple
        T1 and T2 of each stage, in seconds.
    """

    gain: float
    lead_lags: tuple[tuple[float, ...], ...]

    @property
    def peak_gain(self) -> float:
        """The gain times the rise of each stage that leads. At no frequency is the gain greater."""
        peak = abs(self.gain)
        for lead, lag in self.lead_lags:
            peak *= max(lead / lag, 1) if lag else 1
        return peak


@dataclass(frozen=True, eq=False)
class Plant:
    """A grid at one operating point, from its exciters' inputs to signals that a controller may use.

    Each input is named by its unit. A unit that is out of service has neither an input nor a signal.
    """

    equations: Descriptor
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
