"""What a way of spending achieves, in money."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """What a way of spending achieves. Sums are expected present values, without any weights.

    Attributes
    ----------
    spent : float
        The money spent in all years, not discounted.
    risk_removed : float
        The losses that are avoided or, for a table of benefits, the benefit that is gained.
    risk_left : float or None
        The losses that remain, or the benefit that is not funded. None if a site could take any sum.
    net_benefit : float
        The net present value: the risk removed, less the discounted money.
    benefit_cost_ratio : float or None
        The risk removed for each unit of discounted money. None if nothing is spent.
    deviation : float
        The standard deviation of the losses that remain, or of the benefit.
    by_year : tuple of float
        The loss in each year, not discounted, or the benefit gained by the end of each year of the plan.
    """

    spent: float
    risk_removed: float
    risk_left: float | None
    net_benefit: float
    benefit_cost_ratio: float | None
    deviation: float
    by_year: tuple[float, ...]
