"""The error of a PMU: white noise on each phasor, and a fixed error in each instrument transformer.

A phasor X is read as X (1 + bias + noise), with both terms complex. Every channel that comes from one phasor shares
its error, so the recorded powers are those of the recorded voltages and currents.
"""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wam.core.arrays import Floats
from wam.grid.inventory import label
from wam.grid.simulation.channels import Meter
from wam.grid.simulation.experiment import Experiment

_STREAM = 3
"""The number of the random stream, which keeps this error independent of the probing and the other noise."""
_CURRENT_FLOOR = 0.1
"""In pu. A PMU's noise stops falling with the current, since its converter's range is fixed. IEEE C37.118.1
asks for its accuracy down to a tenth of the rated current, and the system's base stands in for that rating."""


def flow_buses(meters: Sequence[Meter]) -> list[Any]:
    """The buses at which flows are recorded. Their voltages turn those flows into currents."""
    return list(dict.fromkeys(meter.bus for meter in meters if meter.bus is not None))


def add_pmu_error(
    meters: Sequence[Meter],
    columns: Floats,
    voltages: Mapping[Any, Floats],
    mva: float,
    experiment: Experiment,
) -> None:
    """Turn true channels into a PMU's readings, in place. `voltages` has the true voltage at each flow's bus."""
    by_name = {meter.channel.name: column for meter, column in zip(meters, columns.T, strict=True)}
    for meter, column in zip(meters, columns.T, strict=True):
        prefix, _, place = meter.channel.name.partition("_")
        if prefix == "v":
            column *= abs(_read(f"v_{place}", experiment))
        elif prefix == "theta":
            column += np.angle(_read(f"v_{place}", experiment), deg=True)
        elif prefix == "f":  # A fixed error in the angle drops out of its change from sample to sample.
            turns = np.angle(_read(f"v_{place}", experiment)) / math.tau
            column[1:] += np.diff(turns) * experiment.rate
        elif prefix == "i":
            current = _read(f"i_{place}", experiment, column, _CURRENT_FLOOR)
            column[:] = abs(current)
            by_name[f"phi_{place}"] += np.angle(current, deg=True)
        elif prefix == "p":
            reactive, true_voltage = by_name[f"q_{place}"], voltages[meter.bus]
            power = column + 0.0 + 1j * (reactive + 0.0)  # An open line's power may be −0, whose angle is π.
            voltage = _read(f"v_{label(meter.bus)}", experiment, true_voltage)
            current = _read(f"i_{place}", experiment, abs(power) / (mva * true_voltage), _CURRENT_FLOOR)
            power = mva * voltage * current.conj() * np.exp(1j * np.angle(power))
            column[:], reactive[:] = power.real, power.imag


def _read(name: str, experiment: Experiment, size: Floats | float = 1.0, floor: float = 0.0) -> Any:
    """The readings of a phasor of this size, turned so that its true angle is zero.

    The phasor's name seeds the error, so it does not depend on what else is recorded.
    """
    random = np.random.default_rng([experiment.seed, zlib.crc32(name.encode()), _STREAM])
    area, turn = random.random(2)
    bias = experiment.pmu_bias * math.sqrt(area) * np.exp(1j * math.tau * turn)  # Uniform over a disc.
    noise = random.normal(0, experiment.pmu_noise / math.sqrt(2), 2 * experiment.samples).view(complex)
    return size * (1 + bias) + np.maximum(size, floor) * noise
