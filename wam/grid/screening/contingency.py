"""A contingency as a user names it, and the devices and fault buses that this means in a case."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from wam.grid.inventory import Branch, Unit, label, line_name
from wam.grid.records import Idx
from wam.grid.screening.settings import bad_clearing
from wam.grid.simulation.device_names import Blame, Devices

_FAULT_ALONE = re.compile(r"(?:fault\s+)?(?:at\s+bus|at|bus)\s+([^-+]+)", re.I)


@dataclass(frozen=True)
class Contingency:
    """A three-phase fault that is cleared by tripping a line, a transformer or a unit, or that clears by itself.

    Attributes
    ----------
    name : str
        What trips, as `7-8:1` or `G2`. Devices that trip together are joined by `+`.
        `bus 7` is a fault at that bus, with nothing tripped.
    fault_bus : str or None
        Where the fault is. By default, at the first device: a unit's terminals, or a branch's worse end.
    clearing : float or None
        The seconds for which the fault lasts, if they differ from the screening's.
    """

    name: str
    fault_bus: Idx | None = None
    clearing: float | None = None

    @classmethod
    def parse(cls, text: "Contingency | str") -> "Contingency":
        """Read `7-8:1`, `G2`, `7-8:1+7-8:2`, `bus 7` or, with the fault's bus, `7-8:1 at 8`."""
        if isinstance(text, Contingency):
            return text
        if _FAULT_ALONE.fullmatch(text := str(text).strip()):
            return cls(text)
        name, *bus = re.split(r"\s+at\s+(?:bus\s+)?", text, maxsplit=1, flags=re.I)
        return cls(name, *bus[:1])  # type: ignore[arg-type]


class Tripped(NamedTuple):
    """A contingency's devices in one case."""

    name: str
    """The case's own spelling."""
    lines: tuple[Branch, ...]
    units: tuple[Unit, ...]
    buses: tuple[Idx, ...]
    """Where the fault may be."""

    @property
    def device_count(self) -> int:
        return len(self.lines) + len(self.units)


def single_outages(devices: Devices) -> list[Contingency]:
    """The loss of each line, transformer and unit in service. An infinite bus is no unit that could trip."""
    units = [unit.name for unit in devices.case.units if not unit.infinite]
    return [Contingency(name) for name in (*map(line_name, devices.lines), *units)]


def two_buses(second: Idx | None) -> str:
    """Why a contingency whose name holds its fault's bus cannot take this one too."""
    return f"the fault cannot also be at bus {label(second)}. Leave one bus out."


def find_tripped(contingency: Contingency, devices: Devices, blame: Blame) -> Tripped:
    """Look a contingency up in a case. `blame` makes the error for one that does not fit."""
    if contingency.clearing is not None and (cause := bad_clearing(contingency.clearing)):
        raise blame(f"the clearing time {cause}")
    whole = contingency.name.strip()
    is_unit = any(unit.name == whole for unit in devices.case.units)
    given = None if contingency.fault_bus is None else devices.bus(label(contingency.fault_bus), blame)
    if not is_unit and (alone := _FAULT_ALONE.fullmatch(whole)):
        bus = devices.bus(alone[1], blame)
        if given not in (None, bus):
            raise blame(two_buses(given))
        return Tripped(f"bus {label(bus)}", (), (), (bus,))
    found: dict[str, Branch | Unit] = {}
    for name in [whole] if is_unit else map(str.strip, whole.split("+")):
        if not name or "@" in name:
            raise blame(
                "name a line, a unit or a bus, with no time, as in 7-8:1, G2, '7-8:1 at 8' or 'bus 7'."
            )
        device = devices.line(name, blame)[0] if devices.names_a_line(name) else devices.unit(name, blame)
        if device in found.values():
            raise blame(f"{name} is tripped twice. Leave one out.")
        found[line_name(device) if isinstance(device, Branch) else device.name] = device
    first = next(iter(found.values()))
    buses = (first.from_bus, first.to_bus) if isinstance(first, Branch) else (first.bus,)
    lines = tuple(device for device in found.values() if isinstance(device, Branch))
    units = tuple(device for device in found.values() if isinstance(device, Unit))
    return Tripped("+".join(found), lines, units, buses if given is None else (given,))
