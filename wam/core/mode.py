"""A mode of oscillation, whether it comes from a case, a recording or a model."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

_NOTABLE_SWING = 0.25
_NOTABLE_OPPOSITION = 0.05
SAME_FREQUENCY = 0.1
"""Two readings may be of one mode if their frequencies differ by less than this fraction."""

_Mode = TypeVar("_Mode", bound="Mode")


@dataclass(frozen=True)
class Mode:
    """An electromechanical mode of oscillation.

    Attributes
    ----------
    frequency_hz : float
        The frequency of the oscillation.
    damping_ratio : float
        The damping, as a fraction of critical damping.
    shape : dict
        The complex amplitude of each machine's speed, or of each channel, relative to the largest.
    """

    frequency_hz: float
    damping_ratio: float
    shape: dict[str, complex]

    def describe(self) -> str:
        """Say which machines swing against which, such as `G1, G2 against G3, G4`."""
        largest = sorted(self.shape, key=lambda machine: -abs(self.shape[machine]))
        swinging = [machine for machine in largest if abs(self.shape[machine]) > _NOTABLE_SWING]
        if all(self.shape[machine].real > 0 for machine in swinging):
            swinging += [machine for machine in largest if self.shape[machine].real < -_NOTABLE_OPPOSITION]
        sides = [[m for m in swinging if (self.shape[m].real > 0) == along][:3] for along in (True, False)]
        return " against ".join(sorted(", ".join(sorted(side)) for side in sides if side))

    def closest(self, modes: Iterable[_Mode]) -> _Mode | None:
        """Find this mode among others, by its frequency and, where they share channels, by its shape.

        Parameters
        ----------
        modes
            The modes to search, such as those of another operating point.

        Returns
        -------
        Mode or None
            The best match, or None if no frequency is within 10%.
        """

        def distance(other: Mode) -> float:
            pairs = [(swing, other.shape[name]) for name, swing in self.shape.items() if name in other.shape]
            sizes = sum(abs(a) ** 2 for a, _ in pairs) * sum(abs(b) ** 2 for _, b in pairs)
            likeness = abs(sum(a * b.conjugate() for a, b in pairs)) ** 2 / sizes if sizes else 0
            return abs(other.frequency_hz / self.frequency_hz - 1) / SAME_FREQUENCY - likeness

        near = (m for m in modes if abs(m.frequency_hz / self.frequency_hz - 1) < SAME_FREQUENCY)
        return min(near, key=distance, default=None)


@dataclass(frozen=True, repr=False)
class CaseMode(Mode):
    """A mode of a grid case, with what causes it. Each dict is in order of size, the largest first.

    Attributes
    ----------
    participation : dict
        The size of the participation factor of each machine's speed, relative to the largest.
    state_participation : dict
        The complex participation factors of the 20 states that take most part. Those of all states add up to 1.
    observability : dict
        The complex amplitude of the bus frequencies (Hz), bus angles (deg) and flows (MW) that swing most,
        for 1 pu of `shape`. There are ten of each, and also the bus that swings most against the first.
    residues : dict
        For each machine with an exciter, the residue from its Vref to its own speed, in 1/s. A stabiliser of
        small gain K(s) there moves the eigenvalue λ by K(λ) times this.

    Examples
    --------
    >>> import wam
    >>> mode = wam.load_case("kundur").modes[0]
    >>> next(iter(mode.participation)), mode.best_signals()[0]
    ('G3', 'f_3')
    """

    participation: dict[str, float]
    state_participation: dict[str, complex]
    observability: dict[str, complex]
    residues: dict[str, complex]

    def __repr__(self) -> str:
        return f"<CaseMode {self.frequency_hz:.3f} Hz, {self.damping_ratio:z.1%} damping: {self.describe()}>"

    def phase_lead(self, unit: str) -> float:
        """The degrees of lead, from −180 to 180, with which speed fed to a unit's Vref only adds damping."""
        return math.degrees(cmath.phase(-self.residues[unit].conjugate()))

    def best_signals(self) -> tuple[str, str | None, str]:
        """The bus frequency that swings most, the one that swings most against it if any does, and the best flow."""
        buses = {name: swing for name, swing in self.observability.items() if name.startswith("f_")}
        first = next(iter(buses))
        along = {name: (swing * buses[first].conjugate()).real for name, swing in buses.items()}
        against = min(along, key=along.__getitem__)
        flow = next(name for name in self.observability if name.startswith("p_"))
        return first, against if along[against] < 0 else None, flow

    def to_dict(self) -> dict[str, Any]:
        """The mode as plain values, with each complex number as its magnitude and its angle in degrees."""

        def polar(numbers: dict[str, complex]) -> dict[str, dict[str, float]]:
            return {
                n: {"magnitude": abs(z), "angle_deg": math.degrees(cmath.phase(z))}
                for n, z in numbers.items()
            }

        leads = {
            unit: row | {"phase_lead_deg": self.phase_lead(unit)}
            for unit, row in polar(self.residues).items()
        }
        tables = {
            name: polar(getattr(self, name)) for name in ("shape", "state_participation", "observability")
        }
        return vars(self) | tables | {"participation": dict(self.participation), "residues": leads}
