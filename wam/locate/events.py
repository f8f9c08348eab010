"""Ranks every trip, load step and fault by how well it explains a sudden change.

Each is a current into one or two buses. A trip's current is that which cancels the element's own, as in the
compensation theorem, so no candidate needs a simulation. In real and imaginary parts the network is linear, and so
this holds for large changes too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from wam.core.arrays import Complexes, Floats, Ints
from wam.core.linear_grid import Network, Sparse, parts, real_form, scaling, selection
from wam.locate.operating_point import OperatingPoint, output_errors
from wam.locate.residuals import MODEL_ERRORS, Residuals
from wam.locate.results import EventKind
from wam.locate.signatures import Signatures
from wam.locate.traces import Measurement

_MOST_BUSES = 300
"""Only elements at the buses where a free current explains the most are tried in full."""
_PRIORS = {"unit": 1.0, "line": 0.5, "load": 0.2, "fault": 1.0}
"""How often one element has such an event, beside a unit's trip."""
_SIZE_ERROR = 0.03
_LOAD_SHARE, _REACTIVE_SHARE = 0.3, 0.15
"""The usual size of a step as a share of its load, and of the reactive power that goes with it by chance."""
_DIP, _DIP_ERROR, _FRACTIONS = 0.7, 0.35, (0.15, 0.5, 0.85)
_ALMOST = 1 - 1e-6
"""The share of an element that is removed. What it leaves cut off then keeps a solution."""
_PLAIN_ERROR, _PLAIN_WEIGHT = 0.3, 10.0
"""The plain fit lets each phasor be off by this share, and counts as twice this many independent channels."""
_BLOCK = 64


class _Ways(NamedTuple):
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


@dataclass(frozen=True, eq=False)
class EventFit:
    signatures: Signatures
    elements: list[tuple[EventKind, int]]
    scores: Floats
    """The log-likelihood of each."""
    powers: Complexes
    inputs: Sparse
    model_error: float
    evidence: float
    """By how much the best raises the log-likelihood, over noise and a wrong model alone."""


