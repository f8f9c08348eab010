"""Runs the compiled integrator. When a step fails, it renews the Jacobian, freezes limiters or halves the step."""

from copy import copy, deepcopy
from typing import Self

import numpy as np

from wam.core.arrays import Floats
from wam.grid.simulation.engines.compiled import trapezoid
from wam.grid.simulation.engines.compiled.equations import FROZEN, STEP
from wam.grid.simulation.engines.compiled.leap import last_stage, leap
from wam.grid.simulation.engines.compiled.machine_code import LoadedFunction
from wam.grid.simulation.engines.compiled.program import CompiledProgram
from wam.grid.simulation.engines.compiled.sparse_lu import Factoriser, LuFactors
from wam.grid.simulation.engines.compiled.terminals import Terminals
from wam.grid.simulation.engines.interface import INSTANT, MOST_HALVINGS, EngineName, steps_in

_ATTEMPTS = 6
_LARGEST_DRIFT, _BRIEF_STEP = 0.1, 5e-4
"""A step in which a voltage moves by more than this share is halved, down to this many seconds, before its switches
are frozen. It would run far past a converter's limits, and leave the next step no start near its solution."""
_MOST_STAGES = 4
"""A leap costs about this many Jacobians, and each stage costs one."""
_LEAST_LEAPING = 300
"""With fewer unknowns than this, a fault's stages take only milliseconds, and a leap is kept for when one fails."""


