"""Runs wide-area controllers in the loop, as an engine that wraps either of the integrators.

Frames and their delayed outputs seldom fall on the integrator's steps, and every new length of step would cost
it a Jacobian. So the steps stay as they are. A frame is interpolated between two of them, and each step gets the
mean of the outputs held during it. Both are of second order, like the trapezoid rule.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from wam.core.arrays import Floats
from wam.grid.case import Case
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.engines import Control, Engine, Measure
from wam.grid.simulation.engines.interface import steps_in
from wam.grid.wide_area.connection import connect_controller, running_loops
from wam.grid.wide_area.controller import Controller, LoopLaw
from wam.grid.wide_area.feedback import Feedback
from wam.grid.wide_area.link import SAME_INSTANT, PmuLink

USUAL_DELAY, USUAL_RATE = 0.1, 30.0
"""For a user's controller, unless the link states its own: a PMU's filter, a concentrator and the network."""


class ClosedLoop:
    """A case's wide-area loops, and any controller of the user's, ready to be closed round an engine.

    Start the engine with `controls(...)` and `measures(...)` of those that you want, and pass it to `around`.
    With no controller, all three return what they are given.

    Examples
    --------
    >>> import wam
    >>> from wam.grid.simulation.engines import start_engine
    >>> case, controls, measures = wam.load_case("kundur"), [], [Measure("voltage", 7)]
    >>> loop = ClosedLoop(case)
    >>> inner = start_engine(case, loop.controls(controls), loop.measures(measures), 0.01)
    >>> loop.around(inner, controls, measures, 0.01).advance(np.ones(1), np.zeros((1, 0))).round(2)
    array([[0.96]])
    """

    def __init__(self, case: Case, link: PmuLink | None = None, controller: Controller | None = None) -> None:
        devices = Devices(case)
        self._link, self._loops = link or PmuLink(), running_loops(devices)
        self._delay = case.delay if self._link.delay is None else self._link.delay
        self._own = [] if controller is None else [(controller, connect_controller(controller, devices))]
        self._connections = [connection for _, connection in (*self._loops, *self._own)]
        self.units = list(
            dict.fromkeys(unit for connection in self._connections for unit in connection.units)
        )

    def controls(self, wanted: Sequence[Control]) -> list[Control]:
        """These controls, followed by those that the controllers need."""
        driven = [Control("vref", unit.exciter) for unit in self.units if unit.exciter is not None]
        return [*wanted, *(control for control in driven if control not in wanted)]

    def measures(self, wanted: Sequence[Measure]) -> list[Measure]:
        """These measures, less the controllers' outputs, followed by those that the controllers need."""
        meters = (meter for connection in self._connections for meter in connection.meters.values())
        of_grid = [measure for measure in wanted if measure.kind != "wide_area"]
        return list(dict.fromkeys([*of_grid, *(m for meter in meters for m in meter.measures)]))

    def around(
        self, engine: Engine, controls: Sequence[Control], measures: Sequence[Measure], step: float
    ) -> Engine:
        """An engine for these controls and measures, with the controllers at rest inside it."""
        if not self.units and all(measure.kind != "wide_area" for measure in measures):
            return engine
        link, inner, feedbacks = self._link, self.measures(measures), []
        for loop, connection in self._loops:
            delay, rate = loop.delay(self._delay), link.frame_rate or loop.rate
            feedbacks.append(Feedback(LoopLaw(loop, rate), loop.limit, connection, inner, link, delay, rate))
        for own, connection in self._own:
            delay, rate = USUAL_DELAY if link.delay is None else link.delay, link.frame_rate or USUAL_RATE
            feedbacks.append(Feedback(own.law, own.limit, connection, inner, link, delay, rate))
        return _ControlledEngine(engine, feedbacks, self.controls(controls), inner, measures, step)