def fit_event(point: OperatingPoint, views: list[tuple[Signatures, Measurement]], is_fault: bool) -> EventFit:
    residuals = [Residuals(*view) for view in views]
    buses = _likely_buses(quickest := residuals[0])
    ways = [_list_ways(signatures, point, buses, is_fault) for signatures, _ in views]
    driven = [_drive(signatures, own) for (signatures, _), own in zip(views, ways, strict=True)]
    elements = [(way.kind, int(element)) for way in ways[0] for element in way.elements]
    priors = np.log([_PRIORS[kind] for kind, _ in elements])
    # The quickest view is the most nearly linear, and a plain fit to it makes the first guess.
    weights = 1 / (quickest.own_noise + (_PLAIN_ERROR * _local_sizes(quickest.measured)) ** 2)
    scores, sizes = _weigh(quickest.measured, driven[0][1], weights[None])
    # The model's errors are sized for a response like the one seen, and would excuse a candidate with none.
    misfits = (np.log(weights).sum() / 2 - scores[0]).clip(1)
    plain = -_PLAIN_WEIGHT * np.log(misfits / misfits.min())
    error, best = len(MODEL_ERRORS) // 3, int((scores[0] + priors).argmax())
    sizes = np.broadcast_to(sizes, (len(MODEL_ERRORS), *sizes.shape[1:]))
    for _ in range(2):
        columns = slice(3 * best, 3 * best + 3)
        for own, (inputs, responses) in zip(residuals, driven, strict=True):
            response = responses[:, columns] @ sizes[error, best]
            error = own.suited_error(response) if own is quickest else own.rescale(response, error)
            own.refine(inputs[:, columns] @ sizes[error, best], response, error)
        measured = np.concatenate([own.basis @ own.measured for own in residuals])
        responses = np.vstack([own.basis @ each for own, (_, each) in zip(residuals, driven, strict=True)])
        weights = np.hstack([1 / own.variances for own in residuals])
        scores, sizes = _weigh(measured, responses, weights)
        error, best = map(int, np.unravel_index((scores + priors + plain).argmax(), scores.shape))
    evidence = scores[error, best] - _weigh(measured, np.zeros((len(measured), 3)), weights)[0].max()
    likeliest, places = sizes[error], np.arange(3 * len(elements))
    return EventFit(
        signatures=quickest.signatures,
        elements=elements,
        scores=scipy.special.logsumexp(scores, axis=0) + priors + plain,
        powers=(np.concatenate([way.powers for way in ways[0]]) * likeliest).sum(axis=1),
        inputs=driven[0][0] @ scipy.sparse.csr_array((likeliest.ravel(), (places, places // 3))),
        model_error=float(MODEL_ERRORS[error]),
        evidence=float(evidence),
    )


def _local_sizes(channels: Floats) -> Floats:
    """For each channel, the size of its whole phasor's change."""
    return np.repeat(np.hypot(channels[::2], channels[1::2]), 2)


def _likely_buses(residuals: Residuals) -> Ints:
    count = len(residuals.signatures.grid.network.buses)
    white = residuals.basis / np.sqrt(residuals.variances[len(MODEL_ERRORS) // 3])[:, None]
    pairs = (white @ residuals.signatures.all[:, : 2 * count]).T.reshape(count, 2, -1)
    products = pairs @ (white @ residuals.measured)
    gains = (products * (np.linalg.pinv(pairs @ pairs.mT) @ products[..., None])[..., 0]).sum(axis=1)
    return np.argsort(-gains)[:_MOST_BUSES]


def _list_ways(signatures: Signatures, point: OperatingPoint, buses: Ints, is_fault: bool) -> list[_Ways]:
    network = signatures.grid.network
    branches = np.flatnonzero(network.closed & np.isin(network.ends, buses).any(axis=1))
    units = np.flatnonzero(network.running & np.isin(network.unit_buses, buses))
    ends, at_units = network.ends[branches], network.unit_buses[units]
    to_voltages = signatures.grid.voltages
    at_buses, at_ends, of_units = _responses(
        signatures,
        (to_voltages, buses[:, None], buses[:, None]),
        (to_voltages, ends, ends),
        (signatures.grid.unit_currents, units[:, None], at_units[:, None]),
    )
    if is_fault:
        return _faults(network, buses, at_buses, branches, at_ends)
    # To the grid, losing a lone unit's transformer is losing the unit.
    links, plants = np.bincount(network.ends[network.closed].ravel()), np.bincount(network.unit_buses[network.running])
    distinct = ~np.isin(ends, np.intersect1d(np.flatnonzero(links == 1), np.flatnonzero(plants == 1))).any(axis=1)
    branches, at_ends = branches[distinct], at_ends[distinct]
    return [
        _unit_trips(point, network, units, of_units),
        _line_trips(point, network, branches, at_ends),
        *_load_steps(network, buses),
    ]


def _responses(signatures: Signatures, *wanted: tuple[Sparse, Ints, Ints]) -> list[Floats]:
    """For each row of some phasors and some buses, the matrix from currents into the buses to the phasors."""
    found = [np.zeros((len(buses), 2 * read.shape[1], 2 * buses.shape[1])) for _, read, buses in wanted]
    driven = np.unique(np.concatenate([buses.ravel() for *_, buses in wanted]))
    for block in np.array_split(driven, 1 + len(driven) // _BLOCK):
        variables = signatures.solve(selection(parts(block), signatures.inputs.shape[1]).T)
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


def _at_buses(kind: EventKind, elements: Ints, buses: Ints, currents: Floats, powers: Complexes) -> _Ways:
    return _Ways(
        kind, elements, np.column_stack([buses, buses]), np.pad(currents, ((0, 0), (0, 2), (0, 0))), powers
    )


def _unit_trips(point: OperatingPoint, network: Network, units: Ints, responses: Floats) -> _Ways:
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


def _line_trips(point: OperatingPoint, network: Network, branches: Ints, impedances: Floats) -> _Ways:
    ends, admittances = network.ends[branches], network.admittances[branches]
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
    return _Ways("line", branches, _ends(network, branches), currents, powers)


def _ends(network: Network, branches: Ints) -> Ints:
    return len(network.buses) + 2 * branches[:, None] + [0, 1]


def _load_steps(network: Network, buses: Ints) -> list[_Ways]:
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


def _faults(network: Network, buses: Ints, at_buses: Floats, branches: Ints, at_ends: Floats) -> list[_Ways]:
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
        ways.append(_Ways("fault", len(network.buses) + branches, _ends(network, branches), currents, none))
    return ways


def _drive(signatures: Signatures, ways: list[_Ways]) -> tuple[Sparse, Floats]:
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


def _weigh(measured: Floats, responses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each event's log-likelihood, and the likeliest multiples of its columns, for each row of weights."""
    columns = responses.reshape(len(responses), -1, 3).copy()
    columns[:, :, 0] = measured[:, None] - columns[:, :, 0]
    products = np.tensordot(weights, columns[..., None] * columns[:, :, None], 1)
    precision, seen = np.eye(2) + products[..., 1:, 1:], products[..., 1:, :1]
    sizes = np.linalg.solve(precision, seen)[..., 0]
    misfit = products[..., 0, 0] - (sizes * seen[..., 0]).sum(axis=-1)
    scores = (np.log(weights).sum(axis=1)[:, None] - misfit - np.linalg.slogdet(precision)[1]) / 2
    return scores, np.concatenate([np.ones((*scores.shape, 1)), sizes], axis=-1)
