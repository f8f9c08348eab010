"""The quantities that a simulation can record, and each channel's name, unit and role."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import SettingError, listing, suggestion
from wam.grid.case import system_mva
from wam.grid.inventory import Unit, label, line_name, name_key
from wam.grid.records import setting
from wam.grid.simulation.device_names import Blame, Devices
from wam.grid.simulation.engines import Control, Measure
from wam.grid.simulation.experiment import Experiment
from wam.recording import Channel, Role

_OF_MACHINES = {
    "speed": ("dw", "pu"),
    "angle": ("delta", "deg"),
    "field": ("efd", "pu"),
    "power": ("pe", "MW"),
    "reactive": ("qe", "Mvar"),
    "mechanical": ("pm", "MW"),
}
_OF_CONVERTERS: dict[str, Any] = {"power": "p_converter", "reactive": "q_converter"}
_ADDED_POWER: dict[str, Any] = {
    "p_added": ("p_converter", "p_forced"),
    "q_added": ("q_converter", "q_forced"),
}
_OF_BUSES = {"voltage": ("v", "pu"), "phase": ("theta", "deg"), "frequency": ("f", "Hz")}
QUANTITIES = (*_OF_MACHINES, *_OF_BUSES, "flow", "current")
_CONTROLLER, CONTROLLER_PREFIX = "controller", "wadc_"
_RECORDABLE = (*QUANTITIES, _CONTROLLER)
_BY_PREFIX = {prefix: quantity for quantity, (prefix, _) in (_OF_MACHINES | _OF_BUSES).items()}
_BY_PREFIX |= {"p": "flow", "q": "flow", "i": "current", "phi": "current"}
_SPELLINGS = {f"{quantity}s": quantity for quantity in _RECORDABLE} | {"frequencies": "frequency"}
_DEGREES = math.degrees(1)


def _total(*parts: Floats) -> Floats:
    return sum(parts[1:], parts[0])


def _current(p: Floats, q: Floats, voltage: Floats) -> Floats:
    return np.asarray(np.hypot(p, q) / voltage)


def _current_angle(p: Floats, q: Floats, phase: Floats) -> Floats:
    return phase - np.arctan2(q + 0.0, p + 0.0)  # An open line's power may be −0, whose angle is π.


@dataclass(frozen=True)
class Meter:
    """A channel, as `offset + scale * formula(*measures)`."""

    channel: Channel
    measures: tuple[Measure, ...]
    formula: Callable[..., Floats] = _total
    scale: float = 1.0
    offset: float = 0.0
    bus: Any = None
    """For a flow, the bus at which it is measured."""

    @property
    def wraps(self) -> bool:
        """Whether the formula gives an angle that must be unwrapped."""
        return self.formula is _current_angle

    def convert(self, column: Floats) -> None:
        """Turn the formula's values over the whole record into the channel's, in place."""
        if self.wraps:
            column[:] = np.unwrap(column)  # Like a bus's angle, it makes no jump of a whole turn.
        if (self.scale, self.offset) != (1, 0):
            column *= self.scale
            column += self.offset


class MeterBank:
    """Works out the formulas of many meters from an engine's measures, all of one kind at once."""

    def __init__(self, meters: Sequence[Meter], measures: Sequence[Measure]) -> None:
        columns = {measure: column for column, measure in enumerate(measures)}
        alike = defaultdict(list)
        for number, meter in enumerate(meters):
            alike[meter.formula, len(meter.measures)].append([number, *map(columns.get, meter.measures)])
        self._kinds = [(formula, np.array(rows).T) for (formula, _), rows in alike.items()]

    def read(self, measured: Floats, out: Floats) -> None:
        for formula, (meters, *operands) in self._kinds:
            # Assigning to a slice is several times faster than to a list of columns.
            out[:, meters if len(self._kinds) > 1 else slice(None)] = formula(
                *(measured[:, c] for c in operands)
            )


def plan_meters(
    experiment: Experiment,
    devices: Devices,
    probed: bool,
    controls: Sequence[Control] = (),
    controlled: Sequence[Unit] = (),
) -> list[Meter]:
    """The channels to record. Each gets the role that its name would give it in a CSV file, so saving keeps it.

    `controlled` holds the units that a user's controller drives.
    """
    wanted = {m.channel.name: m for text in experiment.record for m in _meters(text, devices, controlled)}
    # A converter's output includes the power that is forced on it.
    added = {
        Measure(own, control.device): Measure(forced, control.device)
        for control in controls
        if control.kind in _ADDED_POWER
        for own, forced in [_ADDED_POWER[control.kind]]
    }
    for name, meter in wanted.items():
        if meter.measures[0] in added:
            wanted[name] = replace(meter, measures=(*meter.measures, added[meter.measures[0]]))
    if not wanted:
        raise SettingError(
            "record", f"this gives no channel of {devices.case.name}. Record 'voltage', for one."
        )
    carried: Role = "other" if probed or any(name.startswith("dw_") for name in wanted) else "output"
    return [
        replace(
            meter, channel=Channel(name, meter.channel.unit, "output" if name.startswith("dw_") else carried)
        )
        for name, meter in wanted.items()
    ]


