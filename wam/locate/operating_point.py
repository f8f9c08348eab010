"""Moves a network to the operating point that the PMUs show, by weighted least squares.

This is a state estimate in which the case's own loads and outputs are weak measurements, so it needs no
observability. Errors are standard deviations in pu.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from wam.core.arrays import Bools, Complexes, Floats, Ints
from wam.core.linear_grid import Network, Sparse, real_form, scaling, selection

_VOLTAGE_ERROR, _CURRENT_ERROR, _CURRENT_FLOOR = 0.005, 0.02, 0.05
"""Those of instrument transformers, and for currents also those of the branches' impedances."""
_LOAD_ERROR, _OUTPUT_ERROR, _SET_POINT_ERROR = 0.1, 0.15, 0.01
"""How far a planning case lies from a given hour: as shares of each load and unit, and in pu of voltage."""
_BALANCE_ERROR = 1e-3
_OUTLYING = 5.0
"""In standard deviations. A phasor that misses by more counts less and less, as in Cauchy's distribution."""
_MOST_OUTLYING, _MOST_MOVED = 1 / 3, 5.0
"""The fit is poor if more of the phasors are outlying, or if the loads and units move by more deviations."""
_NO_CURRENT = 2e-3
_PLAIN_STEPS, _MOST_STEPS, _LONGEST_STEP, _SETTLED = 4, 25, 0.5, 1e-4
_DRAWS = 40


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    network: Network
    turn: complex
    """What the measured phasors are multiplied by to share the network's reference angle."""
    outlying: Bools
    fits: bool
    voltage_errors: Complexes
    """Random draws of the error that remains in the bus voltages, in a column each."""


def readings(network: Network, sites: Ints) -> Sparse:
    """The matrix from the bus voltages to the phasors at these sites."""
    count = len(network.buses)
    return scipy.sparse.vstack([scipy.sparse.eye_array(count), network.branch_currents()], format="csr")[
        sites
    ]


