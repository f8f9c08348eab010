"""Turns a case into plain arrays: its network, and its linearised equations at any operating point."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from wam.core.arrays import Complexes, Ints
from wam.core.linear_grid import LinearGrid, Network, Sparse, parts, scaling
from wam.core.progress import Progress, silent
from wam.grid.andes_adapter.system import System, build_system, initialise, quiet_andes
from wam.grid.case import Case
from wam.grid.inventory import line_name
from wam.grid.power_flow import solve_power_flow
from wam.grid.records import Records, dc_terminals
from wam.grid.small_signal.equations import LinearEquations


def solved_network(case: Case, progress: Progress = silent) -> Network:
    """The network at the case's own operating point."""
    with quiet_andes():
        system = build_system(case.records, case.name, progress)
        solve_power_flow(system, case.name)
        return read_network(system, case)


def linear_grid(case: Case, point: Network, progress: Progress = silent) -> LinearGrid:
    """Linearise a case at the loads, outputs, voltages and switching of another state of its network.

    Raises `CaseError` if that has no power flow.
    """
    with quiet_andes():
        system = build_system(_moved(case, point), case.name, progress)
        idle = {unit.static for unit, running in zip(case.units, point.running, strict=True) if not running}
        for model in (model for model in system.models.values() if "gen" in model.idx_params):
            for idx in (idx for idx, static in zip(model.idx.v, model.gen.v, strict=True) if static in idle):
                model.set_status(idx, 0)
        solve_power_flow(system, case.name)
        # ANDES zeroes the admittances of an open branch, which may yet be closed again.
        network = replace(read_network(system, case), running=point.running, admittances=point.admittances)
        initialise(system, case.name)
        equations = LinearEquations(system, case.units)
    size, volts = np.abs(network.voltages), network.voltages
    balances = _in_pairs(equations.of_buses("a"), equations.of_buses("v"))
    # dV = V (dv / v + j dθ), and a current I into a bus takes V I* from the power that leaves it.
    voltages = scaling(volts) @ _in_pairs(equations.of_buses("v") / size[:, None], equations.of_buses("a"))
    at_units = parts(network.unit_buses)
    powers, own = _in_pairs(equations.of_units("Pe"), equations.of_units("Qe")), volts[network.unit_buses]
    currents = scaling(1 / own.conj(), True) @ powers
    currents -= scaling((network.outputs / own**2).conj(), True) @ voltages.tocsr()[at_units]
    shafts, turbine_powers = equations.shafts()
    return LinearGrid(
        network=network,
        jacobian=equations.jacobian,
        mass=equations.mass,
        injections=-(balances.T @ scaling(volts, True)).tocsc(),
        shafts=shafts.tocsc(),
        fields=equations.of_units("vf", [float(unit.exciter is not None) for unit in case.units]).T.tocsc(),
        voltages=voltages.tocsr(),
        unit_currents=currents.tocsr(),
        momenta=equations.of_units("omega", equations.inertias()),
        turbine_powers=turbine_powers,
        converters=np.array([unit.converter is not None for unit in case.units]),
    )


