"""How well the reported risk matches the true one, with five years of synthetic history for fifteen sites.

python benchmarks/risk.py            fresh factor models, for the docs
python benchmarks/risk.py --tuning   the models on which the priors were chosen
"""

import argparse

import numpy as np

from wam.budget.calibration import random_factor_model, trial

KS = (0.0, 0.3, 1.0, 3.0)
COLUMNS = ("the plan's own variance", "the reported risk")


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
