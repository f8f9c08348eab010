"""A step in the load at a bus."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wam.core.errors import listing
from wam.grid.inventory import Load
from wam.grid.simulation.device_names import Blame, Devices
from wam.grid.simulation.engines import Control
from wam.grid.simulation.events.event import AT_TIME, NUMBER, Event, Switching, exact

if TYPE_CHECKING:
    from wam.grid.simulation.experiment import Experiment

_STAGE = 0.25
"""A large step is applied in stages of about this share of the load, so that Newton's method converges."""


@dataclass(frozen=True)
class LoadStep(Event):
    """Changes the load at a bus, at a constant power factor. Its text is `7@10+50MW` or `9@10-2%`.

    Attributes
    ----------
    bus : str or int
        A bus that has a load.
    time : float
        When the load changes, in seconds.
    change : float
        The rise in load. It is negative for a fall.
    unit : str
        `"MW"`, or `"%"` of the load at the start of the run.
    """

    bus: str | int
    time: float
    change: float
    unit: str = "MW"

    setting = "load_steps"
    pattern = rf"(?P<bus>.+?){AT_TIME}\s*(?P<change>[-+]\s*{NUMBER})\s*(?P<unit>MW|%)"
    form = "BUS@TIME and a change in MW or %, as in 7@10+50MW or 9@10-2%"
    remedy = "make the load step smaller"

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", str(self.unit).upper())
        super().__post_init__()
        if self.unit not in ("MW", "%"):
            raise self.error("the unit must be MW or %.")

    def __str__(self) -> str:
        return f"{self.bus}@{exact(self.time)}{exact(self.change, '+')}{self.unit}"

    @classmethod
    def switchings(cls, experiment: "Experiment", devices: Devices) -> Iterator[Switching]:
        """Add up the steps at each bus. Together they cannot take off more than the whole load."""
        changes: dict[Any, float] = {}
        for step in cls.in_order(experiment):
            loads, whole = loads_at(step.bus, step.unit, devices, step.error)
            bus, mw = loads[0].bus, sum(load.mw for load in loads)
            before = changes.get(bus, 0.0)
            changes[bus] = after = before + step.change / whole
            if not -1 - 1e-9 <= after < math.inf:
                raise step.error(f"bus {bus} has only {mw:.6g} MW of load. Make the step smaller.")
            count = max(1, math.ceil(min(abs(after - before), 2) / _STAGE))
            for left in range(count - 1, -1, -1):
                stage = after - (after - before) * left / count
                yield from (
                    Switching(step.position(experiment), Control("load", d.idx), stage) for d in loads
                )


def loads_at(name: str | int, unit: str, devices: Devices, blame: Blame) -> tuple[list[Load], float]:
    """The loads at a bus, and their whole size in `unit`, which is MW or %."""
    bus = devices.bus(name, blame)
    if not (loads := [load for load in devices.case.loads if load.bus == bus]):
        loaded = listing(dict.fromkeys(load.bus for load in devices.case.loads)) or "none"
        raise blame(f"bus {bus} has no load. The buses with one: {loaded}.")
    if not (whole := 100 if unit == "%" else sum(load.mw for load in loads)):
        raise blame(f"the load at bus {bus} draws no MW. Give the change in %.")
    return loads, whole
