"""A plan: one division of the budget among the sites."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Literal

from wam.budget.objective import Objective
from wam.budget.results.outcome import Outcome
from wam.budget.sites import Direction
from wam.core.late_imports import pd
from wam.core.results import ShownAsTable


@dataclass(frozen=True, repr=False)
class Plan(ShownAsTable):
    """One division of the budget among the sites.

    Return and variance are for each unit of the total. Under a K or a floor, weights apply to the return.

    Attributes
    ----------
    aim : str
        What the plan was solved for: "net_benefit", "k" or "min_return".
    k : float or None
        The tolerance for risk.
    min_return : float or None
        The floor on the expected return, or the cap on the expected cost.
    direction : str
        Whether the figures are a "benefit", a "cost" or a "loss".
    shares : mapping of str to float
        The share of every site, funded or not. The shares add up to 1, less what is unspent.
    expected_return : float
        The expected return or cost. Later years are discounted, here and in the variance.
    variance : float
        The variance under the estimated covariance. `Budget.risks` also allows for estimation error.
    site_limit_binds : bool or None
        Whether one more site than the limit allows would improve the plan. None if that was not tried.
    proven_optimal : bool
        Whether it is proven that no plan is better.
    net_benefit : float or None
        The present value of the benefit less the money, without any weights, if there is a total.
    outcome : Outcome or None
        The risk removed and left, and the benefit-cost ratio. None under a K or a floor.
    score : float
        What was maximised: the weighted net benefit less the premium for risk, or K·return − ½·variance.
    money : mapping of str to Decimal, or None
        Every site's money to the cent, if there is a total. With `unspent`, it adds up to the total
        exactly.
    years : mapping of str to str, or None
        The first year of each funded site, if the rules name years.
    schedule : mapping or None
        Each funded site's money in each of its years, if the rules name years.
    unspent : Decimal or None
        The money that is left over, if there is a total.
    gap : float or None
        The optimality gap, as a fraction of the score or, under a K or a floor, of the risk term ½·variance.
    solver : str
        The solver that made the plan: "convex", "two-layer", "single" or "exact".
    why : str
        A sentence that says why that solver was used.
    notes : tuple of str
        Remarks to show with the plan, such as money left unspent or a time limit reached.
    """

    aim: Literal["net_benefit", "k", "min_return"]
    direction: Direction
    shares: Mapping[str, float]
    expected_return: float
    variance: float
    k: float | None = None
    min_return: float | None = None
    site_limit_binds: bool | None = None
    proven_optimal: bool = False
    net_benefit: float | None = None
    outcome: Outcome | None = None
    score: float = 0.0
    money: Mapping[str, Decimal] | None = None
    years: Mapping[str, str] | None = None
    schedule: Mapping[str, Mapping[str, Decimal]] | None = None
    unspent: Decimal | None = None
    gap: float | None = None
    solver: str = ""
    why: str = ""
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Plan for {self.label}: {len(self.funded)} of {len(self.shares)} sites funded>"

    @property
    def objective(self) -> Objective:
        """The objective that the plan was solved for."""
        return Objective(self.k or 0.0, self.min_return)

    @property
    def label(self) -> str:
        """The short name of the plan in tables, such as "K = 0.3"."""
        if self.aim == "min_return":
            return f"{'return >=' if self.direction == 'benefit' else 'cost <='} {self.min_return:.10g}"
        return f"K = {self.k:.10g}" if self.aim == "k" else "most net benefit"

    @property
    def funded(self) -> tuple[str, ...]:
        """The sites that get money, the largest share first."""
        return tuple(sorted((s for s, share in self.shares.items() if share), key=lambda s: -self.shares[s]))

    def betters(self, other: Plan) -> bool:
        """Whether it scores higher by more than the rounding of cents. Under a K, spending more comes first."""
        fuller = self.aim != "net_benefit" and sum(self.shares.values()) > sum(other.shares.values()) + 1e-6
        return fuller or self.score > other.score + 1e-7 * abs(other.score)

    def to_pandas(self) -> pd.DataFrame:
        """A row for each funded site, largest first: its share and, where there are any, its money and year."""
        columns = {"share": self.shares, "money": self.money, "year": self.years}
        return pd.DataFrame({name: c for name, c in columns.items() if c}, pd.Index(self.funded, name="site"))

    def to_dict(self) -> dict[str, Any]:
        """The same values as plain data, for JSON."""
        money = None if self.money is None else {site: float(amount) for site, amount in self.money.items()}
        schedule = {
            site: {y: float(m) for y, m in own.items()} for site, own in (self.schedule or {}).items()
        }
        return vars(self) | {
            "label": self.label,
            "shares": dict(self.shares),
            "money": money,
            "years": None if self.years is None else dict(self.years),
            "schedule": None if self.schedule is None else schedule,
            "outcome": self.outcome and asdict(self.outcome),
            "unspent": None if self.unspent is None else float(self.unspent),
            "notes": list(self.notes),
        }
