"""Estimates a plan's true risk from a short history, by Gibbs sampling of a Bayesian factor model.

An optimiser favours the sites that happened to look steady, so the in-sample variance of its plan is too low.
A posterior has no such bias however the plan was chosen, so one sample of covariances serves every plan.

In the model, a site's figure is its mean plus size·(loadings·factors + noise). The log sizes and the loadings
scatter about centres that all sites share, by amounts that are learnt from the table.
"""

from functools import cached_property

import numpy as np

from wam.budget.estimation.shrinkage import averages
from wam.budget.results.explanation import Risk
from wam.budget.sites import Sites
from wam.core.arrays import Bools, Floats

_RANGE = (0.05, 0.5, 0.95)
_WARM_UP, _KEPT = 30, 30
_CENTRE_PRIOR = (1.0, 0.3)
"""The standard deviation of the sites' average loading: on the first factor, and on the others."""
_LOADING_PRIOR = (2.0, 0.1)
_SIZE_PRIOR = (2.0, 0.1)
"""Each pair is the degrees of freedom and the scale of an inverse χ² prior on a variance between sites."""
_SLOPE_PRIOR = 0.25
"""The standard deviation of the change in log size for one standard deviation of the mean."""


class RiskModel:
    """Gives the risk of any shares of these sites. The sampling is done once, on first use."""

    def __init__(self, sites: Sites, seed: int = 0) -> None:
        self._sites, self._seed = sites, seed

    def of(self, exposure: Floats, variance: float | None = None) -> Risk:
        """The risk of this exposure to each site. With too short a history, it is the plan's own `variance`."""
        sites = self._sites
        if sites.shrinkage is None or not sites.covariance.diagonal.any() or not exposure.any():
            variance = sites.covariance.variance(exposure) if variance is None else variance
            return Risk(variance, variance, variance, allows_for_error=sites.shrinkage is not None)
        low, middle, high = np.quantile(self._posterior.variances(exposure), _RANGE).tolist()
        return Risk(middle, low, high, allows_for_error=True)

    @cached_property
    def _posterior(self) -> "_Posterior":
        history = self._sites.history
        assert history is not None
        return _Posterior(history, np.random.default_rng(self._seed))


class _Posterior:
    """Posterior draws of each site's size and factor loadings."""

    def __init__(self, history: Floats, random: np.random.Generator) -> None:
        sampler = _Sampler(history, random)
        sizes, loadings = [], []
        for sweep in range(_WARM_UP + _KEPT * (1 if sampler.chains > 3 else 2)):
            sampler.sweep()
            if sweep >= _WARM_UP:
                sizes.append(sampler.sizes.astype(np.float32))
                loadings.append(sampler.loadings.astype(np.float32))
        self.sizes, self.loadings = np.concatenate(sizes), np.concatenate(loadings)
        self.unit = sampler.unit
        self.deviations = sampler.seen
        self.complete = sampler.counts == history.shape[1]
        self.luck = random.chisquare(history.shape[1] - 1, len(self.sizes))

    def variances(self, exposure: Floats) -> Floats:
        funded = np.flatnonzero(exposure)
        scaled = self.sizes[:, funded] * exposure[funded]
        common = np.einsum("di,dif->df", scaled, self.loadings[:, funded])
        variances: Floats = (common**2).sum(axis=1) + (scaled**2).sum(axis=1)
        if self.complete[funded].all():
            # A long history speaks for itself, and holds ties between sites that a few factors miss.
            sites, periods = self.deviations.shape
            own = (np.einsum("i,it->t", exposure[funded], self.deviations[funded]) ** 2).sum() / self.luck
            trust = periods**2 / (periods**2 + (4 * sites) ** 2 + 20**2)
            variances = (1 - trust) * variances + trust * own
        return variances * self.unit**2


