"""Each site's expected figure and its swings, from a history in which recent periods count for more.

All sites share one set of weights, and nothing is shrunk. A plan that does better in every period of the
history then always scores better, which estimates made site by site cannot promise.
"""

import numpy as np

from wam.budget.appraisal.assumptions import Assumptions
from wam.budget.estimation.shrinkage import averages
from wam.budget.sites import Sites
from wam.core.arrays import Floats

PREMIUM = 0.25
"""The part of a standard deviation that is given up to avoid it."""
_HALF_LIVES = (8.0, 4.0, 2.0, 1.0, 0.5)
_CLEARLY_BETTER = 1.1
"""A shorter memory is noisier, so it must forecast better by this factor, which chance seldom gives."""


def forecast(sites: Sites, assumptions: Assumptions) -> tuple[Floats, Floats, float]:
    """Return the expected figures, the swings S whose SᵀS is their covariance, and the premium for risk."""
    mean, premium = sites.mean, PREMIUM
    if (history := sites.history) is not None:
        own = averages(history)
        filled = np.where(np.isnan(history), np.nan_to_num(own, nan=np.nanmedian(own))[:, None], history)
        ages = np.arange(history.shape[1])[::-1] / sites.periods_a_year
        weights = np.ones(1)
        if len(ages) > 1:
            words = "A figure counts half as much for each {:g} years of its age, as suits this history."
            weights = 0.5 ** (ages / assumptions.take("half_life", _half_life(filled, ages), words))
            weights /= weights.sum()
            # Above this, a gain in one period could add more to the premium than to the mean.
            premium = min(PREMIUM, float(np.sqrt(weights[0] / (1 - weights[0]))))
        mean = (filled * weights).sum(axis=1)
        swings = ((filled - mean[:, None]) * np.sqrt(weights)).T
    elif sites.covariance.factored:
        swings = sites.covariance.shared.T
    else:
        values, vectors = np.linalg.eigh(sites.covariance.shared)
        swings = (vectors * np.sqrt(values.clip(0))).T
    return mean, swings[swings.any(axis=1)], premium


def _half_life(history: Floats, ages: Floats) -> float:
    """The longest half-life that forecasts each period from the earlier ones about as well as the best does."""
    size = np.sqrt((history**2).mean(axis=1, keepdims=True))
    scaled = (history - history.mean(axis=1, keepdims=True)) / np.where(size > 0, size, np.inf)
    errors = []
    for half_life in _HALF_LIVES:
        weights = 0.5 ** np.minimum(ages / half_life, 500)
        so_far = np.cumsum(scaled * weights, axis=1) / np.cumsum(weights)
        errors.append(((scaled[:, 1:] - so_far[:, :-1]) ** 2).sum())
    return next(
        h for h, error in zip(_HALF_LIVES, errors, strict=True) if error <= _CLEARLY_BETTER * min(errors)
    )
