"""Stops a run that loses synchronism, collapses or has no solution, and says why."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import Setting, SimulationError
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.engines import Control, Measure
from wam.grid.simulation.experiment import Experiment
from wam.grid.simulation.schedule import SpanBlock

ALLOWANCE = "loss-of-synchronism"
COLLAPSED_PU = 0.5
_COLLAPSED_SECONDS = 1.0
"""How long a voltage must stay low to count as a collapse. A swing can take it as low, but only briefly."""
_FALSE_PU = 1e-5
"""A voltage below this is the false root at v = 0, where a bus acts as a fault that never clears."""


class Instability(NamedTuple):
    """Why a run cannot go on. A run that is `unsolved` may have failed for numerical reasons alone."""

    kind: Literal["synchronism", "collapse", "unsolved"]
    time: float
    cause: str
    """A clause that names the machine or the bus, and the time."""


class StabilityWatch:
    """Follows the rotor angles and bus voltages of a case's runs. It asks for its own `measures`, recorded or not."""

    def __init__(self, devices: Devices) -> None:
        self._case = devices.case
        self.machines = [unit for unit in self._case.units if unit.machine is not None]
        self.measures = [Measure("angle", unit.machine) for unit in self.machines if unit.machine is not None]
        self.measures += [Measure("voltage", bus) for bus in self._case.buses]
        # Separate islands owe each other no synchronism. A source with no rotor holds its island's angle.
        stiff = {unit.bus for unit in self._case.units if unit.infinite and unit.machine is None}
        self._islands = [
            (members, bool(stiff & island))
            for island in devices.islands()
            if (members := [i for i, unit in enumerate(self.machines) if unit.bus in island])
        ]

    def start(self, measured: Floats, controls: Sequence[Control], fault_reactance: float) -> None:
        """Begin a run with these controls, from the measures at rest."""
        self._initial_angles = measured[: len(self.machines), None].copy()
        self._live_buses = np.flatnonzero(measured[len(self.machines) :] > COLLAPSED_PU)
        trips = {control.device: i for i, control in enumerate(controls) if control.kind == "unit"}
        self._trips = [
            (i, trips[unit.static]) for i, unit in enumerate(self.machines) if unit.static in trips
        ]
        self._faults = [i for i, control in enumerate(controls) if control.kind in ("fault", "line_fault")]
        # A fault leaves its current times its reactance.
        self._faulted_floor = min(_FALSE_PU, fault_reactance / 100)
        self._last_healthy = 0.0
        self.widest_swing = 0.0
        """The furthest that any two rotors of an island have swung apart so far, in radians."""

    def look(self, block: SpanBlock, measured: Floats, only_solved: bool = False) -> Instability | None:
        """The first instability in a block. `measured` has a row for each span that was solved."""
        # With time along the rows, NumPy reduces over a few devices many times faster.
        series = np.ascontiguousarray(measured.T)
        angles, voltages = series[: len(self.machines)], series[len(self.machines) + self._live_buses]
        faulted = block.controls[: len(measured), self._faults].any(axis=1)
        lowest = voltages.min(axis=0, initial=1.0)
        true = (lowest > np.where(faulted, self._faulted_floor, _FALSE_PU)) & np.isfinite(series).all(axis=0)
        lowest[faulted] = 1.0
        solved = len(true) if true.all() else int(true.argmin())
        # Whichever comes first is the cause: a collapse ends in a slipping pole, which drags voltages down.
        if solved and not only_solved:
            loss = self._first_loss(block, angles[:, :solved] - self._initial_angles)
            if collapse := self._collapse(block, lowest[: loss[0] + 1 if loss else solved], voltages):
                return collapse
            if loss:
                machine, time = self.machines[loss[1]].name, float(block.ends[loss[0]])
                return Instability("synchronism", time, f"{machine} loses synchronism at {time:.2f} s")
        if solved < len(block.spans):
            time = float(block.ends[solved])
            return Instability("unsolved", time, f"the equations have no solution at {time:.2f} s")
        return None

    def _first_loss(self, block: SpanBlock, swings: Floats) -> tuple[int, int] | None:
        """The first row in which the rotor angles spread over 180°, and the machine that is furthest out."""
        for machine, column in self._trips:
            swings[machine, block.controls[: swings.shape[1], column] > 0] = np.nan
        losses = []
        for members, stiff in self._islands:
            own = np.vstack([swings[members], np.zeros((int(stiff), swings.shape[1]))])
            spread = np.fmax.reduce(own) - np.fmin.reduce(own)
            self.widest_swing = float(np.fmax.reduce(spread, initial=self.widest_swing))
            if (apart := spread > np.pi).any():
                row = int(apart.argmax())
                anchors = [own[at, row] for at, i in enumerate(members) if self.machines[i].infinite]
                centre = 0.0 if stiff else np.nanmean(anchors or own[:, row])
                losses.append((row, members[int(np.nanargmax(np.abs(own[: len(members), row] - centre)))]))
        return min(losses, default=None)

    def _collapse(self, block: SpanBlock, lowest: Floats, voltages: Floats) -> Instability | None:
        ends, healthy = block.ends[: len(lowest)], lowest >= COLLAPSED_PU
        since = np.maximum.accumulate(np.where(healthy, ends, self._last_healthy))
        self._last_healthy = since[-1]
        if not (collapsed := ends - since > _COLLAPSED_SECONDS + 1e-9).any():
            return None
        row = int(collapsed.argmax())
        bus = self._case.buses[self._live_buses[voltages[:, row].argmin()]]
        return Instability(
            "collapse",
            float(ends[row]),
            f"the voltage collapses after {since[row]:.2f} s, and at {ends[row]:.2f} s "
            f"bus {bus} is still at {lowest[row]:.2f} pu",
        )


