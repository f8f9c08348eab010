"""Ties an experiment's controls and measures to the parameters and variables of an ANDES system."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from wam.core.errors import CaseError
from wam.core.progress import Progress
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.andes_adapter.system import System, build_system, initialise
from wam.grid.power_flow import solve_power_flow
from wam.grid.records import Records
from wam.grid.simulation.engines.interface import Control, Device, Measure

_LOAD_SIZES = {"ZIP": ("pp0", "pi0", "pz0", "qp0", "qi0", "qz0"), "FLoad": ("pv0", "qv0")}
"""ANDES's models that replace a PQ load, and the parameters that scale their power. In the library, `ue` does."""
_LINE_ADMITTANCES = ("gh", "bh", "gk", "bk", "ghk", "bhk")
_OF_MACHINES = ("speed", "angle", "field", "power", "mechanical", "reactive")
_OF_LINES = ("line", "line_fault", "p_from", "q_from", "p_to", "q_to")
_SCALING = ("load", "line", "unit")
_OF_ADDED_POWER = ("p_added", "q_added", "p_forced", "q_forced")
FORCED_KINDS = ("pm", *_OF_ADDED_POWER)
"""The kinds of control and measure that only forced oscillations need."""
STANDING_MEASURES = (*_OF_MACHINES, "voltage", "phase", "p_from", "q_from", "p_to", "q_to")
"""The kinds of measure that can be wired at every site, since they need no meter added to the case."""


class ArrayElement(NamedTuple):
    """One device's element of one of a model's arrays."""

    model: str
    name: str
    position: int


class Readout(NamedTuple):
    """How to read a measure: scale × a variable + offset. With `of_equation`, the device's term in that equation."""

    place: ArrayElement
    scale: float = 1.0
    offset: float = 0.0
    of_equation: bool = False


class Link(NamedTuple):
    """Joins a control, by its number, to one parameter, which is an `ArrayElement` or a slot of a program."""

    control: int
    place: Any
    gain: float
    scales: bool
    """Whether it multiplies the parameter by 1 + gain × control. Otherwise it adds gain × control."""
    angular_frequency: float
    start: float
    """With a frequency above zero, the gain is multiplied by a sine that starts at this time."""


