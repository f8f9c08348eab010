"""A budget: the plans that were asked for, with their risks, explanations and output files."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from wam.budget.appraisal.assumptions import Assumption
from wam.budget.constraints.audit import RuleCheck
from wam.budget.constraints.rules import Rules
from wam.budget.estimation.risk import RiskModel
from wam.budget.planners.base import Planner
from wam.budget.planners.mean_variance import MeanVariancePlanner
from wam.budget.planners.net_benefit import NetBenefitPlanner
from wam.budget.results.explanation import ComparisonPlan, Explanation, Risk
from wam.budget.results.frontier import Frontier
from wam.budget.results.outcome import Outcome
from wam.budget.results.plan import Plan
from wam.budget.sensitivity import comparisons
from wam.budget.sites import Direction, Sites
from wam.budget.solvers.dispatch import Solver
from wam.core.errors import InfeasibleError
from wam.core.files import PathLike, check_output, csv_text, stamp, write_json, write_text
from wam.core.late_imports import Figure, pd
from wam.core.progress import Progress, silent
from wam.core.results import ShownAsTable

FORMAT_VERSION = 1
SUFFIXES = (".xlsx", ".html", ".csv", ".json", ".png", ".svg", ".pdf")
_POINTS, _SLOW_POINTS = 40, 12
"""The number of points on the frontier, and the smaller number used when each needs the exact solver."""


@dataclass(frozen=True, eq=False, repr=False)
class Budget(ShownAsTable):
    """The plans that `plan_budget` made.

    The frontier and the explanations take many more solves, so they are computed on first use.

    Attributes
    ----------
    plans : tuple of Plan
        The plan of the most net benefit, or else one for each K and then one for `min_return`.
    assumptions : tuple of Assumption
        What the plan rests on and the user did not give, each with the `setting` that gives it.
    assets : mapping of str to sequence, or None
        For an asset register, columns such as each asset's health and failures a year.
    upper_k : float or None
        The K that selected the sites, if it is not the K that set the shares.
    weights : mapping of str to float, or None
        Each site's weight, if the sites were weighted.
    weighting : str
        The source of the weights: "recorded swings", "outages" or "failures".
    weight_notes : tuple of str
        What was assumed to find the weights.
    unweighted : Budget or None
        If the sites were weighted, the same plans made without the weights.
    outages : mapping or None
        The outage study behind the weights, as plain data.
    currency : str
        The currency that the rules state, or "".
    inputs : tuple of paths
        The files that the budget was made from. `save` will not overwrite them.
    """

    plans: tuple[Plan, ...]
    planner: Planner
    upper_k: float | None = None
    weights: Mapping[str, float] | None = None
    weighting: str = "recorded swings"
    weight_notes: tuple[str, ...] = ()
    unweighted: Budget | None = None
    outages: Mapping[str, Any] | None = None
    currency: str = ""
    inputs: tuple[PathLike, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    assets: Mapping[str, Sequence[Any]] | None = None
    _explanations: list[Explanation] = field(default_factory=list, init=False)

    def __repr__(self) -> str:
        labels = ", ".join(plan.label for plan in self.plans)
        return f"<Budget for {len(self.sites.names)} sites, direction {self.direction}: {labels}>"

    @property
    def sites(self) -> Sites:
        """The sites, with their estimated means and covariance."""
        return self.planner.sites

    @property
    def rules(self) -> Rules:
        """The rules that every plan keeps."""
        return self.planner.rules

    @property
    def solver(self) -> Solver:
        """The solver's name, seed and limits."""
        return self.planner.solver

    @property
    def direction(self) -> Direction:
        """Whether the figures are a "benefit", a "cost" or a "loss"."""
        return self.sites.direction

    @property
    def first_year(self) -> int:
        """The plan's first year if the rules name it in four digits, and otherwise 1."""
        found = re.search(r"\d{4}", self.rules.years[0][0]) if self.rules.years else None
        return int(found[0]) if found else 1

    @property
    def is_of_losses(self) -> bool:
        """Whether the plan's benefit is a loss avoided."""
        return isinstance(self.planner, NetBenefitPlanner) and self.planner.appraisal.is_loss

    @property
    def notes(self) -> tuple[str, ...]:
        """Remarks on the inputs, the weights and the plans, to be shown with the results."""
        several = len(self.plans) > 1
        of_plans = (f"{p.label}: {note}" if several else note for p in self.plans for note in p.notes)
        return (*self.sites.notes, *self.weight_notes, *of_plans)

    @cached_property
    def _risk_model(self) -> RiskModel:
        return RiskModel(self.sites, self.solver.seed)

    @cached_property
    def risks(self) -> tuple[Risk, ...]:
        """Each plan's risk, allowing for the errors of the estimates."""
        return tuple(comparisons.risk_of(self.planner, plan, self._risk_model) for plan in self.plans)

    @cached_property
    def checks(self) -> tuple[Sequence[RuleCheck], ...]:
        """For each plan, the check of every rule: its limit, the plan's value, and whether it holds and binds."""
        return tuple(self.planner.checks(plan) for plan in self.plans)

    @cached_property
    def baselines(self) -> tuple[ComparisonPlan, ...]:
        """Doing nothing, worst first, and ranking by benefit-cost ratio. There are none under a K or a floor."""
        return comparisons.baselines(self.planner, self.plans[0], self._risk_model)

    @cached_property
    def benefit_curve(self) -> tuple[tuple[float, Outcome], ...]:
        """The outcome of the best plan at other totals. It is empty under a K or a floor, or with no total."""
        return comparisons.benefit_curve(self.planner, self.plans[0])

    @cached_property
    def frontier(self) -> Frontier:
        """The efficient frontier of the paper's plans. It is empty unless the figures are for each unit of money."""
        planner, plans = MeanVariancePlanner(self.sites, self.rules, self.solver), []
        if not isinstance(self.planner, NetBenefitPlanner) or (
            self.planner.appraisal.is_rate and self.sites.covariance.diagonal.any()
        ):
            with suppress(InfeasibleError):  # The default may leave unspent what these plans must spend.
                plans = planner.frontier(_POINTS if planner.is_quick else _SLOW_POINTS)
        risks = tuple(comparisons.risk_of(planner, plan, self._risk_model) for plan in plans)
        return Frontier(self.direction, tuple(plans), risks)

    def explain(self, progress: Progress = silent) -> tuple[Explanation, ...]:
        """Explain each plan, with opportunity costs, a bootstrap of the history and comparison plans.

        Parameters
        ----------
        progress : callable, optional
            Called with the name of the task, the steps done and the steps in all.

        Returns
        -------
        tuple of Explanation
            One for each plan.
        """
        from wam.budget.sensitivity.explain import explain

        for plan in self.plans[len(self._explanations) :]:
            plain = self.unweighted.plans[len(self._explanations)] if self.unweighted else None
            self._explanations.append(explain(self.planner, plan, self._risk_model, progress, plain))
        return tuple(self._explanations)

    def to_pandas(self) -> pd.DataFrame:
        """A row for each site. For each plan, a column of shares and, where there are any, of money and years."""
        names = self.sites.names
        labelled = [(plan.label, plan) for plan in self.plans]
        labelled += [
            (f"{p.label}, unweighted", p) for p in (self.unweighted.plans if self.unweighted else ())
        ]
        columns: dict[str, list[Any]] = {}
        for label, plan in labelled:
            columns[label] = [plan.shares[site] for site in names]
            if plan.money is not None:
                columns[f"{label}, money"] = [float(plan.money[site]) for site in names]
            if plan.years is not None:
                columns[f"{label}, year"] = [plan.years.get(site, "") for site in names]
                for year, _ in self.rules.years:
                    own = [(plan.schedule or {}).get(site, {}).get(year, 0) for site in names]
                    columns[f"{label}, {year}, money"] = list(map(float, own))
        return pd.DataFrame(columns, index=pd.Index(names, name="site"))

    def to_dict(self, explained: bool = False) -> dict[str, Any]:
        """The budget as plain data, for JSON.

        Parameters
        ----------
        explained : bool
            Also include the reasons, the comparisons, the checks of the rules and the frontier.

        Returns
        -------
        dict
            The document that `wam budget --json` prints.
        """
        rules = self.rules
        plans = [p.to_dict() | {"risk": asdict(risk)} for p, risk in zip(self.plans, self.risks, strict=True)]
        document: dict[str, Any] = stamp("budget", FORMAT_VERSION) | {
            "direction": self.direction,
            "solver": self.solver.name,
            "seed": self.solver.seed,
            "upper_k": self.upper_k,
            "limits": {name: getattr(rules, name) for name in ("max_sites", "min_share", "max_share")},
            "total": rules.money or None,
            "currency": self.currency,
            "years": dict(rules.years),
            "discount_rate": rules.discount_rate,
            "periods": list(self.sites.periods),
            "shrinkage": self.sites.shrinkage,
            "mean_shrinkage": self.sites.mean_shrinkage,
            "notes": list(self.notes),
            "assumptions": [assumption._asdict() for assumption in self.assumptions],
            "plans": plans,
            "baselines": [baseline.to_dict() for baseline in self.baselines],
        }
        if self.weights and self.unweighted:
            document["weights"] = dict(self.weights)
            document["unweighted_plans"] = self.unweighted.to_dict()["plans"]
        if self.assets:
            document["assets"] = {name: list(column) for name, column in self.assets.items()}
        if self.outages:
            document["outages"] = dict(self.outages)
        if explained:
            for plan, explanation, checks in zip(plans, self.explain(), self.checks, strict=True):
                said = explanation.to_dict()
                plan |= said | {
                    "notes": plan["notes"] + said["notes"],
                    "rules": [c._asdict() for c in checks],
                }
            document["frontier"] = self.frontier.to_dicts()
            document["benefit_curve"] = [{"total": total} | asdict(own) for total, own in self.benefit_curve]
        return document

    def plot(self) -> Figure:
        """Plot the plan with its risk by year and its benefit by budget or, under a K or a floor, its frontier."""
        from wam.plot.budget import plot_budget

        return plot_budget(self)

    def plot_pick_frequency(self) -> Figure:
        """Plot how often each site is funded when the history is resampled."""
        from wam.plot.budget import plot_pick_frequency

        return plot_pick_frequency(self)

    def save(self, path: PathLike, progress: Progress = silent) -> None:
        """Write the budget to a file.

        Parameters
        ----------
        path : str or path
            The suffix sets the format. `.xlsx`, `.html` and `.json` hold everything, `.csv` holds the plans,
            and `.png`, `.svg` and `.pdf` hold the figure.
        progress : callable, optional
            Called with the name of the task, the steps done and the steps in all.
        """
        target = check_output(path, SUFFIXES, self.inputs)
        suffix = target.suffix.lower()
        if suffix in (".xlsx", ".html", ".json"):
            self.explain(progress)
        if suffix == ".xlsx":
            from wam.report.budget_sheets import workbook_sheets
            from wam.report.workbook import write_workbook

            write_workbook(target, workbook_sheets(self))
        elif suffix == ".html":
            from wam.report.budget import budget_page

            budget_page(self).save(target, progress=progress)
        elif suffix == ".json":
            write_json(target, self.to_dict(explained=True))
        elif suffix == ".csv":
            write_text(target, self._csv())
        else:
            from wam.plot.style import save_figure

            save_figure(self.plot(), target)

    def _csv(self) -> str:
        table = self.to_pandas().rename(index=csv_text).assign(direction=self.direction)
        for column in table.columns:
            if column.endswith(", money"):
                table[column] = table[column].map("{:.2f}".format)
            elif column.endswith(", year"):
                table[column] = table[column].map(csv_text)
        # Without the mark, Excel garbles every accent.
        text = table.to_csv(lineterminator="\n")
        return text if text.isascii() else f"\ufeff{text}"
