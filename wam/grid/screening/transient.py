"""Simulates a fault, its clearing by a trip, and the seconds after. Every run starts from one compiled program."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import CaseError
from wam.grid.records import Idx
from wam.grid.screening.contingency import Tripped
from wam.grid.screening.settings import ScreenSettings
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.engines import Control, Engine, Measure, start_engine
from wam.grid.simulation.engines.compiled.equations import UnsupportedError
from wam.grid.simulation.engines.compiled.restarts import Restarts
from wam.grid.simulation.events.fault import in_stages
from wam.grid.simulation.instability import Instability, StabilityWatch
from wam.grid.simulation.schedule import SpanBlock
from wam.grid.wide_area.closed_loop import ClosedLoop

FIRST_SWING = 1.0
"""The seconds after clearing in which the steps stay short, since limits are reached and left."""
LATE_STEPS = 2.5
"""A later step is this many times as long."""
INTERVAL = 0.1
"""The seconds between the samples after the first swing."""
_BLOCK = 0.5
"""The simulated seconds between two looks for instability, in the first swing. They then double."""


class Response(NamedTuple):
    """One run, with a row for each sample. Its first row is the state at rest."""

    times: Floats
    """From the start of the fault."""
    angles: Floats
    speeds: Floats
    """With `angles`, a column for each machine, in radians and in pu from the rated speed."""
    voltages: Floats
    cleared: int
    """The first row after the fault."""
    late: int
    """The row from which the samples are `INTERVAL` apart."""
    late_step: float
    swing: float
    """The furthest that two rotors swung apart, in radians."""
    instability: Instability | None


class Transients:
    """Runs faults on one case. No run depends on those before it."""

    def __init__(self, devices: Devices, settings: ScreenSettings) -> None:
        self._devices, self._settings, self._experiment = devices, settings, settings.experiment
        self._watch = StabilityWatch(devices)
        self.machines = self._watch.machines
        speeds = [Measure("speed", unit.machine) for unit in self.machines if unit.machine is not None]
        self._measures = [*self._watch.measures, *speeds]
        self._loop = ClosedLoop(devices.case)
        self._sensed = self._loop.measures(self._measures)
        self._restarts = None
        if settings.engine != "andes":
            kinds = ["fault", "line", "unit", *(control.kind for control in self._loop.controls([]))]
            with suppress(UnsupportedError):  # `start_engine` then falls back, or says what is lacking.
                self._restarts = Restarts(devices.case, kinds, self._sensed, settings.step)
        self.engine = "compiled" if self._restarts else self._start([], settings.step).name

    def run(self, tripped: Tripped, bus: Idx, clearing: float, duration: float, step: float) -> Response:
        """Fault this bus for `clearing` seconds, trip, and go on for `duration`. The run stops at any instability."""
        controls = [Control("fault", bus), *(Control("line", line.idx) for line in tripped.lines)]
        controls += [Control("unit", unit.static) for unit in tripped.units]
        # Longer steps would blur the frames of a wide-area controller.
        longest = step if self._loop.units else LATE_STEPS * step
        late_step = INTERVAL / math.ceil(INTERVAL / longest - 1e-6)
        engine = self._start(controls, late_step)
        spans, values, cleared, late = self._schedule(controls, clearing, duration, step)
        ends, watched = np.cumsum(spans), len(self._watch.measures)
        rows = [engine.advance(spans[:1], values[:1])]
        if not len(rows[0]):
            name = self._devices.case.name
            raise CaseError(f"{name}: the equations have no solution at the start. Run `wam check` on it.")
        self._watch.start(rows[0][0, :watched], controls, self._settings.fault_reactance)
        done, found = 1, None
        while done < len(spans) and not found:
            stop = int(np.searchsorted(ends, ends[done] + max(_BLOCK, ends[done] / 2)))
            block = SpanBlock(spans[done:stop], values[done:stop], ends[done:stop], slice(None))
            rows.append(engine.advance(block.spans, block.controls))
            found, done = self._watch.look(block, rows[-1][:, :watched]), stop
        measured = np.vstack(rows)
        # The stages of the fault are no states of the grid.
        kept = np.flatnonzero((spans > 0) | (np.arange(len(spans)) == 0))
        kept = kept[(kept < len(measured)) & (ends[kept] <= (found.time if found else np.inf))]
        angles, voltages, speeds = np.split(measured[kept], [len(self.machines), watched], axis=1)
        first, steady = np.searchsorted(kept, [cleared, late]).tolist()
        swing = self._watch.widest_swing
        return Response(ends[kept], angles, speeds, voltages, first, steady, late_step, swing, found)

    def _schedule(
        self, controls: list[Control], clearing: float, duration: float, step: float
    ) -> tuple[Floats, Floats, int, int]:
        """The spans and the controls in them, and the rows in which the fault has gone and the first swing ends."""
        switchings = in_stages(controls[0], 0, 1, 1 / self._settings.fault_reactance, self._experiment)
        stages = [switching.value for switching in switchings] if clearing else []
        rising, falling = stages[: len(stages) // 2], stages[len(stages) // 2 :]
        faulted, first = _equal_spans(clearing, step), _equal_spans(FIRST_SWING, step)
        later = [INTERVAL] * math.ceil((duration - FIRST_SWING) / INTERVAL - 1e-6)
        before = [(0.0, stage, 0) for stage in (0.0, *rising)] + [(s, rising[-1], 0) for s in faulted]
        # Both happen at one instant. The compiled engine takes them in one leap. ANDES can follow only if the fault
        # goes first, since the voltage at the line's far end would otherwise jump from next to nothing.
        after = [(0.0, stage, 1) for stage in (*rising[-1:], *falling)]
        if self.engine == "andes":
            after = [(0.0, stage, 0) for stage in falling]
        after += [(span, 0, 1) for span in (*first, *later)]
        rows = np.array(before + after)
        values = rows[:, [1] + [2] * (len(controls) - 1)]
        return rows[:, 0].copy(), values, len(before), len(rows) - len(later) - 1

    def _start(self, controls: list[Control], step: float) -> Engine:
        """An engine at rest, with the case's wide-area controllers in the loop."""
        driven, case = self._loop.controls(controls), self._devices.case
        engine = self._restarts and self._restarts.engine(driven, step)
        inner = engine or start_engine(case, driven, self._sensed, step, self._settings.engine)
        return self._loop.around(inner, controls, self._measures, step)


def _equal_spans(seconds: float, longest: float) -> list[float]:
    count = math.ceil(seconds / longest - 1e-6)
    return [seconds / count] * count if count else []