class Wiring:
    """An initialised ANDES system with its controls and measures located. Use it inside `quiet_andes`.

    The kinds of control and measure in `everywhere` are also wired at every other site that takes them.
    """

    def __init__(
        self,
        records: Records,
        source: str,
        controls: Sequence[Control],
        measures: Sequence[Measure],
        progress: Progress,
        everywhere: Collection[str] = (),
    ) -> None:
        self._source, self.controls = source, controls
        faulted = [control.device for control in controls if control.kind == "fault"]
        faulted += [bus["idx"] for bus in records["Bus"] if "fault" in everywhere and "idx" in bus]
        self._converters = _forced_converters(records, controls, everywhere)
        records = _with_instruments(records, faulted, self._converters, measures)
        self.system: System = build_system(records, source, progress)
        solve_power_flow(self.system, source)
        initialise(self.system, source)
        # A fault is always switched in, and its control gives it an admittance.
        faults = self.system.Fault
        ours = faults.idx2uid([_instrument(bus) for bus in faulted])
        faults.uf.v[ours], faults.gf.v[ours], faults.bf.v[ours] = 1, 0, 0
        # A converter's added power is a shunt too, so it suits every model and fades with the voltage in a fault.
        ours = faults.idx2uid([_beside(generator) for generator in self._converters])
        faults.uf.v[ours] = [
            -1 / v**2 if v else 0 for v in faults.v.v[ours]
        ]  # Exact at the starting voltage.
        faults.gf.v[ours] = faults.bf.v[ours] = 0

        self.places = {(c.kind, c.device): self._controlled(c.kind, c.device) for c in controls}
        """The parameters that a control changes, by its kind and device."""
        self.readouts = {measure: self._readout(measure) for measure in measures}
        for kind in everywhere:
            self._wire_everywhere(kind)
        sites = [(self.places[c.kind, c.device], self.base(c.kind, c.device)) for c in controls]
        self._links = link_controls(controls, sites, self._value)
        self._at_rest = {link.place: self._value(link.place) for link in self._links}
        self.has_sines = any(link.angular_frequency for link in self._links)

    def array(self, place: ArrayElement) -> Any:
        return getattr(self.system.models[place.model], place.name)

    def base(self, kind: str, device: Device) -> float:
        """The value of a control that changes its parameters by 1."""
        if kind == "pm":
            return self._readout(Measure("mechanical", device)).scale
        mva = float(self.system.config.mva)
        return {"p_added": mva, "q_added": -mva}.get(kind, 1.0)

    def parameters(self, controls: Sequence[float], time: float) -> dict[ArrayElement, float]:
        """The value at this time of each parameter that the experiment's controls reach."""
        values = dict(self._at_rest)
        for number, place, gain, scales, angular_frequency, start in self._links:
            change = gain * controls[number]
            if angular_frequency:
                change *= math.sin(angular_frequency * (time - start))
            values[place] = values[place] * (1 + change) if scales else values[place] + change
        return values

    def _value(self, place: ArrayElement) -> float:
        return float(self.array(place).v[place.position])

    def _wire_everywhere(self, kind: Any) -> None:
        if kind == "unit":
            devices = list(self.system.StaticGen.uid)
        elif kind in _OF_ADDED_POWER:
            devices = list(self._converters)
        else:
            owners = {"vref": "Exciter", "load": "StaticLoad"} | dict.fromkeys(
                ("pm", *_OF_MACHINES), "SynGen"
            )
            group = self.system.groups[owners.get(kind, "ACLine" if kind in _OF_LINES else "ACNode")]
            devices = [
                idx
                for model in group.models.values()
                for idx, status in zip(model.idx.v, model.ue.v, strict=False)
                if status or kind not in _OF_MACHINES
            ]
        for device in devices:
            with suppress(CaseError, KeyError):  # An experiment that asks for this site gets the error.
                if kind in (*STANDING_MEASURES, "p_forced", "q_forced"):
                    measure = Measure(kind, device)
                    self.readouts[measure] = self._readout(measure)
                else:
                    self.places[kind, device] = self._controlled(kind, device)

    def _place(self, owner: str, name: str, device: Device) -> ArrayElement:
        groups = self.system.groups
        model = groups[owner].idx2model(device) if owner in groups else self.system.models[owner]
        if not hasattr(model, name):
            kind = model.class_name.removeprefix(PREFIX)
            raise CaseError(f"{self._source}: {kind} {device} has no '{name}' to set or record.")
        return ArrayElement(model.class_name, name, model.idx2uid(device))

    def _controlled(self, kind: str, device: Device) -> list[ArrayElement]:
        """The parameters that a control changes, in the order of its `_gains`."""
        match kind:
            case "vref":
                return [self._place("Exciter", "vref0", device)]
            case "pm":
                model = self.system.SynGen.idx2model(device)
                held = model.input_constants.get("pm", "pm") if model.class_name.startswith(PREFIX) else "tm0"
                return [self._place("SynGen", held, device)]
            case "p_added" | "q_added":
                return [self._place("Fault", "gf" if kind == "p_added" else "bf", _beside(device))]
            case "fault":
                return [self._place("Fault", name, _instrument(device)) for name in ("gf", "bf")]
            case "line_fault":
                return [self._place("Line", name, device) for name in _LINE_ADMITTANCES]
            case "load":
                return [self._place("PQ", "ue", device)] + [
                    self._place(model.class_name, name, idx)
                    for model, idx in self._standing_for["StaticLoad", device]
                    for name in _LOAD_SIZES.get(model.class_name, ("ue",))
                ]
            case "line":
                return [self._place("Line", name, device) for name in ("u", "ue")] + self._status_copies[
                    device
                ]
            case _:
                static = self.system.StaticGen.idx2model(device)
                return self._switched_off([(static, device), *self._standing_for["StaticGen", device]])

    @cached_property
    def _status_copies(self) -> dict[Device, list[ArrayElement]]:
        """The copies of each line's status, which the plant controls that measure its flow keep."""
        found = defaultdict(list)
        for model in self.system.RenPlant.models.values():
            for position, line in enumerate(model.line.v if hasattr(model, "line_ue_0") else ()):
                found[line].append(ArrayElement(model.class_name, "line_ue_0", position))
        return found

    @cached_property
    def _standing_for(self) -> dict[tuple[str, Device], list[tuple[Any, Device]]]:
        """The dynamic devices that take the place of each power-flow device, by its group and idx."""
        found = defaultdict(list)
        for model in self.system.exist.tds.values():
            for link in model.idx_params.values():
                if link.replaces:
                    for idx, replaced in zip(model.idx.v, link.v, strict=True):
                        found[link.model, replaced].append((model, idx))
        return found

    @cached_property
    def _flags(self) -> list[tuple[str, str, Any]]:
        """Each model's status flags, after the model's name and their own."""
        return [
            (model.class_name, name, getattr(model, name).v)
            for model in self.system.exist.pflow_tds.values()
            for name in ("u", "ue")
            if model.n and hasattr(model, name)
        ]

    def _switched_off(self, devices: list[tuple[Any, Device]]) -> list[ArrayElement]:
        """Find the status flags that ANDES clears to trip these devices and their controllers. None is changed."""
        for model, idx in devices:
            if model.ue.v[model.idx2uid(idx)] and "ue" not in model.calls.g_args:
                raise CaseError(
                    f"{self._source}: the {model.class_name.removeprefix(PREFIX)} model cannot be tripped ({idx})."
                )
        before = [values.copy() for _, _, values in self._flags]
        for model, idx in devices:
            model.set_status(idx, 0)
        places = []
        for (owner, name, values), old in zip(self._flags, before, strict=True):
            for position in (values != old).nonzero()[0].tolist():
                places.append(ArrayElement(owner, name, position))
                values[position] = old[position]
        return places

    def _readout(self, measure: Measure) -> Readout:
        device, mva = measure.device, float(self.system.config.mva)
        match measure.kind:
            case "speed":
                return Readout(self._place("SynGen", "omega", device), offset=-1.0)
            case "angle" | "field":
                return Readout(self._place("SynGen", "delta" if measure.kind == "angle" else "vf", device))
            case "power" | "reactive":
                return Readout(self._place("SynGen", "Pe" if measure.kind == "power" else "Qe", device), mva)
            case "mechanical":
                model = self.system.SynGen.idx2model(device)
                if not model.class_name.startswith(PREFIX):
                    return Readout(self._place("SynGen", "tm", device), mva)
                return Readout(self._place("SynGen", "pm", device), float(model.get("Sn", device)))
            case "p_converter" | "q_converter":
                model, idx = self._standing_for["StaticGen", device][measure.number]
                balance = "a" if measure.kind == "p_converter" else "v"
                balance = f"bus_{balance}" if model.class_name.startswith(PREFIX) else balance
                return Readout(self._place(model.class_name, balance, idx), -mva, of_equation=True)
            case "p_forced" | "q_forced":
                balance = "a" if measure.kind == "p_forced" else "v"
                return Readout(self._place("Fault", balance, _beside(device)), -mva, of_equation=True)
            case "voltage" | "phase":
                return Readout(self._place("Bus", "v" if measure.kind == "voltage" else "a", device))
            case "frequency":
                return Readout(self._place("BusFreq", "WO_y", _instrument(device)))
            case end:
                balance = {"p_from": "a1", "q_from": "v1", "p_to": "a2", "q_to": "v2"}[end]
                return Readout(self._place("Line", balance, device), mva, of_equation=True)


