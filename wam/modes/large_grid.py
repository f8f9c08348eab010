"""The lightly damped modes of a large grid, which a few principal components hide or merge."""

from collections.abc import Sequence

import numpy as np

from wam.core.arrays import Complexes
from wam.modes.poles import Pole, band, continuous, damping, nearest, oscillates
from wam.modes.preprocessing import MOST_COMPONENTS, ModeSignals, principal_runs, regress
from wam.modes.state_space.subspace import Moments, Subspace

_COMPONENTS = 16
_LAGS, _FUTURE = 12, 8
_ORDERS = (48, 56, 64)
"""Each component brings about one mode of two states, and the loads' and controls' states need as many again."""
_ROWS_PER_REGRESSOR = 8
"""With fewer rows, chance correlations between past and future give false poles."""
_LIGHT_DAMPING = 0.08
"""Better damped modes overlap too much for this fit, and are left to the fit of a few components."""
_LEAST_MEMORY = 0.3
"""A component whose successive samples correlate less is mostly measurement noise."""
_SAME_POLE = 0.01
"""A true mode moves by less than this share of its magnitude between the orders and the two pasts."""
_LEAST_LIKENESS = 0.7
"""A mode's own signal must keep this share of the correlation, beyond the lags fitted, that its pole implies."""
_INFLATION = 1.5
"""Noise and neighbours raise a pole's variance over the bound for a mode that is seen alone."""
_FEWEST_CYCLES = 30


def weak_poles(signals: ModeSignals) -> list[Pole]:
    """Return the lightly damped poles, with eigenvectors over the channels, if many components swing."""
    if len(signals.names) <= MOST_COMPONENTS:
        return []
    span, rate = _LAGS + _FUTURE, signals.rate_hz
    runs = principal_runs(signals, _COMPONENTS)
    if not runs:
        return []
    joined = np.concatenate([run.components for run in runs])
    swinging = np.mean(joined[1:] * joined[:-1], axis=0) > _LEAST_MEMORY
    width = int(swinging.sum())
    if width <= MOST_COMPONENTS or len(joined) - span * len(runs) < _ROWS_PER_REGRESSOR * _LAGS * width:
        return []
    parts = [run.components[:, swinging] for run in runs]
    moments = Moments.of(parts, span, 0, np.full(width, 1e-6))
    pasts = Subspace(moments, _FUTURE), Subspace(moments.latest(span - 4), _FUTURE - 2)
    model, *others = (past.model(order * width // _COMPONENTS) for past in pasts for order in _ORDERS)
    checks = [other.poles(rate) for other in others]
    values, vectors = np.linalg.eig(model.transition)
    stable = model.stabilised()
    states = [stable.states(part) for part in parts]
    steps = np.concatenate([np.diff(each, axis=0)[span:] for each in states])
    readout = regress(steps, np.concatenate([np.diff(run.channels, axis=0)[span:] for run in runs]))
    seconds, found = len(joined) / rate, []
    limits = max(band(rate)[0], _FEWEST_CYCLES / seconds), band(rate)[1]
    for pole, left, right in zip(continuous(values, rate), np.linalg.pinv(vectors), vectors.T, strict=True):
        if not oscillates(pole, limits) or damping(pole) > _LIGHT_DAMPING:
            continue
        same = np.array([pole, *(nearest(poles, pole) for poles in checks)])
        centre = complex(np.median(same.real), np.median(same.imag))
        if np.median(np.abs(same[1:] - pole)) > _SAME_POLE * abs(pole):
            continue
        if _rings([each @ left for each in states], centre / rate):
            # A mode that is seen alone has a variance of its decay rate over the record's length in each part.
            variance = _INFLATION * max(-centre.real, 1 / seconds) / seconds
            spread = np.median(np.abs(same - centre)) ** 2
            found.append(Pole.about(centre, (variance + spread) * np.eye(2), readout @ right))
    return found


def _rings(swings: Sequence[Complexes], pole: complex) -> bool:
    """Say whether a mode's own signal remembers as long as its pole, in units of samples, says."""
    lag = int(np.clip(1 / max(-pole.real, 1e-9), _LAGS + _FUTURE, 50))
    kept = sum(np.vdot(swing[:-lag], swing[lag:]) for swing in swings)
    whole = sum(np.vdot(swing[:-lag], swing[:-lag]).real for swing in swings)
    return bool((kept / whole / np.exp(pole * lag)).real > _LEAST_LIKENESS)


def with_weak_poles(poles: Sequence[Pole], weak: Sequence[Pole]) -> list[Pole]:
    """Add the weak poles, and drop each other pole whose peak holds one, since it is that one or a blend."""
    kept = [pole for pole in poles if not any(_is_covered(pole.value, each.value) for each in weak)]
    return sorted([*kept, *weak], key=lambda pole: pole.value.imag)


def _is_covered(pole: complex, weak: complex) -> bool:
    # A pole with twice the greatest weak damping is a mode of its own, whose broad peak may hold others.
    reach = 2 * max(abs(pole.real), _SAME_POLE * abs(pole))
    return damping(pole) < 2 * _LIGHT_DAMPING and abs(pole.imag - weak.imag) < reach
