"""Connects an experiment's controls and measures to a compiled program, which has a place for many more."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from wam.core.arrays import Bools, Floats, Ints
from wam.grid.simulation.engines.compiled.program import CompiledProgram
from wam.grid.simulation.engines.compiled.tracing import Trace
from wam.grid.simulation.engines.interface import Control, Device, Measure
from wam.grid.simulation.engines.wiring import Wiring, link_controls

Directory = dict[str, str]
"""For each kind of control or measure, the JSON of a list of devices and a list of their places in a program.

A control's place is a list of slots among the inputs, and its base. A measure's is its number, scale and offset.
"""


class Terminals(NamedTuple):
    """An experiment's connections. The first five arrays have an item for each link from a control to an input."""

    controls: Ints
    slots: Ints
    at_rest: Floats
    gains: Floats
    scaling: Bools
    jolts: Floats
    """For each control, how hard a unit change of it hits the algebraic equations. It is zero if not at all."""
    readings: Ints
    """For each measure, its position in the program's scratch array."""
    scales: Floats
    offsets: Floats
    sines: Floats
    """A row for each link whose gain follows a sine: its number, peak gain, angular frequency and starting time."""


def make_directory(wiring: Wiring, traced: Trace) -> Directory:
    entries: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
    for (kind, device), places in wiring.places.items():
        slots = [traced.slots[place] for place in places if place in traced.slots]
        entries[kind][device] = [slots, wiring.base(kind, device)]
    for (measure, readout), reading in zip(wiring.readouts.items(), traced.readings, strict=True):
        entries[_heading(measure)][measure.device] = [reading, readout.scale, readout.offset]
    return {kind: json.dumps([list(found), list(found.values())]) for kind, found in entries.items()}


def connect(
    program: CompiledProgram, directory: Directory, controls: Sequence[Control], measures: Sequence[Measure]
) -> Terminals | None:
    """The terminals of these controls and measures, or None if the program has no place for one of them."""
    wanted: list[tuple[str, Device]] = [(control.kind, control.device) for control in controls]
    wanted += [(_heading(measure), measure.device) for measure in measures]
    kinds = {kind for kind, _ in wanted}
    known = {kind: _places(directory.get(kind, "[]")) for kind in kinds}
    places: list[Any] = [known[kind].get(device) for kind, device in wanted]
    if None in places:
        return None
    links = np.reshape(link_controls(controls, places[: len(controls)], program.given.item), (-1, 6))
    numbers, slots, link_gains, scaling, frequencies, starts = links.T.astype(float, order="C")
    readings, scales, offsets = np.reshape(places[len(controls) :], (-1, 3)).T.astype(float, order="C")
    numbers, slots, jolts = numbers.astype(np.int64), slots.astype(np.int64), np.zeros(len(controls))
    np.maximum.at(jolts, numbers, abs(link_gains) * program.moves_algebraic[slots])
    readings = program.measures[readings.astype(np.int64)]
    sines = np.column_stack([np.arange(len(links)), link_gains, frequencies, starts])[frequencies > 0]
    link_gains[frequencies > 0] = 0.0  # Every sine is zero when it starts.
    return Terminals(
        numbers, slots, program.given[slots], link_gains, scaling > 0, jolts, readings, scales, offsets, sines
    )


@lru_cache(maxsize=8)
def _places(entry: str) -> dict[Device, Any]:
    return dict(zip(*json.loads(entry), strict=True))


def _heading(measure: Measure) -> str:
    return f"{measure.kind} {measure.number}"
