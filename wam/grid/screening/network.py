"""A case's solved network as plain arrays, which answer what a screening asks without simulating."""

from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from wam.core.arrays import Bools, Complexes, Floats, Ints
from wam.grid.cache import cache_entry, read_entry, write_entry
from wam.grid.case import Case

_SUBTRANSIENT_REACTANCE = 0.25
"""In pu on a machine's rating. A typical value serves, since it only ranks the two ends of a branch."""


class Arrays(NamedTuple):
    """Everything is in pu on the system base, and in the order of the case's buses, branches and units."""

    mva: Floats
    voltages: Complexes
    loads: Complexes
    shunts: Complexes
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


class Topology:
    """Finds what a trip cuts off, and how hard a fault at a bus drives the machines."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self._size = arrays, len(arrays.voltages)
        self._closed = np.asarray(arrays.admittances.any(axis=(1, 2)))
        self.islands = self._parts(self._closed)
        """The number of each bus's island."""
        self._machines = np.flatnonzero(arrays.inertias)
        self._factors: Any = None

    def cut_off(self, opened: list[int]) -> Ints:
        """The buses that leave the larger part of their island when these branches open."""
        closed = self._closed.copy()
        closed[opened] = False
        parts = self._parts(closed)
        if parts.max() == self.islands.max():
            return np.zeros(0, np.int64)
        sizes = np.bincount(parts)[parts]
        kept = [
            parts[np.argmax(sizes * (self.islands == island))] for island in range(self.islands.max() + 1)
        ]
        return np.flatnonzero(~np.isin(parts, kept))

    def severity(self, bus: int) -> float:
        """The rate at which a solid fault here begins to feed energy into the rotors' swings against each other.

        Each machine is a voltage behind a reactance, and each load an impedance.
        """
        arrays, machines = self._arrays, self._machines
        at, inertias = arrays.unit_buses[machines], arrays.inertias[machines]
        sources = arrays.ratings[machines] / (1j * _SUBTRANSIENT_REACTANCE)
        if not len(machines):
            return 0.0
        if self._factors is None:
            shunts = arrays.shunts + arrays.loads.conj() / abs(arrays.voltages) ** 2
            np.add.at(shunts, at, sources)
            rows, columns = np.repeat(arrays.ends, 2, axis=1), np.tile(arrays.ends, 2)
            links = csr_array(
                (arrays.admittances.ravel(), (rows.ravel(), columns.ravel())), (self._size,) * 2
            )
            self._factors = splu((links + diags_array(shunts - 1e-9j)).tocsc())
        impedances = self._factors.solve((np.arange(self._size) == bus).astype(complex))
        sag = impedances[at] * arrays.voltages[bus] / impedances[bus]
        internal = arrays.voltages[at] + (arrays.outputs[machines] / arrays.voltages[at]).conj() / sources
        accelerations = -(internal * (sources * sag).conj()).real / inertias
        return float(inertias @ (accelerations - np.average(accelerations, weights=inertias)) ** 2)

    def _parts(self, closed: Bools) -> Ints:
        near, far = self._arrays.ends[closed].T
        links = csr_array((np.ones(len(near)), (near, far)), (self._size,) * 2)
        parts: Ints = connected_components(links, directed=False)[1]
        return parts
