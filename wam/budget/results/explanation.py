"""The results that explain a plan: its risk, the reason for each site, and the plans to compare it with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from wam.budget.results.outcome import Outcome
from wam.core.late_imports import pd
from wam.core.results import ShownAsTable

Cause = Literal["rule", "weight", "risk", "return", "displaced", "balance"]
Accuracy = Literal["solved", "impossible", "unknown"]


@dataclass(frozen=True)
class Risk:
    """The variance to expect of a plan, allowing for estimation error.

    Attributes
    ----------
    variance : float
        The posterior median of the plan's variance.
    low, high : float
        The ends of its 90% range.
    allows_for_error : bool
        False with no history of three periods. All three figures are then the plan's own variance.
    """

    variance: float
    low: float
    high: float
    allows_for_error: bool


@dataclass(frozen=True)
class Reason:
    """Why a site is funded or not, and what the opposite would cost.

    Attributes
    ----------
    site : str
        The site's name.
    funded : bool
        Whether the plan funds the site.
    cause : str
        The main cause: "rule", "weight", "risk", "return", "displaced" or "balance".
    sentence : str
        The whole reason in plain words, with the opportunity cost.
    picked : float or None
        The fraction of resampled histories whose plan funds the site. None if there is no history.
    cost : float or None
        The opportunity cost: how much forcing the site the other way takes off the plan's `score`.
    accuracy : str
        How the cost is known: "solved" by a short search, "impossible" under the rules, or "unknown".
    return_change, variance_change : float or None
        How forcing the site would change the plan's expected return and variance.
    displaces : tuple of str
        The sites that would lose most if this one were forced in, or gain most if it were forced out.
    """

    site: str
    funded: bool
    cause: Cause
    sentence: str
    picked: float | None
    cost: float | None
    accuracy: Accuracy
    return_change: float | None = None
    variance_change: float | None = None
    displaces: tuple[str, ...] = ()


@dataclass(frozen=True)
class ComparisonPlan:
    """Another way to spend: a rule of thumb, or the same objective with another total.

    Attributes
    ----------
    label : str
        Its name, such as "Equal split".
    shares : mapping of str to float
        The funded sites' shares of its own total. It is empty if there is no such plan.
    expected_return, variance : float or None
        Its figures for each unit of its own total. None if there is no such plan.
    risk : Risk or None
        Its risk, allowing for estimation error.
    broken : tuple of str
        The rules that it breaks, or that leave no such plan.
    scale : float
        Its total divided by the total of the plan that it is compared with.
    sentence : str
        The comparison in plain words.
    outcome : Outcome or None
        The risk that it removes and leaves. None under a K or a floor.
    """

    label: str
    shares: Mapping[str, float]
    expected_return: float | None
    variance: float | None
    risk: Risk | None
    broken: tuple[str, ...] = ()
    scale: float = 1.0
    sentence: str = ""
    outcome: Outcome | None = None

    def to_dict(self) -> dict[str, Any]:
        """The same values as plain data, for JSON."""
        parts = {"risk": self.risk and asdict(self.risk), "outcome": self.outcome and asdict(self.outcome)}
        return vars(self) | parts | {"shares": dict(self.shares), "broken": list(self.broken)}


@dataclass(frozen=True, repr=False)
class Explanation(ShownAsTable):
    """Why a plan funds the sites that it does, and how it compares with other ways to spend.

    Attributes
    ----------
    risk : Risk
        The plan's risk, allowing for estimation error.
    reasons : tuple of Reason
        One for each site, in the order of the names.
    resamples : int
        The number of bootstrap resamples behind each reason's `picked`.
    equal_split, ranked : ComparisonPlan
        An equal share for every site, and funding in order of expected return.
    less_money, more_money : ComparisonPlan or None
        The plans with 10% less and 10% more money. None if the budget has no total.
    notes : tuple of str
        Where the effort was limited.
    """

    risk: Risk
    reasons: tuple[Reason, ...]
    resamples: int
    equal_split: ComparisonPlan
    ranked: ComparisonPlan
    less_money: ComparisonPlan | None
    more_money: ComparisonPlan | None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Explanation for {len(self.reasons)} sites, from {self.resamples} resamples>"

    @property
    def comparisons(self) -> tuple[ComparisonPlan, ...]:
        """All the comparison plans that exist."""
        return tuple(filter(None, (self.equal_split, self.ranked, self.less_money, self.more_money)))

    def to_pandas(self) -> pd.DataFrame:
        """One row for each site's reason."""
        return pd.DataFrame([vars(reason) for reason in self.reasons]).set_index("site")

    def to_dict(self) -> dict[str, Any]:
        """The same values as plain data, for JSON."""
        return {
            "risk": asdict(self.risk),
            "resamples": self.resamples,
            "reasons": [vars(reason) | {"displaces": list(reason.displaces)} for reason in self.reasons],
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
            "notes": list(self.notes),
        }
