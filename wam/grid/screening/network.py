"""A case's solved network as plain arrays."""

import re
from io import BytesIO
from typing import NamedTuple

import numpy as np

from wam.core.arrays import Bools, Complexes, Floats, Ints
from wam.grid.cache import cache_entry, read_entry, write_entry
from wam.grid.case import Case


class Arrays(NamedTuple):
    """Everything is in pu on the system base, and in the order of the case's buses, branches and units."""

    mva: Floats
    voltages: Complexes
    loads: Complexes
    shunts: Complexes
    is_star: Bools
    """Marks the buses that were added as the star points of three-winding transformers."""
    ends: Ints
    admittances: Complexes
    """For each branch, the 2×2 matrix from its ends' voltages to the currents that enter it. It is zero if open."""
    is_transformer: Bools
    unit_buses: Ints
    outputs: Complexes
    ratings: Floats
    inertias: Floats
    """M = 2H of each unit, or zero if it has no rotor."""
    capacities: Floats
    is_converter: Bools
    is_slack: Bools
    set_points: Floats
    reactive_limits: Floats
    """The least and the most reactive power of each unit. They are infinite where they do not count."""


def solved_arrays(case: Case) -> Arrays:
    """The case's arrays, from the cache if they are there."""
    entry = cache_entry("networks", ".npz", case.hash)
    if kept := read_entry(entry):
        return Arrays(**np.load(BytesIO(kept)))
    arrays = _read_arrays(case)
    np.savez(packed := BytesIO(), **arrays._asdict())
    write_entry(entry, packed.getvalue())
    return arrays


def _read_arrays(case: Case) -> Arrays:
    from wam.grid.andes_adapter.system import build_system, quiet_andes
    from wam.grid.dispatch import find_sources
    from wam.grid.power_flow import solve_power_flow
    from wam.grid.reactive_limits import _plants
    from wam.grid.small_signal.network import read_network

    with quiet_andes():
        system = build_system(case.records, case.name)
        solve_power_flow(system, case.name)
        network = read_network(system, case)
        capacities = [source.capacity / network.mva for source in find_sources(case)]
    set_points, limits = abs(network.voltages), np.tile([-np.inf, np.inf], (len(case.units), 1))
    place = {unit.static: at for at, unit in enumerate(case.units)}
    for plant in _plants(system, case.records):
        set_points[system.Bus.uid[plant.bus]] = plant.set_point
        for model, at in plant.units:
            limits[place[model.idx.v[at]]] = model.qmin.v[at], model.qmax.v[at]
    kilovolts, line = network.kilovolts[network.ends], system.Line
    return Arrays(
        mva=np.array(network.mva),
        voltages=network.voltages,
        loads=network.loads,
        shunts=network.shunts,
        is_star=np.array([bool(re.fullmatch(r"\d+-\d+-\d+", str(name))) for name in system.Bus.name.v])
        & (network.kilovolts == 1),
        ends=network.ends,
        admittances=network.admittances * network.closed[:, None, None],
        is_transformer=(line.trans.v != 0) | (line.tap.v != 1) | (kilovolts[:, 0] != kilovolts[:, 1]),
        unit_buses=network.unit_buses,
        outputs=network.outputs,
        ratings=network.ratings,
        inertias=np.array(
            [0.0 if u.machine is None else system.SynGen.get("M", u.machine) for u in case.units]
        ),
        capacities=np.array(capacities),
        is_converter=np.array([unit.converter is not None for unit in case.units]),
        is_slack=np.array([unit.static in system.Slack.uid for unit in case.units]),
        set_points=set_points.astype(float),
        reactive_limits=limits,
    )