def fit_operating_point(network: Network, sites: Ints, measured: Complexes) -> OperatingPoint:
    """Fit the network to the phasors measured at these sites. A branch that carries no current is opened."""
    count = len(network.buses)
    is_voltage = sites < count
    network = _opened(network, (sites[~is_voltage & (np.abs(measured) < _NO_CURRENT)] - count) // 2)
    turn = np.exp(1j * np.angle(np.vdot(measured[is_voltage], network.voltages[sites[is_voltage]])))
    measured, reading, schedule = measured * turn, readings(network, sites), _Schedule(network)
    errors = np.where(is_voltage, _VOLTAGE_ERROR, _CURRENT_FLOOR + _CURRENT_ERROR * np.abs(measured))
    voltages = network.voltages
    for step in range(_MOST_STEPS):
        # The unknowns are the logarithms of the voltages, so that a large turn of an area is a straight step.
        modelled, slopes = reading @ voltages, reading @ scipy.sparse.diags_array(voltages)
        misses, per = measured - modelled, np.ones(len(sites), dtype=complex)
        misses[is_voltage] = np.log(measured[is_voltage] / modelled[is_voltage] + 1e-9)
        per[is_voltage] = 1 / modelled[is_voltage]
        weights = 1 / errors / np.hypot(1, np.abs(misses) / errors / _OUTLYING * (step >= _PLAIN_STEPS))
        weights *= is_voltage | (step >= _PLAIN_STEPS // 2)  # Currents mean little until the angles are near.
        moved, moving = schedule.misses(voltages)
        slopes = scipy.sparse.vstack([real_form(slopes * (per * weights)[:, None]), moving], format="csr")
        gain = scipy.sparse.linalg.splu((slopes.T @ slopes).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        change = gain.solve(slopes.T @ np.r_[(misses * weights).view(float), moved]).view(complex)
        largest = np.abs(change).max()
        voltages = voltages * np.exp(change * min(1, _LONGEST_STEP / (largest + 1e-12)))
        if largest < _SETTLED and step > _PLAIN_STEPS:
            break
    outlying = np.abs(misses) > _OUTLYING * errors
    strain = np.sqrt(moved @ moved / min(2 * len(sites), len(moved)))
    draws = gain.solve(slopes.T @ np.random.default_rng(0).standard_normal((slopes.shape[0], _DRAWS)))
    return OperatingPoint(
        schedule.dispatched(voltages),
        complex(turn),
        outlying,
        bool(outlying.mean() <= _MOST_OUTLYING and strain <= _MOST_MOVED),
        voltages[:, None] * (draws[::2] + 1j * draws[1::2]),
    )


def _opened(network: Network, idle: Ints) -> Network:
    """Open those of these branches that should carry current, unless that would split the network."""
    flows = np.abs(network.branch_currents() @ network.voltages).reshape(-1, 2).min(axis=1)
    for branch in np.unique(idle[flows[idle] > 10 * _NO_CURRENT]):
        network = without_branch(network, int(branch))
    return network


def without_branch(network: Network, branch: int) -> Network:
    """The network with a branch open, or as it is if that would split it."""

    def parts(closed: Bools) -> int:
        links = (np.ones(closed.sum()), tuple(network.ends[closed].T))
        graph = scipy.sparse.csr_array(links, shape=(len(network.buses),) * 2)
        return int(scipy.sparse.csgraph.connected_components(graph, directed=False)[0])

    closed = network.closed & (np.arange(len(network.closed)) != branch)
    return replace(network, closed=closed) if parts(closed) == parts(network.closed) else network


def without_unit(network: Network, unit: int) -> Network:
    running = network.running & (np.arange(len(network.running)) != unit)
    return replace(network, running=running, outputs=network.outputs * running)


def output_errors(network: Network) -> Floats:
    """How far each unit's output may lie from the case's. One that idles there may be running now."""
    size = np.maximum(np.abs(network.outputs.real), 0.1 * network.ratings)
    return np.asarray(_OUTPUT_ERROR * size * network.running)


class _Schedule:
    """The case's injections and set points, as weak measurements of the bus voltages."""

    def __init__(self, network: Network) -> None:
        self._network, self._admittances, count = network, network.bus_currents(), len(network.buses)
        self._at_buses = selection(network.unit_buses, count).T
        self._injected = self._at_buses @ network.outputs - network.loads
        self._of_loads, self._of_units = (
            (_LOAD_ERROR * np.abs(network.loads)) ** 2,
            output_errors(network) ** 2,
        )
        self._variances = self._of_loads + self._at_buses @ self._of_units + _BALANCE_ERROR**2
        self._held = self._at_buses @ network.running.astype(float) > 0
        # A unit gives whatever reactive power holds its voltage.
        reactive = np.where(self._held, 0, 1 / np.sqrt(self._of_loads + _BALANCE_ERROR**2))
        self._weights = np.column_stack([1 / np.sqrt(self._variances), reactive]).ravel()

    def misses(self, voltages: Complexes) -> tuple[Floats, Sparse]:
        """The weighted misses, and their slopes with respect to the logarithms of the voltages."""
        powers, held = self._powers(voltages), np.flatnonzero(self._held)
        slopes = scaling(powers) + scaling(voltages, True) @ real_form(self._admittances * voltages)
        set_points = np.log(np.abs(self._network.voltages / voltages))[held] / _SET_POINT_ERROR
        return (
            np.r_[(self._injected - powers).view(float) * self._weights, set_points],
            scipy.sparse.vstack(
                [slopes * self._weights[:, None], selection(2 * held, slopes.shape[1], 1 / _SET_POINT_ERROR)]
            ),
        )

    def dispatched(self, voltages: Complexes) -> Network:
        """The network at these voltages. Each bus's change is shared out by how uncertain its parts were."""
        network, change = self._network, self._powers(voltages) - self._injected
        shared = change.real / self._variances
        loads = (
            network.loads - shared * self._of_loads - 1j * change.imag * (~self._held & (self._of_loads > 0))
        )
        outputs = network.outputs + shared[network.unit_buses] * self._of_units
        return replace(network, voltages=voltages, loads=loads, outputs=outputs)

    def _powers(self, voltages: Complexes) -> Complexes:
        return np.asarray(voltages * np.conj(self._admittances @ voltages))
