"""Takes over from a model of a probed record while that predicts worse than a plainer one.

A close fit to a clean record relies on delicate cancellations, so it amplifies noise that training lacked, and
it pulls towards the training mean. Its stand-in is a linear model of changes that was fitted under added noise.
That in turn gives way to repeating the last sample.

Each of the two keeps a *debt*: its recent squared errors, less those of its stand-in. It is used while the debt,
with the square of their present disagreement, stays within an allowance. So a wild prediction is dropped before
its error is known, and a model that does well is left exactly as it is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wam.core.arrays import Floats
from wam.core.jit import jit
from wam.identify.caution import remembered
from wam.identify.dynamics import Dynamics
from wam.identify.vector_operations import inner

_ALLOWANCE = 9
"""The debt allowed for each step ahead, in squares of the usual change: about 4% of what repeating loses."""
_MOST_DEBT = 3
"""In allowances. The limit lets a model come back soon after one wild sample."""


@dataclass(frozen=True, eq=False)
class Fallback:
    """The stand-in for a model of levels."""

    lags: int
    inputs: int
    weights: Floats
    usual: Floats
    """The root mean square of each output's change in training."""

    @cached_property
    def dynamics(self) -> Dynamics:
        return Dynamics.linear(self.lags, self.inputs, self.weights, np.zeros((0, 0)))

    @property
    def allowance(self) -> Floats:
        """Each output's allowance for one step ahead."""
        return _ALLOWANCE * self.usual**2

    def guarding(self, predicted: Floats, run: Floats, steps: int) -> Floats:
        """Replace the untrusted among the predictions of a run's last rows, each made `steps` rows before."""
        if not (count := len(predicted)):
            return predicted
        outputs = run[-count - steps :, self.inputs :]
        plain = self.dynamics.forecast(run[1 - count - steps - self.lags :], steps)
        tiers = np.stack([outputs[:count], plain, predicted], axis=1)
        return _guarded(tiers, np.array(outputs[steps:]), self.allowance * steps, steps, remembered(steps))


@inner
def choose(tiers: Floats, debts: Floats, allowance: Floats, chosen: Floats) -> None:
    """Take for each output the best trusted of `tiers`, whose rows are the last sample, stand-in and model."""
    for i in range(len(chosen)):
        chosen[i] = tiers[0, i]
        for tier in range(2):
            if debts[tier, i] + (tiers[tier + 1, i] - chosen[i]) ** 2 <= allowance[i]:
                chosen[i] = tiers[tier + 1, i]


@inner
def settle(tiers: Floats, debts: Floats, allowance: Floats, actual: Floats, memory: int) -> None:
    """Add to the debts what the `tiers` lost on one sample."""
    for i in range(len(actual)):
        most, plainer = _MOST_DEBT * allowance[i], tiers[0, i]
        for tier in range(2):
            own = tiers[tier + 1, i]
            debt = debts[tier, i] * (1 - 1 / memory) + (own - actual[i]) ** 2 - (plainer - actual[i]) ** 2
            debts[tier, i] = debt if debt < most else most
            if debts[tier, i] <= allowance[i]:
                plainer = own


@jit()
def _guarded(tiers: Floats, actual: Floats, allowance: Floats, steps: int, memory: int) -> Floats:
    chosen, debts = np.empty(actual.shape), np.zeros((2, len(allowance)))
    for row in range(len(actual)):
        if row >= steps:
            settle(tiers[row - steps], debts, allowance, actual[row - steps], memory)
        choose(tiers[row], debts, allowance, chosen[row])
    return chosen
