"""The trapezoid rule for any compiled case. Newton's method reuses its Jacobian while it converges well."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from wam.core.arrays import Floats, Ints
from wam.core.jit import jit
from wam.grid.simulation.engines.compiled.equations import FROZEN, STEP, TIME
from wam.grid.simulation.engines.compiled.program import CompiledProgram
from wam.grid.simulation.engines.compiled.sparse_lu import LuFactors
from wam.grid.simulation.engines.compiled.terminals import Terminals
from wam.grid.simulation.engines.interface import INSTANT, LEAST_VOLTAGE_KEPT

TOLERANCE = 1e-3
"""The error that Newton's method may leave in an unknown, as a share of that unknown's change in a step."""
_LEAST_MOTION = 1e-6
_FASTEST_EXPECTED = 0.1
"""The best rate of convergence that one step may assume from the last, since a limiter may have switched between."""
_MOST_ITERATIONS = 12
_MOST_WASTE = 2000
"""Iterations beyond the second after which the Jacobian is renewed."""
_LARGEST_JUMP = 0.2
"""A larger jump in a control renews the Jacobian. With the old one, small corrections could fake convergence."""

DONE, INSTANT_UNSOLVED, STEP_UNSOLVED, JACOBIAN_STALE = range(4)
ROW, STEPS_DONE, WASTE = range(3)
CLOCK, STEP_LENGTH, CONTRACTION, ALLOWED_ERROR = range(4)

# Inlined, since a call would copy every field of the tuples of arrays, which takes as long as a small case's step.
_inner = jit("grid/simulation/engines", _nrt=False, fastmath={"reassoc", "contract", "nsz"}, forceinline=True)


class IntegratorState(NamedTuple):
    """Everything that changes as a program is integrated."""

    function: int
    unknowns: Floats
    last: Floats
    """The unknowns when the step began."""
    rates: Floats
    """The derivatives when the step began. They are zero for algebraic unknowns and for states on a limit."""
    states: Floats
    """The unknowns when the step began, clipped to their limits."""
    slope: Floats
    bend: Floats
    twist: Floats
    """With `slope` and `bend`, the backward differences from which the next step is guessed."""
    motion: Floats
    residual: Floats
    controls: Floats
    counts: Ints
    figures: Floats


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing_context: Any, address: Any, arrays: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = (builder.extract_value(arguments[1], i) for i in range(arrays.count))
        pointers = [context.make_array(arrays.dtype)(context, builder, value).data for value in values]
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), pointers)

    return types.void(address, arrays), generate


@_inner
def evaluate(program: CompiledProgram, run: IntegratorState) -> None:
    _call(run.function, (run.unknowns, program.given, program.constants, program.scratch, program.results))


@_inner
def advance(
    program: CompiledProgram,
    run: IntegratorState,
    terminals: Terminals,
    for_step: LuFactors,
    for_instant: LuFactors,
    spans: Floats,
    steps: Ints,
    controls: Floats,
    measures: Floats,
) -> int:
    """Integrate from the row and step in `run.counts`. Returns DONE, or the reason why the caller must step in."""
    counts = run.counts
    while counts[ROW] < len(spans):
        row = counts[ROW]
        changed, jump = False, 0.0
        for control in range(controls.shape[1]):
            change = abs(controls[row, control] - run.controls[control])
            if change:
                run.controls[control] = controls[row, control]
                changed, jump = True, max(jump, change * terminals.jolts[control])
        if changed:
            apply_controls(program, run, terminals)
        if jump > _LARGEST_JUMP:
            run.figures[STEP_LENGTH] = 0.0
            return INSTANT_UNSOLVED
        if jump and not iterate(program, run, for_instant, INSTANT, 0):
            return INSTANT_UNSOLVED
        if changed:
            end_instant(program, run)
        while counts[STEPS_DONE] < steps[row]:
            seconds = spans[row] / steps[row]
            if counts[WASTE] > _MOST_WASTE or abs(seconds - run.figures[STEP_LENGTH]) > 1e-6 * seconds:
                return JACOBIAN_STALE
            begin_step(program, run, terminals, seconds)
            if not iterate(program, run, for_step, seconds, 3):
                return STEP_UNSOLVED
            end_step(program, run, seconds)
            counts[STEPS_DONE] += 1
        evaluate(program, run)
        for measure, slot in enumerate(terminals.readings):
            measures[row, measure] = (
                terminals.scales[measure] * program.scratch[slot] + terminals.offsets[measure]
            )
        counts[ROW], counts[STEPS_DONE] = row + 1, 0
    return DONE


@_inner
def apply_controls(program: CompiledProgram, run: IntegratorState, terminals: Terminals) -> None:
    for link, slot in enumerate(terminals.slots):
        program.given[slot] = terminals.at_rest[link]
    for link, slot in enumerate(terminals.slots):
        change = terminals.gains[link] * run.controls[terminals.controls[link]]
        program.given[slot] += change * program.given[slot] if terminals.scaling[link] else change


@_inner
def begin_step(program: CompiledProgram, run: IntegratorState, terminals: Terminals, seconds: float) -> None:
    """Commit the memories, move the clock and the sines to the step's end, and guess the unknowns."""
    if len(program.memories):
        evaluate(program, run)
        first = len(run.unknowns) + 2 * len(program.bounded)
        for memory in range(len(program.memories)):
            program.given[program.memories[memory]] = program.results[first + memory]
    program.given[TIME], program.given[STEP] = run.figures[CLOCK] + seconds, seconds
    sines = terminals.sines
    if len(sines):
        for k in range(len(sines)):
            angle = sines[k, 2] * (program.given[TIME] - sines[k, 3])
            terminals.gains[int(sines[k, 0])] = sines[k, 1] * math.sin(angle)
        apply_controls(program, run, terminals)
    for i in range(len(run.unknowns)):
        smooth = abs(run.twist[i]) < abs(run.bend[i])
        run.unknowns[i] = run.last[i] + run.slope[i] + run.bend[i] + smooth * run.twist[i]


