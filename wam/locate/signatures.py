"""What the PMUs would show of a disturbance anywhere in the grid, at one complex frequency.

The response to an input b is C (sE − J)⁻¹ b. One factorisation, and one solution for each measured channel, give
it for every input at once.
"""

import numpy as np
import scipy

from wam.core.arrays import Complexes, Floats, Ints, Numbers
from wam.core.descriptor import factorise
from wam.core.linear_grid import LinearGrid, Sparse, parts, real_form, scaling, selection
from wam.locate.operating_point import readings
from wam.locate.traces import Measurement

_BLOCK = 64

# The errors of the model's parts, as multiples of that of its inertias.
_GOVERNOR, _EXCITER, _MACHINE, _CONVERTER, _SOURCE = 2.0, 1.0, 1.0, 2.0, 4.0
_LOAD_EXPONENT, _LOAD, _BRANCH, _TRANSDUCER = 3.0, 0.5, 0.1, 0.1


def factors_at(grid: LinearGrid, s: complex | float) -> Sparse:
    return factorise(s * scipy.sparse.diags_array(grid.mass) - grid.jacobian)


class Signatures:
    """The responses of some phasors, each along and across its direction in `about`, as `Traces` gives them."""

    def __init__(self, grid: LinearGrid, sites: Ints, about: Complexes, s: complex | float) -> None:
        self.grid, self.sites, self.s, network = grid, sites, s, grid.network
        self.buses = network.site_buses()[sites]
        self.frames = np.exp(-1j * np.angle(about))
        self._of_voltages = scaling(self.frames) @ real_form(readings(network, sites))
        at_rest = readings(network, sites) @ network.voltages * self.frames
        self.is_voltage = is_voltage = sites < len(network.buses)
        self._turning = (1j * at_rest).view(float)
        self._mean_angle = (1j / np.where(is_voltage, at_rest.conj(), np.inf) / is_voltage.sum()).view(float)
        self._factors, self._type = factors_at(grid, s), np.result_type(s, float)
        self.inputs = scipy.sparse.hstack([grid.injections, grid.shafts, grid.fields], format="csc")
        outputs = (self._of_voltages @ grid.voltages).astype(self._type)
        blocks = (outputs[at : at + _BLOCK].T.toarray() for at in range(0, outputs.shape[0], _BLOCK))
        self.all = self.relative(np.vstack([(self.inputs.T @ self._factors.solve(b, "T")).T for b in blocks]))
        """A column for each of `inputs`."""

    def relative(self, channels: Numbers) -> Numbers:
        """Take the common rotation out of columns of channels."""
        return np.asarray(channels - np.multiply.outer(self._turning, self._mean_angle @ channels))

    def restrict(self, measurement: Measurement, phasors: Ints) -> Measurement:
        """A measurement in the chosen ones of its phasors, which are this object's."""
        rows = parts(phasors)
        values, noise = measurement.values[rows], measurement.noise[rows]
        common = measurement.common_angle + self._mean_angle @ values
        return Measurement(
            measurement.s, self.relative(values), common, self.relative(noise), measurement.doubts[rows]
        )

    def solve(self, inputs: Sparse | Numbers) -> Numbers:
        """All of the model's variables, in response to combinations of `inputs`."""
        driven = self.inputs @ inputs
        dense = driven.toarray() if scipy.sparse.issparse(driven) else driven
        return np.asarray(self._factors.solve(dense.astype(self._type)))

    def of(self, inputs: Sparse) -> Numbers:
        """The channels' responses to combinations of `inputs`, in a column each."""
        return np.asarray((inputs.T @ self.all.T).T)

    def powers(self, buses: Ints, powers: Numbers) -> Sparse:
        """The inputs that inject each of these powers at its bus."""
        currents = np.conj(powers / self.grid.network.voltages[buses])
        size = self.inputs.shape[1]
        return (selection(2 * buses, size, currents.real) + selection(2 * buses + 1, size, currents.imag)).T

    def load_noise(self) -> Numbers:
        """The covariance of the channels if each load varied at random, in proportion to its size."""
        loads = self.grid.network.loads
        buses = np.flatnonzero(loads)
        responses = self.of(self.powers(buses, loads[buses]))
        return np.asarray(responses @ responses.conj().T)

    def timing_errors(self, values: Numbers, common_angle: complex, noise: Floats) -> Numbers:
        """The covariance of the channels if each bus's PMU had its own gain and delay, of relative size 1."""
        buses = np.repeat(self.buses, 2)
        whole = values + self._turning * common_angle
        by_pmu = self.relative(whole[:, None] * (buses[:, None] == np.unique(buses)))
        # A gain that they all share is only the source's size, and must not be able to explain it away.
        shares = (np.abs(values) ** 2 / noise) @ (buses[:, None] == np.unique(buses))
        by_pmu -= np.outer(by_pmu.sum(axis=1), shares / (shares.sum() + 1e-30))
        return np.asarray(by_pmu @ by_pmu.conj().T)

    def load_laws(self, variables: Numbers) -> Numbers:
        """The inputs that stand for a rise of 1 in the voltage exponent of every load's P, and of its Q.

        Cases seldom say how their loads behave, and a wrong guess is wrong at all buses alike.
        """
        network = self.grid.network
        swell = (scaling(1 / network.voltages) @ (self.grid.voltages @ variables))[::2]
        parts = (network.loads.real + 0j, 1j * network.loads.imag)
        return np.column_stack([self.powers(np.arange(len(swell)), part) @ swell for part in parts])

    def model_errors(self, variables: Numbers, source: Numbers) -> tuple[Sparse, Floats]:
        """The covariances of the inputs and of the channels that stand for the model's errors in this response.

        A wrong parameter acts as a source at its own device, in proportion to how much that device moves.
        """
        grid, network = self.grid, self.grid.network
        voltages = grid.voltages @ variables
        local = scaling(1 / network.voltages) @ voltages
        swell, swing = local[::2], local[1::2]
        units = grid.unit_currents @ variables
        turned = 1j * np.conj(network.outputs / network.voltages[network.unit_buses])
        units = units - turned.view(float) * np.repeat(swing[network.unit_buses], 2)
        at_buses = np.abs(network.loads) ** 2 * (
            np.abs(_LOAD_EXPONENT * swell) ** 2 + np.abs(_LOAD * (swing - swing.mean())) ** 2
        )
        at_buses += np.bincount(
            network.unit_buses,
            np.where(grid.converters, _CONVERTER, _MACHINE) ** 2 * _pair_squares(units),
            len(at_buses),
        )
        at_buses += _SOURCE**2 * _pair_squares(source[: 2 * len(at_buses)])
        series = _BRANCH**2 * _pair_squares(real_form(network.branch_currents()[::2]) @ voltages)
        along = selection(network.ends[:, 0], len(at_buses)) - selection(network.ends[:, 1], len(at_buses))
        currents = scipy.sparse.diags_array(at_buses) + along.T @ (along * series[:, None])
        shafts = np.abs(self.s * (grid.momenta @ variables)) ** 2
        shafts += np.abs(_GOVERNOR * (grid.turbine_powers @ variables)) ** 2
        fields = np.abs(_EXCITER * (grid.fields.T @ variables)) ** 2
        inputs = [scipy.sparse.kron(currents, np.eye(2) / 2), scipy.sparse.diags_array(np.r_[shafts, fields])]
        channels = _TRANSDUCER**2 * _pair_squares(self.relative(self._of_voltages @ voltages))
        return scipy.sparse.block_diag(inputs, format="csr"), np.repeat(channels, 2) / 2


def _pair_squares(parts: Numbers) -> Floats:
    return np.asarray((np.abs(parts) ** 2).reshape(-1, 2).sum(axis=1))
