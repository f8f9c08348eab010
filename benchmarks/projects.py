"""The two-layer machine on all-or-nothing projects, beside its own local search, SCIP and HiGHS.

    python benchmarks/projects.py [projects] [mkp] [qkp] [--sizes 200 500 2000] [--count 6] [--peers 1] [--tuning]

Times are CPU times on one core, after imports and compilation. wam's include its relaxation; a peer's leave out
the building of its model. The settings were chosen on the instances that --tuning runs, and the others are held
out. The local search is the same code at zero temperature, restarted by a few random switches.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import highspy
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack
from threadpoolctl import threadpool_limits

from wam.budget.solvers.portfolio import margin, search
from wam.budget.solvers.portfolio.program import Program
from wam.budget.solvers.portfolio.relaxation import Relaxation
from wam.budget.solvers.scip import new_model, weighted

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "knapsack"
YEARS = 5
SEARCHES = {
    "machine": search.HEAT,
    # Of the kicks and intervals that were tried on the tuning instances, these did best.
    "local search": np.where(np.arange(8000) % 200 < 4, 1e3, 0.0),
}


def scaled(rows, caps):
    rows = csr_array(rows)
    sizes = abs(rows).max(axis=1).toarray().ravel()
    return csr_array(rows / sizes[:, None]), caps / sizes


def projects(sites, seed):
    """Money for a third of the projects and crews as scarce; a tenth are alternatives, a tenth wait for another."""
    random = np.random.default_rng([sites, seed])
    cost = random.lognormal(0, 0.8, sites)
    cost /= 0.35 * cost.sum()
    crew = cost * random.lognormal(0, 0.5, sites)
    benefit = cost * random.lognormal(0.5, 0.4, sites)
    owner, year = np.divmod(np.arange(sites * YEARS), YEARS)
    later = (random.uniform(0.9, 1.02, sites)[owner] / 1.035) ** year
    rows = [csr_array([need[owner] * (year == t)]) for need in (cost, crew) for t in range(YEARS)]
    caps = [1 / YEARS] * 2 * YEARS
    alternatives, prerequisites, _ = np.split(random.permutation(sites), [sites // 20 * 2, sites // 20 * 6])
    for pair in alternatives.reshape(-1, 2):
        rows.append(csr_array([1.0 * np.isin(owner, pair)]))
        caps.append(1)
    for before, after in prerequisites.reshape(-1, 2):
        rows += [
            csr_array([(1.0 * (owner == after) - (owner == before)) * (year <= t)]) for t in range(YEARS)
        ]
        caps += [0] * YEARS
    # Five years of history, in which the sites share the weather, and each site's own variance.
    history = 0.2 * random.normal(size=(5, 1)) + 0.3 * random.normal(size=(5, sites))
    gains = benefit[owner] * later
    shared = (history - history.mean(axis=0))[:, owner] / 2 * gains
    own = csr_array((0.3 * gains, (owner, np.arange(len(owner)))))
    exposure = 0.25 * vstack([csr_array(shared), own], format="csr")
    value = gains - cost[owner] / 1.035**year
    limits = scaled(vstack(rows), np.array(caps))
    return Program(value, owner, np.zeros(sites, bool), *limits, np.zeros(sites + 5), exposure)


def knapsack(value, weights, limits):
    size = len(value)
    no_risk = np.zeros(0), csr_array((0, size))
    return Program(value, np.arange(size), np.zeros(size, bool), *scaled(weights, limits), *no_risk)


def chu_beasley(indices):
    known = pd.read_csv(DATA / "mkp" / "best.tsv", sep="\t").set_index(["file", "index"]).best_known
    for path in sorted(DATA.glob("mkp/mknapcb*.txt")):
        for index, figures in enumerate(np.array(path.read_text().split()[1:], float).reshape(30, -1)):
            if index in indices:
                n, m = figures[:2].astype(int)
                value, weights, limits = np.split(figures[3:], [n, n + n * m])
                yield f"{n}x{m}", knapsack(value, weights.reshape(m, n), limits), known[path.name, index]


@dataclass(frozen=True, eq=False)
class Quadratic(Program):
    """A knapsack with a profit for each pair of items, in place of the risk."""

    both: np.ndarray

    def objective(self, v):
        return self.value @ v + v @ self.both @ v / 2

    def slope(self, v):
        return self.value + self.both @ v

    def pairs(self, v, columns):
        return self.both[np.ix_(columns, columns)]


def quadratic_knapsacks():
    for line in (DATA / "qkp" / "optimal_energy.txt").read_text().splitlines():
        name, optimum = line.split()
        if (path := DATA / "qkp" / f"{name}.txt").exists():
            words = path.read_text().split()
            n = int(words[1])
            figures = np.array(words[2 : 4 + n * (n + 3) // 2], float)
            both = np.zeros((n, n))
            both[np.triu_indices(n, 1)] = figures[n : -n - 2]
            linear = knapsack(figures[:n], figures[None, -n:], figures[[-n - 1]])
            yield name, Quadratic(**vars(linear), both=both + both.T), float(optimum)


def relaxed(program):
    lp = Relaxation(program)
    return lp, lp.solve(*lp.free)


def priced(program):
    """Prices and a start. A quadratic knapsack has no linear relaxation, so ten Frank-Wolfe steps stand in."""
    if not isinstance(program, Quadratic):
        lp, root = relaxed(program)
        return lp, lp.prices(root.v), root.v
    v = np.full(len(program.value), program.caps[0] / program.rows.sum())
    for step in range(10):
        lp, root = relaxed(knapsack(program.slope(v), program.rows, program.caps))
        v += (root.v - v) * 2 / (step + 3)
    return Relaxation(program), lp.prices(root.v), root.v


def searched(program, seconds, heat, enough=np.inf):
    """The best objective of the rounds that end within the time."""
    end, best = time.process_time() + seconds, 0.0
    for plan in margin.rounds(*priced(program), heat, 0):
        if time.process_time() > end or best >= enough:
            break
        best = best if plan is None else program.objective(plan)
    return best


def linear_model(program):
    """The peers' problem, with the risk as its tangent at the relaxation's optimum.

    That is all but exact here, and they do far better on it than on the cone. The true objective scores their plans.
    """
    lp, root = relaxed(program)
    return lp, program.slope(root.v) / lp.unit


def scip(program, seconds):
    (lp, value), model = linear_model(program), new_model()
    columns = [model.addVar(vtype="B", obj=-each) for each in value]
    for row, cap in zip(lp.rows, lp.caps, strict=True):
        model.addCons(weighted(row.data, [columns[column] for column in row.indices]) <= cap)
    model.setParams({"timing/clocktype": 1, "limits/time": seconds})
    model.optimize()
    return max(
        (program.objective(np.round([each[x] for x in columns])) for each in model.getSols()), default=0
    )


def highs(program, seconds):
    """HiGHS has only a wall clock, so it needs an idle machine."""
    (lp, value), model, size = linear_model(program), highspy.Highs(), len(program.value)
    for option in {"output_flag": False, "time_limit": float(seconds), "mip_rel_gap": 0.0}.items():
        model.setOptionValue(*option)
    model.addVars(size, *lp.free)
    model.changeColsCost(size, np.arange(size), -value)
    model.changeColsIntegrality(size, np.arange(size), np.ones(size, np.uint8))
    model.addRows(
        len(lp.caps), lp.floors, lp.caps, lp.rows.nnz, lp.rows.indptr, lp.rows.indices, lp.rows.data
    )
    model.run()
    found = model.getSolution()
    return program.objective(np.round(found.col_value)) if found.value_valid else 0


def gaps(program, reference, seconds, peers):
    """Per cent below the reference. The peers have `peers` seconds, and are left out at 0."""
    found = {name: searched(program, seconds, heat, reference) for name, heat in SEARCHES.items()}
    if peers:
        found |= {"SCIP": scip(program, peers), "HiGHS": highs(program, peers)}
    return {name: 100 * (1 - value / reference) for name, value in found.items()}


def report(title, rows):
    table = pd.DataFrame(rows)
    print(f"\n{title}")
    for name, column in table.items():
        ran = column.dropna()
        own = table["machine"][ran.index]
        line = f"  {name:13} mean {ran.mean():.4f}  worst {ran.max():.4f}  on {len(ran)}"
        wins, losses = (own < ran - 1e-9).sum(), (own > ran + 1e-9).sum()
        beside = f"; the machine has {own.mean():.4f}, wins {wins} and loses {losses}"
        print(line + beside * (name != "machine"), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=["projects", "mkp", "qkp"], help="projects, mkp or qkp")
    parser.add_argument("--sizes", nargs="+", type=int, default=[200, 500, 2000])
    parser.add_argument("--count", type=int, default=6, help="instances of each size")
    parser.add_argument("--peers", type=int, default=1, help="how many of them the peers run, at 20 s each")
    parser.add_argument(
        "--tuning", action="store_true", help="run the instances that the settings were chosen on"
    )
    options = parser.parse_args()
    searched(projects(50, 0), 0, SEARCHES["machine"])
    for sites in options.sizes * ("projects" in options.sets):
        rows, times = [], []
        for index in range(options.count):
            program = projects(sites, index + 100 * (not options.tuning))
            began, answer = time.process_time(), search.solve(program)
            times.append(time.process_time() - began)
            bound = relaxed(program)[1].bound
            rows.append(gaps(program, bound, 2, 20 * (index < options.peers)))
            rows[-1]["wam's default"] = 100 * (1 - program.objective(answer.v) / bound)
        report(f"{sites} projects: % below the linear bound in 2 s, and the peers in 20 s", rows)
        print(f"  wam's default counts updates, and took at most {max(times):.2f} s")
    if "mkp" in options.sets:
        # Each file holds ten knapsacks at each of three tightnesses.
        held_out = [first + step for step in range(1, 10) for first in (0, 10, 20)][: options.count // 2]
        cases = chu_beasley((0, 10) if options.tuning else held_out)
        report("Chu-Beasley: % below the best known in 1 s", [gaps(*case[1:], 1, 1) for case in cases])
    if "qkp" in options.sets:
        rows = {name: gaps(program, best, 1, 0) for name, program, best in quadratic_knapsacks()}
        solved = pd.DataFrame(rows).T <= 1e-9
        tuned = solved.index.str.endswith("_1")
        print("\nQuadratic knapsacks solved in 1 s")
        for name, part in (("held out", solved[~tuned]), ("tuned on", solved[tuned])):
            print(f"  of {len(part)} {name}: {part.sum().to_dict()}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
