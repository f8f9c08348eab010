"""The results of eigenvalue analysis: the modes of an operating point, and any instability."""

from dataclasses import dataclass
from typing import Self

from wam.core.mode import CaseMode


@dataclass(frozen=True)
class Oscillation:
    frequency_hz: float
    damping_ratio: float


@dataclass(frozen=True)
class Growth:
    """The mode that grows fastest."""

    rate: float
    """The real part of the eigenvalue, in 1/s."""
    frequency_hz: float
    state: str
    """The state with the largest participation factor."""

    def describe(self) -> str:
        what = f"an oscillation at {self.frequency_hz:.3f} Hz" if self.frequency_hz else "a drift"
        return f"{what} grows at {self.rate:.3g}/s, most of all in '{self.state}'"


@dataclass(frozen=True)
class Spectrum:
    modes: tuple[CaseMode, ...]
    """The electromechanical modes, slowest first."""
    growth: Growth | None
    complete: bool
    """False for a case so large that only part of the spectrum was searched."""
    weakest: Oscillation | None = None
    """The least damped oscillation of any kind from 0.1 Hz up, which may be a controller's and not a rotor's."""


@dataclass(frozen=True)
class LoopDamping:
    """The least damping of a grid with wide-area loops, under one condition of their link.

    Attributes
    ----------
    condition : str
        `chosen delay`, `shortest delay`, `longest delay` or `signal lost`.
    delay_s : float or None
        The delay, or the longest if the loops differ.
    stable : bool
        Whether no mode grows.
    rotor_mode, any_mode : Oscillation or None
        The least damped rotor mode, and the least damped oscillation of any kind from 0.1 Hz up.
    """

    condition: str
    delay_s: float | None
    stable: bool
    rotor_mode: Oscillation | None
    any_mode: Oscillation | None

    @classmethod
    def of(cls, condition: str, delay: float | None, spectrum: Spectrum | None) -> Self:
        """Summarise a spectrum."""
        if spectrum is None:
            return cls(condition, delay, False, None, None)
        mode = min(spectrum.modes, key=lambda mode: mode.damping_ratio, default=None)
        rotor = Oscillation(mode.frequency_hz, mode.damping_ratio) if mode else None
        return cls(condition, delay, not spectrum.growth, rotor, spectrum.weakest)