class _Sampler:
    """Gibbs sampling of several chains at once. Arrays are by chain, then site, then period or factor."""

    def __init__(self, history: Floats, random: np.random.Generator) -> None:
        self.random = random
        sites, periods = history.shape
        means = averages(history)
        self.known = np.isfinite(history)
        self.counts = self.known.sum(axis=1)
        seen = np.nan_to_num(history - means[:, None])
        spreads = np.sqrt((seen**2).sum(axis=1) / (self.counts - 1).clip(1))
        # Figures that never change say nothing of how sizes scatter: their logarithm has no floor.
        varies = spreads > 1e-9 * np.abs(np.nan_to_num(means))
        self.steady = ~varies & (self.counts > 2)
        self.varies = varies if varies.any() else ~varies
        self.unit = float(np.exp(np.log(spreads[varies]).mean())) if varies.any() else 0.0
        self.seen = seen / (self.unit or 1.0)
        standing = np.nan_to_num((means - np.nanmean(means)) / (np.nanstd(means) or 1.0)).clip(-3, 3)
        self.standing = standing - standing[self.varies].mean()

        self.chains = int(np.clip(16_000 // (sites * periods), 1, 16))
        count = int(np.clip(periods // 5, 3, 8))
        self.centre_prior = np.array([_CENTRE_PRIOR[0]] + [_CENTRE_PRIOR[1]] * (count - 1)) ** 2
        start = np.log(np.where(varies, spreads / (self.unit or 1.0), 1.0))
        self.log_sizes = np.tile(0.8 * start - 0.2, (self.chains, 1))
        self.loadings = random.normal(0, 0.3, (self.chains, sites, count))
        self.loadings[..., 0] += 0.5
        self.factors = np.zeros((self.chains, periods, count))
        self.scatter = np.full((self.chains, count), _LOADING_PRIOR[1])
        self.size_scatter = np.full((self.chains, 1), _SIZE_PRIOR[1] + start.var() / 2)

    @property
    def sizes(self) -> Floats:
        return np.where(self.steady, 0.0, np.exp(self.log_sizes))

    def sweep(self) -> None:
        figures = self._filled()
        self._draw_factors(figures)
        self._draw_centres()
        self._rescale_factors()
        self._draw_sites(figures)

    def _filled(self) -> Floats:
        """The deviations from each site's average, with missing figures imputed by a random draw."""
        figures = np.broadcast_to(self.seen, (self.chains, *self.seen.shape))
        if self.known.all():
            return figures
        noise = self.random.standard_normal(figures.shape)
        drawn = np.exp(self.log_sizes)[..., None] * (self.loadings @ self.factors.mT + noise)
        level = (drawn * self.known).sum(axis=2, keepdims=True) / self.counts.clip(1)[:, None]
        return _centred(np.where(self.known, figures, drawn - level), axis=2)

    def _draw_factors(self, figures: Floats) -> None:
        loadings = self.loadings[:, self.varies]
        spread = np.linalg.inv(loadings.mT @ loadings + np.eye(loadings.shape[2])).astype(float)
        pull = (figures * np.exp(-self.log_sizes)[..., None])[:, self.varies].mT @ loadings
        self.factors = _centred(self._normal(pull @ spread, spread), axis=1)

    def _draw_centres(self) -> None:
        """Draw the hyperparameters: the centres of the loadings and log sizes, and the scatter about them."""
        normal, loadings = self.random.standard_normal, self.loadings[:, self.varies]
        sites = loadings.shape[1]
        precision = sites / self.scatter + 1 / self.centre_prior
        self.centre = (loadings.sum(axis=1) / self.scatter) / precision
        self.centre += normal(precision.shape) / np.sqrt(precision)
        self.scatter = self._variance(((loadings - self.centre[:, None]) ** 2).sum(axis=1), _LOADING_PRIOR)

        logs, standing = self.log_sizes[:, self.varies], self.standing[self.varies]
        shape = self.size_scatter.shape
        level = logs.mean(axis=1, keepdims=True) + normal(shape) * np.sqrt(self.size_scatter / sites)
        precision = (standing**2).sum() / self.size_scatter + _SLOPE_PRIOR**-2
        slope = (logs * standing).sum(axis=1, keepdims=True) / self.size_scatter / precision
        self.size_centre = level + (slope + normal(shape) / np.sqrt(precision)) * self.standing
        misfit = ((logs - self.size_centre[:, self.varies]) ** 2).sum(axis=1, keepdims=True)
        self.size_scatter = self._variance(misfit, _SIZE_PRIOR)

    def _rescale_factors(self) -> None:
        """Rescale each factor against its loadings by a Metropolis step.

        The other steps mix slowly in this direction.
        """
        periods = self.factors.shape[1]
        square = (self.factors**2).sum(axis=1) / self.random.chisquare(periods - 1, self.centre.shape)
        freedom, scale = _LOADING_PRIOR
        odds = (1 - freedom) * np.log(square) - (square - 1) * self.centre**2 / self.centre_prior
        odds -= freedom * scale / self.scatter * (1 / square - 1)
        stretch = np.sqrt(np.where(self._accepted(odds / 2), square, 1.0))
        self.factors /= stretch[:, None]
        self.centre *= stretch
        self.scatter *= stretch**2

    def _draw_sites(self, figures: Floats) -> None:
        """Draw each site's size by Metropolis steps with its loadings integrated out, and then draw the loadings."""
        factors, freedom = self.factors, figures.shape[2] - 1
        gram = factors.mT @ factors
        spread = np.linalg.inv(gram + np.eye(gram.shape[1]) / self.scatter[:, None])
        along = figures @ factors
        fitted = along @ spread
        square = (figures**2).sum(axis=2) - (fitted * along).sum(axis=2)
        prior_pull = (self.centre / self.scatter)[:, None]
        cross = (fitted * prior_pull).sum(axis=2)

        def belief(logs: Floats) -> Floats:
            inverse = np.exp(-logs)
            fit = inverse * (cross - inverse * square / 2) - freedom * logs
            found: Floats = fit * self.varies - (logs - self.size_centre) ** 2 / (2 * self.size_scatter)
            return found

        step = 2 / np.sqrt(2 * freedom * self.varies + 1 / self.size_scatter)
        now = belief(self.log_sizes)
        for _ in range(2):
            tried = self.log_sizes + step * self.random.standard_normal(now.shape)
            then = belief(tried)
            taken = self._accepted(then - now)
            self.log_sizes, now = np.where(taken, tried, self.log_sizes), np.where(taken, then, now)
        self.loadings = self._normal(
            fitted * np.exp(-self.log_sizes)[..., None] + prior_pull @ spread, spread
        )
        if not self.varies.all():
            noise = self.random.standard_normal(self.loadings[:, ~self.varies].shape)
            self.loadings[:, ~self.varies] = self.centre[:, None] + np.sqrt(self.scatter)[:, None] * noise

    def _normal(self, mean: Floats, covariance: Floats) -> Floats:
        drawn: Floats = mean + self.random.standard_normal(mean.shape) @ np.linalg.cholesky(covariance).mT
        return drawn

    def _variance(self, misfit: Floats, prior: tuple[float, float]) -> Floats:
        freedom, scale = prior
        return (freedom * scale + misfit) / self.random.chisquare(freedom + self.varies.sum(), misfit.shape)

    def _accepted(self, log_odds: Floats) -> Bools:
        return log_odds > -self.random.standard_exponential(log_odds.shape)


def _centred(values: Floats, axis: int) -> Floats:
    centred: Floats = values - values.mean(axis=axis, keepdims=True)
    return centred
