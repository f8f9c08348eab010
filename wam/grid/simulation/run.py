"""Runs an experiment on a case, with either engine."""

import math
import time
import zlib
from importlib.metadata import version

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import CaseError, Setting, SettingError, ShortageError, listing
from wam.core.progress import Progress, silent
from wam.grid.case import Case, system_mva
from wam.grid.simulation.channels import CONTROLLER_PREFIX, MeterBank, plan_meters
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.engines import LEAST_STEPS_IN_PERIOD, Engine, Measure, start_engine
from wam.grid.simulation.events import event_labels
from wam.grid.simulation.experiment import Experiment
from wam.grid.simulation.instability import StabilityCheck
from wam.grid.simulation.pmu_error import add_pmu_error, flow_buses
from wam.grid.simulation.probing import PREFIX, probed_units, write_probing
from wam.grid.simulation.schedule import Schedule
from wam.grid.wide_area.closed_loop import ClosedLoop
from wam.grid.wide_area.controller import Controller
from wam.recording import Channel, Recording

_BLOCK_SECONDS = 0.2
"""The wall time between two reports of progress, and the longest that Ctrl-C waits."""
_BLOCK_VALUES = 2**17
"""Keeps a block's arrays near 1 MB."""
_NOISE_STREAM = 2


def simulate(
    case: Case, experiment: Experiment, progress: Progress = silent, controller: Controller | None = None
) -> Recording:
    return Simulation(case, experiment, controller).run(progress)