@_inner
def find_residual(program: CompiledProgram, run: IntegratorState, seconds: float) -> None:
    unknowns, mass, rows = run.unknowns, program.mass, program.results
    evaluate(program, run)
    for i in range(len(unknowns)):
        weight = 0.5 * seconds if mass[i] else 1.0
        run.residual[i] = mass[i] * (unknowns[i] - run.states[i]) - weight * (rows[i] + run.rates[i])


@_inner
def substitute(program: CompiledProgram, run: IntegratorState, factors: LuFactors) -> None:
    """Turn the residual into Newton's correction, but for the factors' scales."""
    residual, spare = run.residual, program.results
    for k in range(len(factors.weights)):
        residual[factors.targets[k]] -= factors.weights[k] * residual[factors.sources[k]]
    for i in range(len(factors.pivots)):
        spare[i] = residual[factors.pivots[i]]
    for i in range(len(factors.pivots)):
        residual[i] = spare[i]


@_inner
def iterate(
    program: CompiledProgram, run: IntegratorState, factors: LuFactors, seconds: float, patience: int
) -> bool:
    """Improve the unknowns until they solve a step of this length. False if they stop improving.

    The first `patience` corrections may grow tenfold, as they do when one of them reaches a limit.
    """
    unknowns, residual = run.unknowns, run.residual
    previous = shortest = math.inf
    for iteration in range(_MOST_ITERATIONS):
        find_residual(program, run, seconds)
        substitute(program, run, factors)
        size = length = 0.0
        for i in range(len(unknowns)):
            correction = factors.scales[i] * residual[i]
            unknowns[i] -= correction
            length += correction**2
            size += (correction / (run.motion[i] + abs(unknowns[i] - run.last[i]) + _LEAST_MOTION)) ** 2
        size = math.sqrt(size)
        if not length < shortest * (100 if iteration < patience else 1):
            for i in range(len(unknowns)):
                unknowns[i] += factors.scales[i] * residual[i]
            return False
        # The error left is about the correction times the rate at which corrections have been shrinking.
        expected = min(max(1.1 * run.figures[CONTRACTION], _FASTEST_EXPECTED), 0.5)
        contraction = size / previous if iteration else expected
        run.figures[CONTRACTION] = contraction
        if size * contraction < run.figures[ALLOWED_ERROR] * (1 - contraction):
            run.counts[WASTE] += max(iteration - 1, 0)
            strayed = False
            for i in program.voltages:
                strayed |= unknowns[i] < LEAST_VOLTAGE_KEPT * run.last[i]
            return not strayed
        previous, shortest = size, min(length, shortest)
    return False


