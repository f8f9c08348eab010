"""The compiled engine. It runs the equations that ANDES generates, so no model is written a second time.

`tracing` records a case's equations and `reduction` eliminates the variables that it can. `assembly` and
`machine_code` compile the rest into a `program`, which `engine` integrates with the loops in `trapezoid`.

A program takes the parameters that events change as inputs, so one serves every site. `terminals` connects it to
the sites of an experiment, and `restarts` to those of one experiment after another.
"""

import json
from collections.abc import Callable, Collection, Sequence
from io import BytesIO

import numpy as np

from wam.grid.cache import cache_entry, read_entry, write_entry
from wam.grid.case import Case
from wam.grid.simulation.engines.compiled.machine_code import processor
from wam.grid.simulation.engines.compiled.program import CompiledProgram, build_program
from wam.grid.simulation.engines.compiled.reduction import reduce_equations
from wam.grid.simulation.engines.compiled.terminals import Directory, Terminals, connect, make_directory
from wam.grid.simulation.engines.compiled.tracing import trace
from wam.grid.simulation.engines.interface import Control, Measure
from wam.grid.simulation.engines.wiring import FORCED_KINDS, STANDING_MEASURES, Wiring

MOST_BUSES_IN_STRAIGHT_LINE = 50
"""Straight-line code is the faster while there are too few devices to fill vectors. Larger cases get loops."""


def cached_program(
    case: Case,
    controls: Sequence[Control],
    measures: Sequence[Measure],
    wire: Callable[[Collection[str]], Wiring],
) -> tuple[CompiledProgram, Terminals]:
    """A program for this case, with its connections to these controls and measures."""
    program, _, terminals = find_program(case, controls, measures, wire)
    return program, terminals


def find_program(
    case: Case,
    controls: Sequence[Control],
    measures: Sequence[Measure],
    wire: Callable[[Collection[str]], Wiring],
    later_kinds: Collection[str] = (),
) -> tuple[CompiledProgram, Directory, Terminals]:
    """A program that was compiled for this case and these kinds of control and measure, or else a new one.

    It also has a place for every control of `later_kinds`.
    """
    in_lanes = len(case.buses) > MOST_BUSES_IN_STRAIGHT_LINE
    kinds: set[str] = {*later_kinds, *(control.kind for control in controls)}
    if in_lanes:  # In a loop, a site that is not used costs next to nothing.
        kinds |= {"vref", "fault", "line", "unit", "load", *STANDING_MEASURES}
        if any(control.forcing for control in controls):
            kinds |= set(FORCED_KINDS)
    key = [
        case.hash,
        in_lanes,
        sorted(kinds),
        repr([measure for measure in measures if measure.kind not in kinds]),
    ]
    entry = cache_entry("programs", ".bin", key, processor())
    if kept := read_entry(entry):
        text, _, arrays = kept.partition(b"\n")
        program, directory = CompiledProgram(**np.load(BytesIO(arrays))), json.loads(text)
        if terminals := connect(program, directory, controls, measures):
            return program, directory, terminals
    wiring = wire(sorted(kinds))
    traced = trace(wiring, in_lanes)
    reduce_equations(traced.equations)
    program, directory = build_program(traced.equations), make_directory(wiring, traced)
    np.savez(packed := BytesIO(), **program._asdict())
    write_entry(entry, json.dumps(directory).encode() + b"\n" + packed.getvalue())
    terminals = connect(program, directory, controls, measures)
    assert terminals is not None
    return program, directory, terminals
