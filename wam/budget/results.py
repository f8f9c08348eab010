"""Plans, the frontier, and the budget that holds them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wam.arrays import Floats
from wam.budget.plan import Plan as Plan
from wam.budget.problem import Limits
from wam.budget.sites import Direction, Sites
from wam.budget.solving import Solver
from wam.files import PathLike, check_output, csv_text, stamp, write_json, write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
SUFFIXES = (".csv", ".json", ".png", ".svg", ".pdf")

WEIGHTS_NOTE = (
    "Each site is weighted by the RMS swing of its recorded channel over the mean of those swings."
    " This link is wam's own modelling choice, and no part of the published method."
)


@dataclass(frozen=True, eq=False)
class Frontier:
    """The least variance for each expected return under the limits, from the safest plan to the richest."""

    direction: Direction
    expected_return: Floats
    variance: Floats

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({"expected_return": self.expected_return, "variance": self.variance})

    def plot(self) -> Figure:
        from wam.plot.budget import plot_frontier

        return plot_frontier(self)


@dataclass(frozen=True, eq=False, repr=False)
class Budget:
    """The plans asked for, and what they were made from."""

    plans: tuple[Plan, ...]
    sites: Sites
    limits: Limits
    solver: Solver
    trace_frontier: Callable[[], Frontier] = field(repr=False)
    upper_k: float | None = None
    weights: Mapping[str, float] | None = None
    unweighted: Budget | None = None
    """Where sites are weighted, the same plans made without the weights."""
    inputs: tuple[PathLike, ...] = ()
    """The files that it was made from, which `save` will not overwrite."""

    def __repr__(self) -> str:
        labels = ", ".join(plan.label for plan in self.plans)
        return f"<Budget for {len(self.sites.names)} sites, direction {self.direction}: {labels}>"

    @property
    def direction(self) -> Direction:
        return self.sites.direction

    @cached_property
    def frontier(self) -> Frontier:
        """Traced on first use, since it takes as long as forty plans."""
        return self.trace_frontier()

    def to_pandas(self) -> pd.DataFrame:
        """Shares: a row for each site, and a column for each plan, with and without any weights."""
        import pandas as pd

        columns = {plan.label: list(plan.shares.values()) for plan in self.plans}
        if self.unweighted:
            columns |= {f"{p.label}, unweighted": list(p.shares.values()) for p in self.unweighted.plans}
        return pd.DataFrame(columns, index=pd.Index(self.sites.names, name="site"))

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = stamp("budget", FORMAT_VERSION) | {
            "direction": self.direction,
            "solver": self.solver.name,
            "seed": self.solver.seed,
            "upper_k": self.upper_k,
            "limits": asdict(self.limits),
            "periods": list(self.sites.periods),
            "shrinkage": self.sites.shrinkage,
            "notes": list(self.sites.notes),
            "plans": [plan.to_dict() for plan in self.plans],
        }
        if self.weights and self.unweighted:
            document["notes"].append(WEIGHTS_NOTE)
            document["weights"] = dict(self.weights)
            document["unweighted_plans"] = [plan.to_dict() for plan in self.unweighted.plans]
        return document

    def plot(self) -> Figure:
        """The shares, and the frontier with the plans marked."""
        from wam.plot.budget import plot_budget

        return plot_budget(self)

    def save(self, path: PathLike) -> None:
        """Write the shares as CSV, everything as JSON, or the figure, as the name ends."""
        target = check_output(path, SUFFIXES, self.inputs)
        if target.suffix.lower() == ".json":
            write_json(target, self.to_dict())
        elif target.suffix.lower() == ".csv":
            table = self.to_pandas().rename(index=csv_text).assign(direction=self.direction)
            write_text(target, table.to_csv(lineterminator="\n"))
        else:
            from wam.plot.style import save_figure

            save_figure(self.plot(), target)
