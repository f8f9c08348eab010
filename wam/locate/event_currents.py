"""The currents that stand for each trip, load step and fault, and the PMUs' responses to them.

Each is a current into one or two buses. A trip's current is that which cancels the element's own, as in the
compensation theorem, so no candidate needs a simulation. In real and imaginary parts the network is linear, and so
this holds for large changes too.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from wam.core.arrays import Complexes, Floats, Ints, Numbers
from wam.core.linear_grid import LinearGrid, Network, Sparse, parts, real_form, scaling, selection
from wam.locate.operating_point import OperatingPoint, output_errors
from wam.locate.results import EventKind
from wam.locate.signatures import Signatures, factors_at

_SIZE_ERROR = 0.03
"""However well the PMUs show an element's flow, it is uncertain by this share."""
_LOAD_SHARE, _REACTIVE_SHARE = 0.3, 0.15
"""The usual size of a step as a share of its load, and of the reactive power that goes with it by chance."""
_DIP, _DIP_ERROR, _FRACTIONS = 0.7, 0.35, (0.15, 0.5, 0.85)
"""The usual depth of a fault and its spread, and the places along a branch that are tried."""
_ALMOST = 1 - 1e-6
"""The share of an element that is removed. What it leaves cut off then keeps a solution."""
_BLOCK = 64


class Ways(NamedTuple):
    """Some events of one kind. Each has three columns of currents: its usual one, and two that vary at random."""

    kind: EventKind
    elements: Ints
    """Units, buses or branches. A fault on a branch has the number of buses added."""
    sites: Ints
    """For each, the two buses or branch ends at which its currents enter."""
    currents: Floats
    """For each, a 4×3 matrix."""
    powers: Complexes
    """For each column, the power that the element carried, or that the load took on."""


def list_ways(signatures: Signatures, point: OperatingPoint, buses: Ints, is_fault: bool) -> list[Ways]:
    network = signatures.grid.network
    branches, units, at_buses, at_ends, of_units = _near(
        signatures.grid, signatures.s, tuple(buses), is_fault
    )
    if is_fault:
        return _faults(network, buses, at_buses, branches, at_ends)
    # To the grid, losing a lone unit's transformer is losing the unit.
    links, plants = (
        np.bincount(network.ends[network.closed].ravel()),
        np.bincount(network.unit_buses[network.running]),
    )
    distinct = ~np.isin(
        network.ends[branches], np.intersect1d(np.flatnonzero(links == 1), np.flatnonzero(plants == 1))
    ).any(axis=1)
    branches, at_ends = branches[distinct], at_ends[distinct]
    return [
        _unit_trips(point, network, units, of_units),
        _switchings(point, network, branches, at_ends),
        *_load_steps(network, buses),
    ]


@lru_cache(maxsize=2)
def _near(grid: LinearGrid, s: float, at: tuple[int, ...], is_fault: bool) -> tuple[Any, ...]:
    """The branches and units at some buses, and the grid's responses at all three. Events in a row share them."""
    network, buses = grid.network, np.array(at)
    usable = network.closed if is_fault else network.admittances[:, 0, 1] != 0
    branches = np.flatnonzero(usable & np.isin(network.ends, buses).any(axis=1))
    units = np.flatnonzero(network.running & np.isin(network.unit_buses, buses))
    ends, at_units = network.ends[branches], network.unit_buses[units]
    wanted = (
        (grid.voltages, buses[:, None], buses[:, None]),
        (grid.voltages, ends, ends),
        (grid.unit_currents, units[:, None], at_units[:, None]),
    )
    return branches, units, *_responses(grid, s, *wanted)


