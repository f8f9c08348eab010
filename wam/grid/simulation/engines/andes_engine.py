"""ANDES's own integrator, stepped on wam's time grid. `TDS.run` would vary the step and leave that grid."""

from typing import Any

import numpy as np

from wam.core.arrays import Floats
from wam.grid.andes_adapter.system import System, quiet_andes
from wam.grid.simulation.engines.interface import (
    INSTANT,
    LEAST_VOLTAGE_KEPT,
    MOST_HALVINGS,
    EngineName,
    steps_in,
)
from wam.grid.simulation.engines.wiring import Wiring


class AndesEngine:
    name: EngineName = "andes"

    def __init__(self, wiring: Wiring, step: float, reason: str) -> None:
        self.reason = reason
        self._wiring, self._system, self._step = wiring, wiring.system, step
        self._held = np.zeros(len(wiring.controls))
        self._time = 0.0
        config = self._system.TDS.config
        config.tol, config.linesearch, config.max_iter = 1e-6, 0, 30
        config.chatter_iter = 12
        settle_empty_filters(self._system)
        _hold_states_on_limits(self._system)
        with quiet_andes():
            self._solve(INSTANT)  # Some models are initialised to only 1e-5.

    def advance(self, spans: Floats, controls: Floats) -> Floats:
        rows = []
        with quiet_andes():
            for span, steps, wanted in zip(
                spans.tolist(), steps_in(spans, self._step), controls, strict=True
            ):
                if not (self._set(wanted) and all(self._integrate(span / steps) for _ in range(steps))):
                    break
                rows.append(self._measures())
        return np.reshape(rows, (len(rows), len(self._wiring.readouts)))

    def _set(self, controls: Floats) -> bool:
        if np.array_equal(controls, self._held):
            return True
        self._held = controls.copy()
        self._apply_controls(self._time)
        self._system.TDS.custom_event = True  # Has ANDES renew its Jacobian.
        return self._solve(INSTANT)

    def _apply_controls(self, time: float) -> None:
        for place, value in self._wiring.parameters(self._held.tolist(), time).items():
            self._wiring.array(place).v[place.position] = value

    def _integrate(self, seconds: float, halvings: int = 0) -> bool:
        if self._wiring.has_sines:
            self._apply_controls(self._time + seconds)
        self._system.dae.set_t(self._time + seconds)
        if self._solve(seconds):
            self._time += seconds
            return True
        return halvings < MOST_HALVINGS and all(self._integrate(seconds / 2, halvings + 1) for _ in range(2))

    def _solve(self, seconds: float) -> bool:
        tds = self._system.TDS
        tds.h = seconds
        before = self._system.Bus.v.v.copy()
        solved = bool(tds.itm_step())
        if solved and (self._system.Bus.v.v < LEAST_VOLTAGE_KEPT * before).any():
            tds.method.restore_state(tds, (tds.x0, tds.y0, tds.f0))
            solved = tds.last_converged = False
        tds.custom_event = tds.chatter = tds.busted = False
        self._system.b_update(self._system.exist.pflow_tds)
        return solved

    def _measures(self) -> list[float]:
        return [
            scale * getattr(self._wiring.array(place), "e" if of_equation else "v")[place.position] + offset
            for place, scale, offset, of_equation in self._wiring.readouts.values()
        ]


def settle_empty_filters(system: System) -> None:
    """Make second-order filters with no time constants algebraic. A jump would give them an infinite slope."""
    from andes.shared import spdiag

    for model in system.exist.pflow_tds.values():
        for block in model.blocks.values():
            if output := {"Lag2ndOrd": "y", "LeadLag2ndOrd": "x2"}.get(type(block).__name__):
                system.dae.Tf[getattr(block, output).a[(block.T1.v == 0) & (block.T2.v == 0)]] = 0
    system.TDS.Teye = spdiag(system.dae.Tf.tolist())


def _hold_states_on_limits(system: System) -> None:
    """Pin limited states in the Jacobian. Otherwise Newton's method moves them past their limits."""
    from andes.shared import matrix, spdiag

    for limiter in system.antiwindups:
        # A limit that moves would shake its state off.
        if {type(limit).__name__ for limit in (limiter.lower, limiter.upper)} & {"VarService", "Algeb"}:
            limiter.niter_lock = 0
    jacobian_of = system.TDS.method.calc_jac

    def with_held_rows(*arguments: Any) -> Any:
        held = np.zeros(system.dae.n + system.dae.m)
        for limiter in system.antiwindups:
            for addresses, _, _ in limiter.x_set:
                held[addresses] = 1
        jacobian = jacobian_of(*arguments)
        return spdiag(matrix(1 - held)) * jacobian + spdiag(matrix(held)) if held.any() else jacobian

    system.TDS.method.calc_jac = with_held_rows
