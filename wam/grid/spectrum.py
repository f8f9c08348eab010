"""The modes of an operating point, and whether any of them grows."""

from dataclasses import dataclass

_NOTABLE_SWING = 0.25
_NOTABLE_OPPOSITION = 0.05


@dataclass(frozen=True)
class Mode:
    """One way in which the rotors swing."""

    frequency_hz: float
    damping_ratio: float
    shape: dict[str, complex]
    """Each machine's speed, relative to the one that swings most."""

    def describe(self) -> str:
        """Who swings against whom, such as `G1, G2 against G3, G4`."""
        largest = sorted(self.shape, key=lambda machine: -abs(self.shape[machine]))
        swinging = [machine for machine in largest if abs(self.shape[machine]) > _NOTABLE_SWING]
        if all(self.shape[machine].real > 0 for machine in swinging):
            swinging += [machine for machine in largest if self.shape[machine].real < -_NOTABLE_OPPOSITION]
        sides = [[m for m in swinging if (self.shape[m].real > 0) == along][:3] for along in (True, False)]
        return " against ".join(sorted(", ".join(sorted(side)) for side in sides if side))


@dataclass(frozen=True)
class Growth:
    """The mode that grows fastest."""

    rate: float
    """In 1/s."""
    frequency_hz: float
    state: str
    """The one that takes most part in it."""

    def describe(self) -> str:
        what = f"an oscillation at {self.frequency_hz:.3f} Hz" if self.frequency_hz else "a drift"
        return f"{what} grows at {self.rate:.3g}/s, most of all in '{self.state}'"


@dataclass(frozen=True)
class Spectrum:
    modes: tuple[Mode, ...]
    """The electromechanical modes, slowest first."""
    growth: Growth | None
    complete: bool
    """False for a case so large that only part of the spectrum was searched."""