def meter_named(channel: str, devices: Devices, blame: Blame) -> Meter:
    """The meter of one channel of the grid, such as `f_7` or `p_7-8:1`."""
    prefix, _, device = channel.strip().partition("_")
    if (quantity := _BY_PREFIX.get(prefix.lower())) is None or not device:
        kinds = listing(f"{known}_*" for known in _BY_PREFIX)
        raise blame(f"there is no channel '{channel}'. Choose from: {kinds}.")
    meters = _finder(quantity)(quantity, [device], devices, blame)
    return next(meter for meter in meters if meter.channel.name.startswith(f"{prefix.lower()}_"))


def _finder(quantity: str) -> Callable[[Any, list[str], Devices, Blame], Iterator[Meter]]:
    return _of_units if quantity in _OF_MACHINES else _of_buses if quantity in _OF_BUSES else _of_lines


def _meters(text: str, devices: Devices, controlled: Sequence[Unit]) -> Iterator[Meter]:
    """The channels in `speed,angle` or `voltage:7,9`."""
    blame = partial(SettingError, "record", f"'{text}': ")
    quantities, _, listed = text.partition(":")
    names = [name.strip() for name in listed.split(",") if name.strip()]
    for word in re.findall(r"[^,\s]+", quantities):
        quantity = _SPELLINGS.get(word.lower(), word.lower())
        if quantity not in _RECORDABLE:
            raise blame(f"there is no quantity '{word}'. {suggestion(word, _RECORDABLE)}")
        if quantity == _CONTROLLER:
            yield from _of_controllers(names, devices, controlled, blame)
        else:
            yield from _finder(quantity)(quantity, names, devices, blame)


def _of_controllers(
    names: list[str], devices: Devices, controlled: Sequence[Unit], blame: Blame
) -> Iterator[Meter]:
    """The change that the wide-area controllers make in each Vref that they drive."""
    driven = {name_key(loop.unit) for loop in devices.case.wide_area} | {name_key(u.name) for u in controlled}
    if not driven:
        raise blame(f"{devices.case.name} has no wide-area loop.")
    for unit in [devices.unit(name, blame) for name in names] or devices.case.units:
        if name_key(unit.name) in driven and unit.exciter is not None:
            yield Meter(
                Channel(f"{CONTROLLER_PREFIX}{unit.name}", "pu"), (Measure("wide_area", unit.exciter),)
            )
        elif names:
            raise blame(f"no wide-area controller drives {unit.name}.")


def _of_units(quantity: Any, names: list[str], devices: Devices, blame: Blame) -> Iterator[Meter]:
    prefix, symbol = _OF_MACHINES[quantity]
    sources = Counter(row["gen"] for rows in devices.case.records.values() for row in rows if "gen" in row)
    for unit in [devices.unit(name, blame) for name in names] or devices.case.units:
        channel = Channel(f"{prefix}_{unit.name}", symbol)
        if unit.machine is not None:
            if names or not unit.infinite:
                yield Meter(
                    channel, (Measure(quantity, unit.machine),), scale=_DEGREES if symbol == "deg" else 1
                )
        elif quantity in _OF_CONVERTERS and (count := sources[unit.static]):
            yield Meter(
                channel, tuple(Measure(_OF_CONVERTERS[quantity], unit.static, n) for n in range(count))
            )
        elif names:
            instead = "power, reactive or " if sources[unit.static] else ""
            raise blame(f"{unit.name} is not a synchronous machine. Record its {instead}bus.")


def _of_buses(quantity: Any, names: list[str], devices: Devices, blame: Blame) -> Iterator[Meter]:
    prefix, symbol = _OF_BUSES[quantity]
    hertz = float(setting(devices.case.records, "System", "freq") or 60)
    scale, offset = {"deg": (_DEGREES, 0.0), "Hz": (hertz, hertz)}.get(symbol, (1.0, 0.0))
    for bus in [devices.bus(name, blame) for name in names] or devices.case.buses:
        yield Meter(
            Channel(f"{prefix}_{label(bus)}", symbol), (Measure(quantity, bus),), _total, scale, offset
        )


def _of_lines(quantity: str, names: list[str], devices: Devices, blame: Blame) -> Iterator[Meter]:
    """The power or the current that enters each line at the bus that is named first."""
    mva = system_mva(devices.case)
    chosen = [devices.line(name, blame) for name in names]
    for line, reverse in chosen or [(line, False) for line in devices.lines]:
        name, bus = line_name(line, reverse), line.to_bus if reverse else line.from_bus
        p = Measure("p_to" if reverse else "p_from", line.idx)
        q = Measure("q_to" if reverse else "q_from", line.idx)
        if quantity == "flow":
            yield Meter(Channel(f"p_{name}", "MW"), (p,), bus=bus)
            yield Meter(Channel(f"q_{name}", "Mvar"), (q,), bus=bus)
        else:
            yield Meter(Channel(f"i_{name}", "pu"), (p, q, Measure("voltage", bus)), _current, 1 / mva)
            yield Meter(
                Channel(f"phi_{name}", "deg"), (p, q, Measure("phase", bus)), _current_angle, _DEGREES
            )
