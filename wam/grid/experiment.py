"""What is done to a case, and how it is sampled."""

import math
from dataclasses import dataclass

import numpy as np

from wam.arrays import Floats
from wam.errors import WamError
from wam.grid.probing import prbs

MOST_VALUES = 2e9


@dataclass(frozen=True)
class Experiment:
    duration: float = 120.0
    """Seconds."""
    rate: float = 10.0
    """Samples a second."""
    amplitude: float = 0.05
    """Of the PRBS on each Vref, in pu. Zero turns probing off."""
    bit: float = 0.2
    """Seconds for which each PRBS bit is held."""
    step: float = 0.01
    """The longest integration step in seconds. It is shortened to fit a whole number into a sample."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("duration", "rate", "bit", "step"):
            if not 0 < getattr(self, name) < math.inf:
                raise WamError(f"{name}: must be above 0, not {getattr(self, name):g}.")
        if not 0 <= self.amplitude <= 1:
            raise WamError(f"amplitude: must be from 0 to 1 pu, not {self.amplitude:g}.")
        if self.seed < 0:
            raise WamError(f"seed: must be 0 or more, not {self.seed}.")
        if self.duration * self.rate > MOST_VALUES:
            raise WamError(f"duration: the record would hold over {MOST_VALUES:.0e} values. Shorten it.")
        if self.samples < 2:
            raise WamError(f"duration: {self.duration:g} s holds fewer than two samples at {self.rate:g} Hz.")
        samples_in_bit = self.bit * self.rate
        if self.amplitude and not math.isclose(samples_in_bit, round(samples_in_bit), rel_tol=1e-3):
            raise WamError(
                f"bit: {self.bit:g} s is not a whole number of samples at {self.rate:g} Hz, so the record "
                f"could not show the probing. Use {math.ceil(samples_in_bit) / self.rate:.4g} s."
            )

    @property
    def samples(self) -> int:
        return math.ceil(self.duration * self.rate - 1e-6)

    @property
    def steps_in_sample(self) -> int:
        return max(1, math.ceil(1 / (self.rate * self.step) - 1e-6))

    def probing(self, machines: int) -> Floats:
        """Each machine's change of Vref at each sample."""
        signal = np.zeros((self.samples, machines))
        if self.amplitude:
            bit_of_sample = np.arange(self.samples) // round(self.bit * self.rate)
            for machine in range(machines):
                signal[:, machine] = (
                    self.amplitude * prbs(bit_of_sample[-1] + 1, self.seed, machine)[bit_of_sample]
                )
        return signal
