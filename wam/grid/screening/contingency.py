"""A contingency as a user names it, and the devices and fault buses that this means in a case."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from wam.grid.inventory import Branch, Unit, label, line_name
from wam.grid.records import Idx
from wam.grid.screening.settings import bad_clearing
from wam.grid.simulation.device_names import Blame, Devices


@dataclass(frozen=True)
class Contingency:
    """A three-phase fault that is cleared by tripping a line, a transformer or a unit.

    Attributes
    ----------
    name : str
        What trips, as `7-8:1` or `G2`. Devices that trip together are joined by `+`.
    fault_bus : str or None
        Where the fault is. By default, at the first device: a unit's terminals, or a branch's worse end.
    clearing : float or None
        The seconds until the trip, if they differ from the screening's.
    """

    name: str
    fault_bus: Idx | None = None
    clearing: float | None = None

    @classmethod
    def parse(cls, text: "Contingency | str") -> "Contingency":
        """Read `7-8:1`, `G2`, `7-8:1+7-8:2` or, with the fault's bus, `7-8:1 at 8`."""
        if isinstance(text, Contingency):
            return text
        name, *bus = re.split(r"\s+at\s+(?:bus\s+)?", str(text).strip(), maxsplit=1, flags=re.I)
        return cls(name, *bus[:1])  # type: ignore[arg-type]


class Tripped(NamedTuple):
    """A contingency's devices in one case."""

    name: str
    """The case's own spelling."""
    lines: tuple[Branch, ...]
    units: tuple[Unit, ...]
    buses: tuple[Idx, ...]
    """Where the fault may be."""


def single_outages(devices: Devices) -> list[Contingency]:
    """The loss of each line, transformer and unit in service. An infinite bus is no unit that could trip."""
    units = [unit.name for unit in devices.case.units if not unit.infinite]
    return [Contingency(name) for name in (*map(line_name, devices.lines), *units)]


def find_tripped(contingency: Contingency, devices: Devices, blame: Blame) -> Tripped:
    """Look a contingency up in a case. `blame` makes the error for one that does not fit."""
    if contingency.clearing is not None and (cause := bad_clearing(contingency.clearing)):
        raise blame(f"the clearing time {cause}")
    whole = contingency.name.strip()
    is_unit = "+" in whole and any(unit.name == whole for unit in devices.case.units)
    found: dict[str, Branch | Unit] = {}
    for name in [whole] if is_unit else map(str.strip, whole.split("+")):
        if not name or "@" in name:
            raise blame("name a line or a unit, with no time, as in 7-8:1, G2 or '7-8:1 at 8'.")
        device = devices.line(name, blame)[0] if devices.names_a_line(name) else devices.unit(name, blame)
        if device in found.values():
            raise blame(f"{name} is tripped twice. Leave one out.")
        found[line_name(device) if isinstance(device, Branch) else device.name] = device
    first = next(iter(found.values()))
    buses = (first.from_bus, first.to_bus) if isinstance(first, Branch) else (first.bus,)
    if contingency.fault_bus is not None:
        buses = (devices.bus(label(contingency.fault_bus), blame),)
    lines = tuple(device for device in found.values() if isinstance(device, Branch))
    units = tuple(device for device in found.values() if isinstance(device, Unit))
    return Tripped("+".join(found), lines, units, buses)