class StabilityCheck:
    """Stops an experiment at its first instability, with an error that says what to try."""

    def __init__(self, experiment: Experiment, devices: Devices, controls: Sequence[Control]) -> None:
        self._experiment, self._case, self._controls = experiment, devices.case, controls
        self._watch = StabilityWatch(devices)
        self.measures = self._watch.measures
        self.waived: list[str] = []

    def start(self, measured: Floats) -> None:
        self._watch.start(measured, self._controls, self._experiment.fault_reactance)

    def check(self, block: SpanBlock, measured: Floats) -> None:
        """Raise `SimulationError` if the run has failed. `measured` has a row for each span that was solved."""
        if not (found := self._watch.look(block, measured, only_solved=bool(self.waived))):
            return
        opening = f"{self._case.name}: {found.cause}."
        if found.kind == "collapse":
            raise SimulationError(f"{opening} {self._remedies()}.", time=found.time)
        if found.kind == "unsolved":
            cause = self.waived[0] if self.waived else "The voltage collapses, or the step is too long."
            stiff_loads = "current" in self._case.load_model or "power" in self._case.load_model
            raise SimulationError(
                f"{opening} {cause} {self._remedies()}, or set ",
                *((Setting("load_model"), " to impedance or ") if stiff_loads else ()),
                Setting("step"),
                f" to {self._experiment.fitted_step / 5:.2g}.",
                time=found.time,
            )
        if ALLOWANCE not in self._experiment.allow:
            advice = f"{opening} {self._remedies()}. To go on regardless, set "
            raise SimulationError(advice, Setting("allow"), f" to {ALLOWANCE}.", time=found.time)
        self.waived.append(f"{found.cause}.")
        self.check(block, measured)

    def _remedies(self) -> str:
        cures = {event.remedy: 1.0 for event in self._experiment.events}
        cures["lower the ambient noise"] = self._experiment.ambient
        cures["lower the amplitude"] = self._experiment.amplitude
        return ", ".join([*(cure for cure, used in cures.items() if used), "lower the transfer"]).capitalize()