def read_network(system: System, case: Case) -> Network:
    """The network of a system whose power flow is solved, and whose dynamic models have not been started."""
    bus, line, loads = system.Bus, system.Line, system.PQ
    voltages = bus.v.v * np.exp(1j * bus.a.v)

    def at_buses(positions: Ints, powers: Complexes) -> Complexes:
        total = np.zeros(bus.n, dtype=complex)
        np.add.at(total, positions, powers)
        return total

    def positions(buses: Any) -> Ints:
        return np.array([bus.uid[idx] for idx in buses], dtype=np.int64)

    def of_units(name: str) -> Any:
        return np.array([system.StaticGen.get(name, unit.static, "v") for unit in case.units], dtype=float)

    series, near, far = (getattr(line, f"g{n}").v + 1j * getattr(line, f"b{n}").v for n in ("hk", "h", "k"))
    ratio = line.itap.v * np.exp(1j * line.phi.v)
    blocks = [[(near + series) * line.itap2.v, -series * ratio], [-series * ratio.conj(), far + series]]
    network = Network(
        name=case.name,
        mva=float(system.config.mva),
        buses=tuple(bus.idx.v),
        kilovolts=bus.Vn.v.copy(),
        voltages=voltages,
        loads=at_buses(positions(loads.bus.v), loads.a.e + 1j * loads.v.e),
        dc_terminals=np.isin(range(bus.n), positions(t["bus"] for t in dc_terminals(case.records).values())),
        shunts=np.zeros(bus.n, dtype=complex),
        branches=tuple(map(line_name, case.branches)),
        ends=np.column_stack([positions(line.bus1.v), positions(line.bus2.v)]),
        admittances=np.moveaxis(np.array(blocks), -1, 0),
        closed=line.u.v != 0,
        units=tuple(unit.name for unit in case.units),
        unit_buses=positions(unit.bus for unit in case.units),
        outputs=(of_units("p") + 1j * of_units("q")) * of_units("u"),
        ratings=of_units("Sn") / system.config.mva,
        running=np.ones(len(case.units), dtype=bool),
    )
    # Whatever else takes power at a bus, such as a capacitor bank, is held as an admittance.
    supplied = (at_buses(network.unit_buses, network.outputs) - network.loads) / voltages
    return replace(network, shunts=(supplied.conj() - network.bus_currents() @ voltages) / voltages)


def _moved(case: Case, point: Network) -> Records:
    """The case's records, with the power flow's data set to this operating point."""
    records, place = dict(case.records), {bus: at for at, bus in enumerate(point.buses)}
    records["Bus"] = [
        row | {"v0": abs(voltage), "a0": angle}
        for row, voltage, angle in zip(records["Bus"], point.voltages, _angles(point), strict=True)
    ]
    records["Line"] = [row | {"u": int(on)} for row, on in zip(records["Line"], point.closed, strict=True)]
    units = {unit.static: at for at, unit in enumerate(case.units)}

    def dispatched(row: Any) -> Any:
        if (at := units.get(row.get("idx"))) is None:
            return row
        bus = records["Bus"][point.unit_buses[at]]
        changes = {"p0": point.outputs[at].real, "v0": bus["v0"]} | ({"a0": bus["a0"]} if "a0" in row else {})
        return row | changes | ({} if point.running[at] else {"u": 0})

    records |= {model: list(map(dispatched, records[model])) for model in ("PV", "Slack") if model in records}
    drawing = [row for row in records.get("PQ", ()) if row.get("u", 1)]
    change = point.loads.copy()
    for row in drawing:
        change[place[row["bus"]]] -= complex(row.get("p0", 0), row.get("q0", 0))
    # The first load at each bus takes the whole change. The others add to it, whichever they are.
    first = {id(row) for row in {row["bus"]: row for row in reversed(drawing)}.values()}

    def loaded(row: Any) -> Any:
        more = change[place[row["bus"]]] if id(row) in first else 0j
        return row | {"p0": row.get("p0", 0) + more.real, "q0": row.get("q0", 0) + more.imag}

    return records | {"PQ": list(map(loaded, records.get("PQ", ())))}


def _angles(point: Network) -> Any:
    """The bus angles, unwrapped along the branches, since a large grid spans more than half a turn."""
    count, (near, far) = len(point.buses), point.ends[point.closed].T
    graph = scipy.sparse.csr_array((np.ones(len(near)), (near, far)), shape=(count, count))
    order, parents = scipy.sparse.csgraph.breadth_first_order(graph, 0, directed=False)
    angles = np.angle(point.voltages)
    for bus in order[1:]:
        angles[bus] = angles[parents[bus]] + np.angle(point.voltages[bus] / point.voltages[parents[bus]])
    return angles


def _in_pairs(first: Sparse, second: Sparse) -> Sparse:
    """Interleave the rows of two matrices."""
    count = first.shape[0]
    return scipy.sparse.vstack([first, second], format="csr")[np.arange(2 * count).reshape(2, -1).T.ravel()]
