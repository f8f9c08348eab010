"""How well the reported risk matches the true one, with five years of synthetic history for fifteen sites.

python benchmarks/risk.py            fresh factor models, for the docs
python benchmarks/risk.py --tuning   the models on which the priors were chosen
"""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wam.budget.constraints.rules import Rules
from wam.budget.estimation.risk import RiskModel
from wam.budget.objective import Objective
from wam.budget.planners.mean_variance import MeanVariancePlanner
from wam.budget.sites import Sites
from wam.budget.solvers.dispatch import Solver
from wam.core.arrays import Bools, Floats

KS = (0.0, 0.3, 1.0, 3.0)
COLUMNS = ("the plan's own variance", "the reported risk")


class FactorModel(NamedTuple):
    mean: Floats
    loadings: Floats
    own: Floats
    """Each site's own standard deviation."""

    def history(self, random: np.random.Generator, periods: int) -> Floats:
        common = np.einsum("if,ft->it", self.loadings, random.normal(size=(self.loadings.shape[1], periods)))
        history: Floats = self.mean[:, None] + common + self.own[:, None] * random.normal(size=common.shape)
        return history

    def variance(self, shares: Floats) -> float:
        return float(
            (np.einsum("i,if->f", shares, self.loadings) ** 2).sum() + ((self.own * shares) ** 2).sum()
        )


class Trial(NamedTuple):
    """Each is by history and then K."""

    true: Floats
    own: Floats
    reported: Floats
    covered: Bools


def random_factor_model(random: np.random.Generator, sites: int) -> FactorModel:
    """One to three factors that carry 10% to 70% of the variance, which averages 1.

    The later factors have either sign or act on one region. Sizes differ by up to about five times, loadings
    may or may not grow with them, and riskier sites may return more.
    """
    own = np.exp(random.uniform(0.1, 0.5) * random.normal(size=sites))
    columns: list[Floats] = [random.normal(1, random.uniform(0.2, 0.7), sites)]
    for _ in range(random.integers(3)):
        regional = random.random() < 0.5
        column = random.random(sites) < 0.4 if regional else random.normal(size=sites)
        columns.append(column.astype(float) * random.uniform(0.4, 1))
    loadings = np.column_stack(columns) * own[:, None] ** random.integers(2)
    part = random.uniform(0.1, 0.7)
    loadings *= np.sqrt(part * sites / (loadings**2).sum())
    own *= np.sqrt((1 - part) / (own**2).mean())
    spread = np.sqrt(own**2 + (loadings**2).sum(axis=1))
    mean = 5 + random.uniform(0, 1) * spread + random.uniform(0.1, 1) * random.normal(size=sites)
    return FactorModel(mean, loadings, own)


def trial(
    model: FactorModel,
    ks: Sequence[float],
    histories: int,
    random: np.random.Generator,
    periods: int = 5,
    missing: float = 0.0,
    max_sites: int | None = None,
) -> Trial:
    """Draw histories, plan from each at every K, and set what is reported beside the truth."""
    names = [f"{site:05}" for site in range(len(model.mean))]
    figures = np.empty((5, histories, len(ks)))
    for row in range(histories):
        history = model.history(random, periods)
        history[random.random(history.shape) < missing] = np.nan
        sites = Sites.from_history(names, "benefit", history, [f"{year:05}" for year in range(periods)])
        risks = RiskModel(sites)
        planner = MeanVariancePlanner(sites, Rules(max_sites), Solver())
        for column, k in enumerate(ks):
            shares = planner.exposure(planner.amounts(planner.solve(Objective(k))))
            assert shares is not None
            risk, variance = risks.of(shares), sites.covariance.variance(shares)
            figures[:, row, column] = model.variance(shares), variance, risk.variance, risk.low, risk.high
    true, own, reported, low, high = figures
    return Trial(true, own, reported, (low <= true) & (true <= high))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--models", type=int, default=30)
    parser.add_argument("--histories", type=int, default=100)
    parser.add_argument("--sites", type=int, default=15)
    parser.add_argument("--years", type=int, default=5)
    parser.add_argument("--missing", type=float, default=0.0, help="the fraction of figures left blank")
    parser.add_argument("--max-sites", type=int)
    options = parser.parse_args()
    medians, covered = [], []
    for number in range(options.models):
        random = np.random.default_rng([int(not options.tuning), number])
        model = random_factor_model(random, options.sites)
        found = trial(model, KS, options.histories, random, options.years, options.missing, options.max_sites)
        medians.append(np.median([found.true / found.own, found.true / found.reported], axis=1))
        covered.append(found.covered)
    print(f"Median of true over reported variance, for {options.models * len(KS)} pairs of a model and K")
    for label, ratios in zip(COLUMNS, np.hstack(medians), strict=True):
        close, near = (((low <= ratios) & (ratios <= high)).sum() for low, high in ((0.67, 1.5), (0.5, 2)))
        print(
            f"{label:24} {close} from 0.67 to 1.5, {near} from 0.5 to 2;"
            f" least {ratios.min():.2f}, median {np.median(ratios):.2f}, most {ratios.max():.2f}"
        )
    print(f"The 90% range held the true variance of {np.mean(covered):.0%} of plans.")


if __name__ == "__main__":
    main()