class Simulation:
    """One run of an experiment on a case. Construction validates both, so errors come before any integration."""

    def __init__(self, case: Case, experiment: Experiment, controller: Controller | None = None) -> None:
        self._case, self._experiment = case, experiment
        self._waived = case.require_trust(experiment.allow)
        _check_step(case, experiment)
        devices = Devices(case)
        probed = probed_units(experiment, devices)
        driven = probed if experiment.amplitude or experiment.probe is not None else []
        self._schedule = Schedule(experiment, devices, driven)
        if controller is None:
            check_link_is_used(case, experiment)
        self._loop = ClosedLoop(case, experiment.link, controller)
        self._meters = plan_meters(
            experiment, devices, bool(probed), self._schedule.controls, self._loop.units
        )
        self.channels = tuple(Channel(PREFIX + unit.name, "pu", "input") for unit in probed)
        self.channels += tuple(meter.channel for meter in self._meters)
        experiment.check_size(len(self.channels))
        self._labels = event_labels(experiment, devices)
        self._has_pmu_error = bool(experiment.pmu_noise or experiment.pmu_bias)
        self._flow_buses = flow_buses(self._meters) if self._has_pmu_error else []
        self._stability = StabilityCheck(experiment, devices, self._schedule.controls)
        self._notes = list(case.notes)
        if controller:
            self._notes.append(f"A controller of the user's drives {listing(controller.units)}.")
        if experiment.ambient and not case.loads:
            raise SettingError("ambient", f"{case.name} has no load to vary. Leave it out.")
        if experiment.amplitude and not probed:
            if not self._schedule.controls:
                raise CaseError(
                    f"{case.name}: no machine has an exciter to probe, so nothing would move. "
                    "Add a trip, a fault, a load step or ambient noise, or set the amplitude to 0."
                )
            self._notes.append("Nothing is probed, since no machine has an exciter.")
        try:
            self._values = np.empty((experiment.samples, len(self.channels)))
            self._flow_voltages = np.empty((experiment.samples, len(self._flow_buses)))
        except MemoryError as error:
            raise ShortageError(
                Setting("duration"), ": the record does not fit in memory. Shorten it."
            ) from error
        write_probing(experiment, devices, probed, self._values[:, : len(probed)])
        self._probing, self._measured = self._values[:, : len(driven)], self._values[:, len(probed) :]

    def run(self, progress: Progress = silent) -> Recording:
        case, experiment = self._case, self._experiment
        # The stability check's measures come first. A measure that is also recorded is asked for once.
        measures = list(
            dict.fromkeys([*self._stability.measures, *(m for meter in self._meters for m in meter.measures)])
        )
        loop, controls, step = self._loop, self._schedule.controls, experiment.fitted_step
        inner = start_engine(
            case, loop.controls(controls), loop.measures(measures), step, experiment.engine, progress
        )
        engine = loop.around(inner, controls, measures, step)
        self._integrate(engine, measures, progress)
        for meter, column in zip(self._meters, self._measured.T, strict=True):
            meter.convert(column)
        if self._has_pmu_error:
            voltages = dict(zip(self._flow_buses, self._flow_voltages.T, strict=True))
            add_pmu_error(self._meters, self._measured, voltages, system_mva(case), experiment)
        if experiment.noise:
            for meter, column in zip(self._meters, self._measured.T, strict=True):
                if not meter.channel.name.startswith(CONTROLLER_PREFIX):  # An output is not measured.
                    _add_noise(column, meter.channel.name, experiment)

        origin = {
            "case": case.name,
            "case_hash": case.hash,
            "transfer_mw": case.transfer_mw,
            **experiment.to_dict(),
            **self._labels,
            "step": experiment.fitted_step,
            "engine": engine.name,
            "engine_reason": engine.reason,
            "andes_version": version("andes"),
            "waived": [*self._waived, *self._stability.waived],
            "notes": self._notes,
        }
        return Recording(self._values, self.channels, experiment.rate, (), origin, f"{case.name}, simulated")

    def _integrate(self, engine: Engine, measures: list[Measure], progress: Progress) -> None:
        meters = MeterBank(self._meters, measures)
        voltages = [measures.index(Measure("voltage", bus)) for bus in self._flow_buses]

        def keep(rows: slice, measured: Floats) -> None:
            meters.read(measured, self._measured[rows])
            self._flow_voltages[rows] = measured[:, voltages]

        case, stability, controls = self._case, self._stability, len(self._schedule.controls)
        label = f"Simulating {self._experiment.duration:g} s"
        label += f" at {case.transfer_mw:.0f} MW" if case.transfer_mw else ""
        watched = len(stability.measures)
        initial = engine.advance(np.zeros(1), np.zeros((1, controls)))
        if not len(initial):
            raise CaseError(
                f"{case.name}: the equations have no solution at the start. Run `wam check` on it."
            )
        stability.start(initial[0, :watched])
        keep(slice(1), initial)

        done, last, count = 0, len(self._values) - 1, 1
        most = max(1, _BLOCK_VALUES // (controls + initial.size))
        while done < last:
            began, stop = time.perf_counter(), min(done + count, last)
            block = self._schedule.block(done, self._probing[done:stop])
            measured = engine.advance(block.spans, block.controls)
            stability.check(block, measured[:, :watched])
            keep(slice(done + 1, stop + 1), measured[block.sampled])
            done = stop
            progress(label, done, last)
            pace = _BLOCK_SECONDS / (time.perf_counter() - began + 1e-9)
            count = max(1, min(int(count * min(pace, 16)), most))


def check_link_is_used(case: Case, experiment: Experiment) -> None:
    """Refuse settings of the PMU link for a case that has no wide-area loop."""
    link = experiment.link
    given = {"delay": link.delay is not None, "frame_rate": link.frame_rate}
    given |= {"lost_frames": link.lost_frames, "signal_losses": bool(link.losses)}
    if not case.wide_area and (idle := [name for name, value in given.items() if value]):
        raise SettingError(idle[0], f"{case.name} has no wide-area loop. Leave it out.")


def _check_step(case: Case, experiment: Experiment) -> None:
    """Refuse a step too long for the fastest swing. The trapezoid rule would stay stable, and hide the error."""
    hertz = max((mode.frequency_hz for mode in case.modes), default=1.0)
    if experiment.fitted_step * hertz * LEAST_STEPS_IN_PERIOD > 1:
        raise SettingError(
            "step",
            f"{experiment.fitted_step:.3g} s is too long to follow {case.name}'s swings at {hertz:.2f} Hz. "
            f"Use at most {math.floor(1000 / (hertz * LEAST_STEPS_IN_PERIOD)) / 1000:g} s.",
        )


def _add_noise(column: Floats, name: str, experiment: Experiment) -> None:
    """Add white noise. The channel's name seeds it, so it does not depend on what else is recorded."""
    random = np.random.default_rng([experiment.seed, zlib.crc32(name.encode()), _NOISE_STREAM])
    column += random.normal(0, experiment.noise * column.std(), len(column))
