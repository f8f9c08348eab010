"""The trip of a line, a transformer or a generating unit, and the reclosing of a line."""

import math
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wam.core.errors import listing
from wam.grid.inventory import Branch, Unit, line_name
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.engines import Control
from wam.grid.simulation.events.event import AT_TIME, Event, Switching, exact

if TYPE_CHECKING:
    from wam.grid.simulation.experiment import Experiment


@dataclass(frozen=True)
class Trip(Event):
    """Switches a line, a transformer or a generating unit off. Its text is `7-8:1@10` or `G2@5`.

    Attributes
    ----------
    device : str
        A line or transformer as `FROM-TO[:CIRCUIT]`, or a unit's name.
    time : float
        When it trips, in seconds.
    """

    device: str
    time: float

    setting = "trips"
    pattern = rf"(?P<device>.+?){AT_TIME}"
    form = "FROM-TO[:CIRCUIT]@TIME or UNIT@TIME, as in 7-8:1@10 or G2@5"
    remedy = "trip less"

    def __str__(self) -> str:
        return f"{self.device}@{exact(self.time)}"

    def label(self, devices: Devices | None) -> dict[str, Any]:
        """What trips and when, as plain JSON values. With a case, each line or unit has just one name."""
        device, name = None, self.device
        if devices and devices.names_a_line(name):
            device, name = "line", line_name(devices.line(name, self.error)[0])
        elif devices:
            device, name = "unit", devices.unit(name, self.error).name
        return {"device": device, "name": name, "time": self.time}

    @classmethod
    def switchings(cls, experiment: "Experiment", devices: Devices) -> Iterator[Switching]:
        """Trip devices that are in service. The network must stay connected, and keep a machine running."""
        tripped: dict[str, set[Any]] = {"line": set(), "unit": set()}
        reclosings = deque(Reclosing.in_order(experiment))
        for trip in cls.in_order(experiment):
            while reclosings and reclosings[0].position(experiment) <= trip.position(experiment):
                tripped["line"].discard(reclosings.popleft().branch(devices).idx)
            if devices.names_a_line(trip.device):
                control = Control("line", devices.line(trip.device, trip.error)[0].idx)
            else:
                control = Control("unit", (unit := devices.unit(trip.device, trip.error)).static)
            if control.device in tripped[control.kind]:
                raise trip.error(f"{trip.device} is tripped twice. Leave one out.")
            tripped[control.kind].add(control.device)
            if control.kind == "unit":
                island = next(island for island in devices.islands() if unit.bus in island)
                sources = [u for u in devices.case.units if u.machine is not None or u.infinite]
                if not any(u.bus in island and u.static not in tripped["unit"] for u in sources):
                    raise trip.error("no machine would be left running. Trip fewer units.")
            elif cut_off := devices.cut_off(tripped["line"]):
                raise trip.error(
                    f"this splits the network, cutting off bus {listing(cut_off)}. "
                    "Leave this trip out. To lose what lies beyond the line, trip its units by name, and "
                    "step its loads by -100%."
                )
            yield Switching(trip.position(experiment), control, 1.0)


@dataclass(frozen=True)
class Reclosing(Event):
    """Switches a tripped line or transformer back in, at both ends. Its text is `7-8:1@10.5`.

    Attributes
    ----------
    line : str
        The line, as `FROM-TO[:CIRCUIT]`.
    time : float
        When it closes, in seconds.
    """

    line: str
    time: float

    setting = "reclosings"
    pattern = rf"(?P<line>.+?){AT_TIME}"
    form = "FROM-TO[:CIRCUIT]@TIME, as in 7-8:1@10.5"
    remedy = "reclose at another time"

    def __str__(self) -> str:
        return f"{self.line}@{exact(self.time)}"

    def branch(self, devices: Devices) -> Branch:
        if not devices.names_a_line(self.line):
            raise self.error("only a line or a transformer can be reclosed. Name it as in 7-8:1.")
        return devices.line(self.line, self.error)[0]

    @classmethod
    def switchings(cls, experiment: "Experiment", devices: Devices) -> Iterator[Switching]:
        """Close lines that a trip has left open."""
        closed: Counter[Branch] = Counter()
        for reclosing in cls.in_order(experiment):
            line, position = reclosing.branch(devices), reclosing.position(experiment)
            closed[line] += 1
            if closed[line] > sum(opening < position for opening in openings(line, experiment, devices)):
                raise reclosing.error(f"{reclosing.line} is not open then. Trip it earlier.")
            yield Switching(position, Control("line", line.idx), 0.0)


def trip_position(unit: Unit, experiment: "Experiment", devices: Devices) -> float:
    """The position in time at which a unit is tripped. It is infinite if it never is."""
    for trip in Trip.in_order(experiment):
        if not devices.names_a_line(trip.device) and devices.unit(trip.device, trip.error) == unit:
            return trip.position(experiment)
    return math.inf


def openings(line: Branch, experiment: "Experiment", devices: Devices) -> list[float]:
    """The positions in time at which a line is tripped, in order."""
    return [
        trip.position(experiment)
        for trip in Trip.in_order(experiment)
        if devices.names_a_line(trip.device) and devices.line(trip.device, trip.error)[0] == line
    ]


def closed_spans(line: Branch, experiment: "Experiment", devices: Devices) -> Iterator[tuple[float, float]]:
    """The positions in time between which a line is in service."""
    closings = [r.position(experiment) for r in Reclosing.in_order(experiment) if r.branch(devices) == line]
    return zip([0.0, *closings], [*openings(line, experiment, devices), math.inf], strict=False)