class CompiledEngine:
    name: EngineName = "compiled"

    def __init__(self, program: CompiledProgram, terminals: Terminals, step: float, reason: str) -> None:
        self.reason = reason
        self._program, self._terminals, self._step = program, terminals, step
        self._factoriser = Factoriser(program.entry_rows, program.column_starts)
        self._function = LoadedFunction(program.code.tobytes())
        start, size = program.initial, len(program.initial)
        self._run = trapezoid.IntegratorState(
            self._function.address,
            **{name: start.copy() for name in ("unknowns", "last", "states")},
            **{name: np.zeros(size) for name in ("rates", "slope", "bend", "twist", "motion", "residual")},
            controls=np.zeros(len(terminals.jolts)),
            counts=np.zeros(3, np.int64),
            figures=np.array([0.0, 0.0, 0.0, trapezoid.TOLERANCE]),
        )
        self._most_stages = _MOST_STAGES if size >= _LEAST_LEAPING else np.inf
        program.given[STEP] = step
        trapezoid.evaluate(program, self._run)
        trapezoid.end_instant(program, self._run)
        self._started = self._rescue_instant()  # Some models are initialised to only 1e-5.

    def branch(self, terminals: Terminals, step: float, tolerance: float) -> Self:
        """A copy of this engine, which must still be at rest, with other terminals. It shares only constants."""
        engine, program, run = copy(self), self._program, self._run
        engine._terminals, engine._step, engine._factoriser = terminals, step, copy(self._factoriser)
        engine._program = program._replace(
            given=program.given.copy(), scratch=program.scratch.copy(), results=program.results.copy()
        )
        engine._run = deepcopy(run)._replace(controls=np.zeros(len(terminals.jolts)))
        engine._run.figures[trapezoid.ALLOWED_ERROR] = tolerance
        return engine

    def advance(self, spans: Floats, controls: Floats) -> Floats:
        # Copies, so that the kernel is compiled for one kind of array.
        spans, controls = np.array(spans, float), np.array(controls, float, order="C")
        steps, measures = steps_in(spans, self._step), np.empty((len(spans), len(self._terminals.readings)))
        if not self._started:
            return measures[:0]
        counts = self._run.counts
        counts[trapezoid.ROW] = staged = 0  # The rows before `staged` have had their leap tried.
        while need := trapezoid.advance(
            self._program,
            self._run,
            self._terminals,
            self._for_step,
            self._for_instant,
            spans,
            steps,
            controls,
            measures,
        ):
            row = counts[trapezoid.ROW]
            if need != trapezoid.INSTANT_UNSOLVED:
                solved = self._rescue_step(spans[row] / steps[row], need)
            elif row < staged:
                solved = self._rescue_instant()
            elif len(stages := controls[row : last_stage(spans, controls, row) + 1]) > self._most_stages:
                solved, staged = self._leap(stages) or self._rescue_instant(), row + len(stages)
            else:
                solved = self._rescue_instant() or self._leap(stages)
            if not solved:
                break
        return measures[: counts[trapezoid.ROW]]

    def _leap(self, stages: Floats) -> bool:
        """Go straight to the last of these rows of controls, and make them all alike. If that fails, change nothing."""
        program, run, before = self._program, self._run, self._run.last.copy()
        run.unknowns[:], run.controls[:] = before, stages[-1]
        trapezoid.apply_controls(program, run, self._terminals)
        near = leap(program, run, self._factoriser, INSTANT)
        run.last[:], run.figures[trapezoid.STEP_LENGTH] = run.unknowns, 0.0
        if near and self._rescue_instant():
            stages[:] = run.controls
            return True
        run.last[:], run.controls[:] = before, stages[0]
        trapezoid.apply_controls(program, run, self._terminals)
        return False

    def _rescue_instant(self) -> bool:
        if factors := self._solve(INSTANT):
            self._for_instant = factors
            if not self._run.figures[trapezoid.STEP_LENGTH]:
                self._for_step = factors  # Only a stand-in, since no step has a length of zero.
            trapezoid.end_instant(self._program, self._run)
        return factors is not None

    def _rescue_step(self, seconds: float, need: int) -> bool:
        run = self._run
        if need == trapezoid.JACOBIAN_STALE:
            trapezoid.begin_step(self._program, run, self._terminals, seconds)
        run.counts[trapezoid.STEPS_DONE] += 1
        return self._finish_step(seconds, 0)

    def _finish_step(self, seconds: float, halvings: int) -> bool:
        program, run = self._program, self._run
        factors = self._solve(seconds)
        if not factors and halvings == MOST_HALVINGS:
            # The voltages have reached the nose of a curve. They jump to another solution, if there is one.
            run.unknowns[:] = run.last
            if leap(program, run, self._factoriser, seconds):
                factors = self._newton(seconds)
        if factors:
            trapezoid.end_step(program, run, seconds)
            if seconds != run.figures[trapezoid.STEP_LENGTH]:
                run.slope[:] = run.bend[:] = run.twist[:] = 0
            self._for_step, run.figures[trapezoid.STEP_LENGTH], run.counts[trapezoid.WASTE] = (
                factors,
                seconds,
                0,
            )
            return True
        for _ in range(2):
            run.unknowns[:] = run.last
            trapezoid.begin_step(program, run, self._terminals, seconds / 2)
            if halvings == MOST_HALVINGS or not self._finish_step(seconds / 2, halvings + 1):
                return False
        return True

    def _solve(self, seconds: float) -> LuFactors | None:
        """Solve a step from where it began, with a new Jacobian at each attempt. Returns the last one."""
        program, run = self._program, self._run
        # A switch that jumps can leave a step with no solution on either side. It then acts a step later.
        for frozen in (False, True):
            run.unknowns[:] = run.last
            trapezoid.evaluate(program, run)
            program.given[FROZEN] = frozen
            factors = self._newton(seconds)
            program.given[FROZEN] = False
            before, after = run.last[program.voltages], run.unknowns[program.voltages]
            rushed = (
                frozen and seconds > _BRIEF_STEP and (abs(after - before) > _LARGEST_DRIFT * before).any()
            )
            if factors and not rushed:
                return factors
        return None

    def _newton(self, seconds: float) -> LuFactors | None:
        program, run = self._program, self._run
        for _ in range(_ATTEMPTS):
            entries = trapezoid.jacobian(program, run, seconds)
            factors = self._factoriser.factorise(entries)
            run.figures[trapezoid.CONTRACTION] = 1
            if not factors or trapezoid.iterate(program, run, factors, seconds, 0):
                return factors
        return None
