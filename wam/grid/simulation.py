"""Runs an experiment with ANDES's own integrator, stepped on the recording's time grid."""

from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from wam.errors import WamError
from wam.grid.andes_system import System, build_system, initialise, quiet_andes
from wam.grid.case import Case, speed_addresses
from wam.grid.experiment import Experiment
from wam.grid.operating_point import solve_power_flow
from wam.progress import Progress, silent
from wam.recording import Channel, Recording

_INSTANT = 1e-7
"""A step so short that only the algebraic variables move. Without one, an input acts half a step late."""


def simulate(case: Case, experiment: Experiment, progress: Progress = silent) -> Recording:
    case.require_trust()
    with quiet_andes():
        system = build_system(case.records, case.name, progress)
        solve_power_flow(system, case.name)
        initialise(system, case.name)
        config = system.TDS.config
        config.tol, config.linesearch, config.max_iter = 1e-6, 0, 30

        speeds = speed_addresses(system)
        exciters = {
            str(machine): (model.vref0.v, i)
            for model in system.Exciter.models.values()
            for i, machine in enumerate(model.syn.v)
        }
        references = [values[i] for values, i in exciters.values()]
        probing = experiment.probing(len(exciters))
        outputs = np.empty((experiment.samples, len(speeds)))
        step = 1 / (experiment.rate * experiment.steps_in_sample)
        label = f"Simulating {experiment.duration:g} s" + (
            f" at {case.transfer_mw:.0f} MW" if case.transfer_mw else ""
        )
        held = np.zeros(len(exciters))
        for k, inputs in enumerate(probing):
            outputs[k] = system.dae.x[list(speeds.values())] - 1
            lead = 0.0
            if (inputs != held).any():
                held, lead = inputs, _INSTANT
                for (values, i), reference, change in zip(exciters.values(), references, inputs, strict=True):
                    values[i] = reference + change
                _advance(system, lead, case.name)
            for j in range(experiment.steps_in_sample):
                system.dae.set_t((k * experiment.steps_in_sample + j + 1) * step)
                _advance(system, step - lead, case.name)
                lead = 0.0
            if np.ptp([angle for m in system.SynGen.models.values() for angle in m.delta.v]) > np.pi:
                raise WamError(
                    f"{case.name}: synchronism is lost at {system.dae.t:.2f} s. Lower the amplitude."
                )
            progress(label, k + 1, experiment.samples)

    channels = [Channel(f"dvref_{name}", "pu", "input") for name in exciters]
    channels += [Channel(f"dw_{name}", "pu", "output") for name in speeds]
    origin = {"case": case.name, "case_hash": case.hash, "transfer_mw": case.transfer_mw}
    origin |= asdict(experiment) | {"step": step, "engine": "andes", "andes_version": version("andes")}
    return Recording(
        np.hstack([probing, outputs]),
        tuple(channels),
        experiment.rate,
        origin=origin,
        source=f"{case.name}, simulated",
    )


def _advance(system: System, seconds: float, source: str) -> None:
    system.TDS.h = seconds
    if not system.TDS.itm_step():
        raise WamError(
            f"{source}: the equations have no solution at {system.dae.t:.2f} s. Lower the amplitude."
        )
    system.b_update(system.exist.pflow_tds)