def _responses(grid: LinearGrid, s: float, *wanted: tuple[Sparse, Ints, Ints]) -> list[Floats]:
    """For each row of some phasors and some buses, the matrix from currents into the buses to the phasors."""
    found = [np.zeros((len(buses), 2 * read.shape[1], 2 * buses.shape[1])) for _, read, buses in wanted]
    driven = np.unique(np.concatenate([buses.ravel() for *_, buses in wanted]))
    factors, injections = factors_at(grid, s), grid.injections.tocsc()
    for block in np.array_split(driven, 1 + len(driven) // _BLOCK):
        variables = factors.solve(injections[:, parts(block)].toarray(order="F"))
        for (outputs, read, buses), matrices in zip(wanted, found, strict=True):
            rows, sides = np.nonzero(np.isin(buses, block))
            columns = parts(np.searchsorted(block, buses[rows, sides])[:, None])
            values = (outputs @ variables)[parts(read[rows])[:, :, None], columns[:, None]]
            matrices[
                rows[:, None, None], np.arange(matrices.shape[1])[:, None], parts(sides[:, None])[:, None]
            ] = values
    return found


def _real(currents: Complexes) -> Floats:
    """Rows of phasors as twice as many rows of their parts."""
    return np.stack([currents.real, currents.imag], axis=2).reshape(len(currents), 2 * currents.shape[1], 3)


def _at_buses(kind: EventKind, elements: Ints, buses: Ints, currents: Numbers, powers: Complexes) -> Ways:
    return Ways(
        kind, elements, np.column_stack([buses, buses]), np.pad(currents, ((0, 0), (0, 2), (0, 0))), powers
    )


def _unit_trips(point: OperatingPoint, network: Network, units: Ints, responses: Floats) -> Ways:
    buses, outputs = network.unit_buses[units], network.outputs[units]
    # The PMUs show a plant's total at best, so a unit that shares its bus keeps most of its uncertainty.
    errors = (network.voltages[:, None] * np.conj(network.bus_currents() @ point.voltage_errors))[buses]
    own, plant = (
        output_errors(network)[units] ** 2,
        np.bincount(network.unit_buses, output_errors(network) ** 2)[buses],
    )
    share = own / (plant + 1e-12)
    active = np.sqrt(
        own * (1 - share) + share**2 * errors.real.var(axis=1) + (_SIZE_ERROR * outputs.real) ** 2
    )
    reactive = np.hypot(
        errors.imag.std(axis=1),
        0.1 * network.ratings[units] * np.sqrt(1 - share) + _SIZE_ERROR * np.abs(outputs),
    )
    powers = np.column_stack([outputs, active, 1j * reactive])
    before = _real(np.conj(powers / network.voltages[buses, None])[:, None])
    return _at_buses("unit", units, buses, -np.linalg.solve(np.eye(2) + _ALMOST * responses, before), powers)


def _switchings(point: OperatingPoint, network: Network, branches: Ints, impedances: Floats) -> Ways:
    """Open each closed branch, and close each open one."""
    signs = np.where(network.closed[branches], 1, -1)
    ends, admittances = network.ends[branches], network.admittances[branches] * signs[:, None, None]
    flows = (admittances @ network.voltages[ends][..., None])[..., 0]
    # An error in the voltages also turns the phasors together, which changes no flow.
    errors = (
        point.voltage_errors[ends]
        - network.voltages[ends][..., None]
        * (1j * (point.voltage_errors / network.voltages[:, None]).imag)[ends[:, :1]]
    )
    along = network.voltages[ends[:, 0]] / np.abs(network.voltages[ends[:, 0]])
    errors = (admittances @ errors)[:, 0] / along[:, None]
    floor = _SIZE_ERROR * np.abs(flows[:, 0])
    varied = (
        np.column_stack(
            [np.hypot(errors.real.std(axis=1), floor), 1j * np.hypot(errors.imag.std(axis=1), floor)]
        )
        * along[:, None]
    )
    before = np.concatenate([flows[..., None], np.stack([varied, -varied], axis=1)], axis=2)
    as_real = np.kron(admittances.real, np.eye(2)) + np.kron(admittances.imag, np.array([[0, -1], [1, 0]]))
    currents = np.linalg.solve(np.eye(4) - _ALMOST * as_real @ impedances, _real(before))
    powers = network.voltages[ends[:, :1]] * before[:, 0].conj()
    return Ways("line", branches, _ends(network, branches), currents, powers)


def _ends(network: Network, branches: Ints) -> Ints:
    return len(network.buses) + 2 * branches[:, None] + np.arange(2)


def _load_steps(network: Network, buses: Ints) -> list[Ways]:
    """Steps in a load at its own power factor, and the switching of a capacitor or a reactor."""
    loaded, shunted = buses[network.loads[buses] != 0], buses[np.abs(network.shunts[buses]) > 1e-3]
    loads, shunts = _LOAD_SHARE * network.loads[loaded], np.abs(network.shunts[shunted])
    steps = (
        (loaded, np.column_stack([0 * loads, loads, 1j * _REACTIVE_SHARE * np.abs(loads)])),
        (shunted, np.outer(shunts, [0, 0, 1j])),
    )
    return [
        _at_buses("load", at, at, _real(-np.conj(powers / network.voltages[at, None])[:, None]), powers)
        for at, powers in steps
    ]


def _faults(network: Network, buses: Ints, at_buses: Floats, branches: Ints, at_ends: Floats) -> list[Ways]:
    """A fault draws whatever current takes its own voltage down by a share that is not known."""

    def drawn(impedances: Floats, voltages: Complexes) -> Floats:
        return np.asarray(
            np.linalg.solve(
                impedances, _real(np.outer(voltages, [-_DIP, _DIP_ERROR, 1j * _DIP_ERROR])[:, None])
            )
        )

    ways = [
        _at_buses(
            "fault",
            buses,
            buses,
            drawn(at_buses, network.voltages[buses]),
            np.zeros((len(buses), 3), complex),
        )
    ]
    series = -1 / network.admittances[branches, 0, 1][:, None, None]
    series = series.real * np.eye(2) + series.imag * np.array([[0, -1], [1, 0]])
    for far in _FRACTIONS:
        shares = np.kron([[1 - far], [far]], np.eye(2))
        impedances = shares.T @ at_ends @ shares + far * (1 - far) * series
        currents = shares @ drawn(impedances, network.voltages[network.ends[branches]] @ [1 - far, far])
        none = np.zeros((len(branches), 3), complex)
        ways.append(Ways("fault", len(network.buses) + branches, _ends(network, branches), currents, none))
    return ways


def drive(signatures: Signatures, ways: list[Ways]) -> tuple[Sparse, Floats]:
    """The model's inputs and the channels' responses, in three columns for each event."""
    network = signatures.grid.network
    count, sites = len(network.buses), np.concatenate([way.sites for way in ways])
    currents, columns = (
        np.concatenate([way.currents for way in ways]),
        np.arange(3 * len(sites)).reshape(-1, 1, 3),
    )
    rows, columns = np.broadcast_arrays(parts(sites)[:, :, None], columns)
    size = count + network.ends.size
    at_sites = scipy.sparse.csr_array(
        (currents.ravel(), (rows.ravel(), columns.ravel())), shape=(2 * size, 3 * len(sites))
    )
    inputs = (selection(parts(network.site_buses()), signatures.inputs.shape[1]).T @ at_sites).tocsc()
    # A PMU on the branch itself sees the model's current less the one that stands for the event.
    on_branches = real_form(selection(np.where(signatures.sites < count, -1, signatures.sites), size))
    direct = (scaling(signatures.frames) @ on_branches @ at_sites).toarray()
    return inputs, signatures.of(inputs) - direct