def link_controls(
    controls: Sequence[Control], sites: Sequence[tuple[list[Any], float]], at_rest: Callable[[Any], float]
) -> list[Link]:
    """The links of controls, in the order in which they act. Each site is a control's parameters and its base."""
    links = []
    for number, (control, (places, base)) in enumerate(zip(controls, sites, strict=True)):
        values, scales = list(map(at_rest, places)), control.kind in _SCALING
        gains = _gains(control, values)
        if control.forcing and scales:  # Two factors would multiply, and a forcing must add.
            gains, scales = [gain * value for gain, value in zip(gains, values, strict=True)], False
        _, hertz, start = control.forcing or (0, 0.0, 0.0)
        links += [
            Link(number, place, gain / base, scales, math.tau * hertz, start)
            for place, gain in zip(places, gains, strict=True)
        ]
    return sorted(links, key=lambda link: not link.scales)


def _gains(control: Control, at_rest: Sequence[float]) -> list[float]:
    """The gain from a control to each parameter that it changes, whose values at rest are given."""
    if control.kind == "fault":
        admittances = [1 / control.impedance]
    elif control.kind == "line_fault":
        # The line's two parts and the fault form a star, whose equivalent delta is a π model again. So the
        # network needs no new bus, the line's flows include the fault's, and opening the line clears it.
        near, far, series = control.fraction, 1 - control.fraction, 1 / complex(*at_rest[-2:])
        through = 1 / (control.impedance + near * far * series)
        admittances = [far * through, near * through, -near * far * through]
    else:
        return [-1.0 if control.kind in ("line", "unit") else 1.0] * len(at_rest)
    return [part for admittance in admittances for part in (admittance.real, admittance.imag)]


def _instrument(bus: Device) -> str:
    return f"wam at {bus}"


def _beside(generator: Device) -> str:
    return f"wam beside {generator}"


def _forced_converters(
    records: Records, controls: Sequence[Control], everywhere: Collection[str]
) -> dict[Device, Device]:
    """The bus of each generator that may have power added to it."""
    wanted = {control.device for control in controls if control.kind in _OF_ADDED_POWER}
    anywhere = any(kind in _OF_ADDED_POWER for kind in everywhere)
    # Of the models that replace a generator, only machines have an inertia.
    return {
        row["gen"]: row["bus"]
        for rows in (records.values() if wanted or anywhere else ())
        for row in rows
        if "gen" in row and "bus" in row and (row["gen"] in wanted or (anywhere and "M" not in row))
    }


def _with_instruments(
    records: Records, faulted: Sequence[Device], converters: dict[Device, Device], measures: Sequence[Measure]
) -> Records:
    """Add a switched-off fault at each faulted bus and forced converter, and a meter for each frequency."""
    shunts = {_instrument(bus): bus for bus in faulted} | {_beside(g): bus for g, bus in converters.items()}
    metered = dict.fromkeys(measure.device for measure in measures if measure.kind == "frequency")
    added = {
        "Fault": [{"idx": idx, "bus": bus, "tf": -1.0} for idx, bus in shunts.items()],
        "BusFreq": [{"idx": _instrument(bus), "bus": bus} for bus in metered],
    }
    return records | {model: [*records.get(model, ()), *rows] for model, rows in added.items() if rows}
