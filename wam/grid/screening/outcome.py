"""What a screening finds for one contingency."""

from dataclasses import dataclass
from typing import Literal

from wam.grid.inventory import label
from wam.grid.records import Idx

Status = Literal["unstable", "no power flow", "failed", "stable", "splits"]


@dataclass(frozen=True)
class Outcome:
    """The verdict on one contingency. A figure that does not apply, or could not be found, is None.

    Attributes
    ----------
    name : str
        What trips, as `simulate` takes it in `trips`, or `bus 7` for a fault that clears by itself.
    kind : str
        `line`, `transformer`, `unit`, `multiple`, or `fault` if nothing trips.
    status : str
        `stable` or `unstable`; `no power flow` if it is not unstable within the run, but has no steady state;
        `splits` if it splits the network; or `failed` if the equations could not be solved.
    stable : bool or None
        Whether the run kept synchronism, with no voltage collapse and no growing swing. None if there is no verdict.
    reason : str
        Sentences that say why the status is not `stable`, or why an end of a branch was not faulted.
    fault_bus : int, str or None
        Where the fault was.
    clearing_s : float
        How long it lasted.
    unstable_at_s : float or None
        When synchronism was lost or the voltage had collapsed, from the start of the fault.
    swing_deg : float or None
        The furthest that two rotors swung apart, beyond their angles at rest.
    damping_ratio, mode_hz : float or None
        The least damped mode in the swings that follow.
    voltage_recovery_s : float or None
        The time from clearing until every bus stays above 90% of its voltage before the fault. In a stable run,
        None means that one was still below at the end.
    voltage_bus : int, str or None
        The last bus to recover.
    frequency_nadir_hz : float or None
        The lowest frequency of the machines' centre of inertia.
    critical_clearing_s : float or None
        The longest stable clearing time, if it was sought. It is 0 if the trip alone is unstable.
    critical_clearing_at_least : bool
        Whether that is only a lower bound: the search ended at 1 s, or at a run that could not be solved.
    """

    name: str
    kind: str
    status: Status
    stable: bool | None
    reason: str = ""
    fault_bus: Idx | None = None
    clearing_s: float = 0.0
    unstable_at_s: float | None = None
    swing_deg: float | None = None
    damping_ratio: float | None = None
    mode_hz: float | None = None
    voltage_recovery_s: float | None = None
    voltage_bus: Idx | None = None
    frequency_nadir_hz: float | None = None
    critical_clearing_s: float | None = None
    critical_clearing_at_least: bool = False

    @property
    def title(self) -> str:
        """The name with the fault's bus, as a list of contingencies spells it."""
        return self.name if self.kind == "fault" else f"{self.name} at {label(self.fault_bus)}"