class _ControlledEngine:
    def __init__(
        self,
        engine: Engine,
        feedbacks: list[Feedback],
        controls: list[Control],
        inner: list[Measure],
        measures: Sequence[Measure],
        step: float,
    ) -> None:
        self.name, self.reason = engine.name, engine.reason
        self._engine, self._feedbacks, self._step, self._width = engine, feedbacks, step, len(controls)
        units = [unit for feedback in feedbacks for unit in feedback.units]
        # Each matrix has a row for each output of each controller.
        self._drives, self._trips = (
            np.array([[c == control for c in controls] for control in wanted], float).reshape(
                -1, len(controls)
            )
            if units
            else np.zeros((0, len(controls)))
            for wanted in (
                [Control("vref", unit.exciter) for unit in units if unit.exciter is not None],
                [Control("unit", unit.static) for unit in units],
            )
        )
        places = {measure: column for column, measure in enumerate(inner)}
        self._columns = [places.get(measure, 0) for measure in measures]
        self._recorded = {
            column: [at for at, unit in enumerate(units) if unit.exciter == measure.device]
            for column, measure in enumerate(measures)
            if measure.kind == "wide_area"
        }
        self._time, self._outputs = 0.0, [0.0] * len(units)
        at_rest = engine.advance(np.zeros(1), np.zeros((1, len(controls))))
        self._is_started = bool(len(at_rest))
        for feedback in feedbacks if self._is_started else ():
            feedback.sample([0.0], at_rest)

    def advance(self, spans: Floats, controls: Floats) -> Floats:
        results = np.empty((len(spans), len(self._columns)))
        if not self._is_started or not len(spans):
            return results[:0]
        steps, rows, ends = self._steps(spans)
        given = np.zeros((len(spans), self._width))
        given[:, : controls.shape[1]] = controls
        running = 1 - given @ self._trips.T
        is_last = np.append(rows[1:] != rows[:-1], True)
        # The stages of a fault take no time. They go with the step that follows them, and share its outputs.
        reach = ends.copy()
        for at in reversed(np.flatnonzero(steps[:-1] == 0).tolist()):
            reach[at] = reach[at + 1]
        done = solved = 0
        while done < len(steps):
            known = min((feedback.known_until for feedback in self._feedbacks), default=math.inf)
            some = slice(done, max(bisect_right(reach, known + SAME_INSTANT, done), done + 1))
            outputs = self._mean_outputs(reach[some]) * running[rows[some]]
            measured = self._engine.advance(steps[some], given[rows[some]] + outputs @ self._drives)
            kept = np.flatnonzero(is_last[done : done + len(measured)])
            whole, solved = slice(solved, solved + len(kept)), solved + len(kept)
            results[whole] = measured[kept][:, self._columns]
            for column, parts in self._recorded.items():
                results[whole, column] = outputs[kept][:, parts].sum(axis=1)
            if len(measured) < len(outputs):
                break
            for feedback in self._feedbacks:
                feedback.sample(ends[some], measured)
            done = some.stop
        return results[:solved]

    def _steps(self, spans: Floats) -> tuple[Floats, np.ndarray, list[float]]:
        """Divide the spans into steps. Returns each one's length, the row of its span, and when it ends."""
        rows = np.arange(len(spans))
        # With a delay under one step, a frame acts within the step that it is taken in. So that step ends there.
        if rates := {
            feedback.rate for feedback in self._feedbacks if feedback.delay < self._step - SAME_INSTANT
        }:
            pieces, start = [], self._time
            for row, span in enumerate(spans.tolist()):
                cuts = {0.0, span}
                for rate in rates:
                    first, last = (start + SAME_INSTANT) * rate, (start + span - SAME_INSTANT) * rate
                    cuts |= {round(n / rate - start, 9) for n in range(math.ceil(first), math.ceil(last))}
                pieces += [(row, end - begin) for begin, end in pairwise(sorted(cuts))] or [(row, 0.0)]
                start += span
            rows, spans = (np.array(column) for column in zip(*pieces, strict=True))
        counts = steps_in(spans, self._step).clip(1)
        steps = np.repeat(spans / counts, counts)
        return steps, np.repeat(rows, counts), np.cumsum(np.append(self._time, steps))[1:].tolist()

    def _mean_outputs(self, ends: list[float]) -> Floats:
        """Each controller's outputs in the steps that end at these times. This moves the clock on."""
        outputs = []
        for end in ends:
            if end > self._time:
                self._outputs = [x for each in self._feedbacks for x in each.mean_output(self._time, end)]
                self._time = end
            outputs.append(self._outputs)
        return np.array(outputs)
