"""The limits that a stable contingency must keep, and the order that puts the worst first."""

import math
from dataclasses import dataclass
from typing import SupportsFloat, get_args

from wam.core.errors import SettingError, check_type
from wam.grid.screening.outcome import Outcome, Status

LEAST_FREQUENCY = 0.99
"""As a share of the rated frequency. Under-frequency load shedding begins at about this in 60 Hz grids."""


@dataclass(frozen=True)
class Criteria:
    """The least damping ratio, the longest voltage recovery in seconds, and the lowest frequency in Hz."""

    min_damping: float
    max_recovery: float
    min_frequency: float

    def __post_init__(self) -> None:
        check_type(SupportsFloat, **vars(self))
        for name, value in vars(self).items():
            object.__setattr__(self, name, float(value))
        if not 0 <= self.min_damping < 1:
            raise SettingError(
                "min_damping", f"must be from 0 to below 1 (0.05 is 5%), not {self.min_damping:g}."
            )
        for name in ("max_recovery", "min_frequency"):
            if not 0 <= getattr(self, name) < math.inf:
                raise SettingError(name, f"must be 0 or more, not {getattr(self, name):g}.")

    def violations(self, outcome: Outcome) -> list[str]:
        """Which of `damping`, `voltage` and `frequency` a stable run fails."""
        damping, recovery, nadir = _figures(outcome)
        failed = {
            "damping": damping < self.min_damping,
            "voltage": recovery > self.max_recovery,
            "frequency": nadir < self.min_frequency,
        }
        return [name for name, fails in failed.items() if fails and outcome.stable]

    def rank(self, outcome: Outcome) -> tuple[float, ...]:
        """A key that sorts by status, then by the figures that break a limit, and then by all of them.

        The figures count in the order damping, voltage recovery, frequency nadir.
        """
        status = get_args(Status).index(outcome.status)
        if outcome.stable is False:
            return (
                status,
                0,
                outcome.critical_clearing_s or 0.0,
                outcome.unstable_at_s or math.inf,
                *_figures(outcome),
            )
        damping, recovery, nadir = _figures(outcome)
        figures = {"damping": damping, "voltage": -recovery, "frequency": nadir}
        broken = self.violations(outcome)
        return (
            status,
            1,
            *(v if name in broken else math.inf for name, v in figures.items()),
            *figures.values(),
        )


def _figures(outcome: Outcome) -> list[float]:
    figures = (outcome.damping_ratio, outcome.voltage_recovery_s, outcome.frequency_nadir_hz)
    return [math.inf if figure is None else figure for figure in figures]