@_inner
def end_step(program: CompiledProgram, run: IntegratorState, seconds: float) -> None:
    run.figures[CLOCK] += seconds
    for i in range(len(run.unknowns)):
        # The rule itself gives the new rates, which saves an evaluation.
        run.rates[i] = (2 / seconds) * program.mass[i] * (run.unknowns[i] - run.states[i]) - run.rates[i]
        run.states[i] = run.unknowns[i]
        slope = run.unknowns[i] - run.last[i]
        bend = slope - run.slope[i]
        run.twist[i], run.bend[i], run.slope[i] = bend - run.bend[i], bend, slope
        run.last[i] = run.unknowns[i]
        run.motion[i] = 0.98 * run.motion[i] + 0.02 * abs(slope)
    for k, i in enumerate(program.bounded):
        run.states[i] = _clipped(program, run, k)
        if run.states[i] != run.unknowns[i]:
            run.rates[i] = 0.0


@_inner
def end_instant(program: CompiledProgram, run: IntegratorState) -> None:
    """Recompute the derivatives after a change of the controls."""
    for k, i in enumerate(program.bounded):
        run.unknowns[i] = _clipped(program, run, k)
    evaluate(program, run)
    for i in range(len(run.unknowns)):
        run.last[i] = run.states[i] = run.unknowns[i]
        run.rates[i] = program.results[i] if program.mass[i] else 0.0
    for k, i in enumerate(program.bounded):
        bound = program.results[len(run.unknowns) + k + (len(program.bounded) if run.rates[i] > 0 else 0)]
        if (run.states[i] - bound) * run.rates[i] >= 0:
            run.rates[i] = 0.0


@_inner
def _clipped(program: CompiledProgram, run: IntegratorState, k: int) -> float:
    lower = len(run.unknowns) + k
    value: float = max(run.unknowns[program.bounded[k]], program.results[lower])
    return min(value, program.results[lower + len(program.bounded)])


@jit("grid/simulation/engines")
def jacobian(program: CompiledProgram, run: IntegratorState, seconds: float) -> Floats:
    """The entries of the residual's Jacobian, by difference quotients with every comparison frozen."""
    entries = np.empty(len(program.entry_rows))
    centre, was_frozen = run.unknowns.copy(), program.given[FROZEN]
    evaluate(program, run)
    rows = program.results.copy()
    program.given[FROZEN] = 1.0
    for colour in range(len(program.colour_starts) - 1):
        columns = program.by_colour[program.colour_starts[colour] : program.colour_starts[colour + 1]]
        for i in columns:
            run.unknowns[i] += 1e-7
        evaluate(program, run)
        for i in columns:
            for entry in range(program.column_starts[i], program.column_starts[i + 1]):
                row = program.entry_rows[entry]
                slope = (program.results[row] - rows[row]) / (run.unknowns[i] - centre[i])
                entries[entry] = -slope * (0.5 * seconds if program.mass[row] else 1.0)
                if row == i:  # A tripped device's rows may vanish, and its variables then stay put.
                    entries[entry] += program.mass[i] if program.mass[i] else 1e-8
            run.unknowns[i] = centre[i]
    program.given[FROZEN] = was_frozen
    return entries
