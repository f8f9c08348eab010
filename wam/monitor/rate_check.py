"""Notices that a stream's timestamps run at another rate than the one that it states."""

import numpy as np

from wam.core.arrays import Floats
from wam.core.jit import jit

_STEPS = 20
_ALIKE, _OTHER = 0.35, 0.03
"""Steps that agree within the first part are regular, even with coarse timestamps. Their mean is then good to
half the second."""
_WHOLE = 0.15


class RateCheck:
    def __init__(self) -> None:
        self._times = np.full(_STEPS + 1, np.nan)

    def first_at_another_rate(self, times: Floats, rate_hz: float) -> tuple[int, float] | None:
        """The first of these frames by which the rate has plainly changed, and the rate."""
        row = _first(self._times, times, rate_hz)
        if row < 0:
            return None
        rate = float(_STEPS / (self._times[-1] - self._times[0]))
        self._times[:] = np.nan
        return row, float(round(rate)) if abs(round(rate) / rate - 1) < _OTHER / 2 else float(f"{rate:.3g}")


@jit("monitor/rate_check")
def _first(kept: Floats, times: Floats, rate: float) -> int:
    for row in range(len(times)):
        for at in range(_STEPS):
            kept[at] = kept[at + 1]
        kept[-1] = times[row]
        step = (kept[-1] - kept[0]) / _STEPS
        if step > 0 and abs(step * rate - 1) > _OTHER and (np.abs(np.diff(kept) / step - 1) < _ALIKE).all():
            # Steps of one period and of two are the stated rate with frames lost.
            periods = np.diff(kept) * rate
            if abs(periods.min() - 1) > _WHOLE or abs(periods.max() - 2) > _WHOLE:
                return row
    return -1
