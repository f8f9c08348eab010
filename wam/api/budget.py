"""Plan a budget from a table of sites, its rules and, to weight the sites, a recording or a grid case."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsIndex

import numpy as np

from wam import budget
from wam.budget.appraisal.assumptions import Assumption, Assumptions
from wam.budget.appraisal.valuation import DISCOUNT_RATE, appraise, is_of_losses
from wam.budget.inputs.loading import Inputs
from wam.budget.inputs.sheets import Source
from wam.budget.planners.mean_variance import MeanVariancePlanner
from wam.budget.planners.net_benefit import NetBenefitPlanner
from wam.budget.sites import FEWEST_PERIODS, check_direction
from wam.budget.weights import SWING_NOTE, harm_weights
from wam.core.arrays import Floats
from wam.core.errors import Advice, InputError, Setting, SettingError, check_type
from wam.core.files import PathLike
from wam.core.late_imports import pd
from wam.core.progress import Progress, silent
from wam.core.results import ReadOnlyDict
from wam.recording import Recording

if TYPE_CHECKING:
    from wam.grid import Case


def plan_budget(
    table: Source,
    *,
    direction: str | None = None,
    total: float | None = None,
    rules: Source | Sequence[Source] = (),
    columns: Mapping[str, str] | None = None,
    figures: str | None = None,
    discount_rate: float | None = None,
    effectiveness: float | None = None,
    life: float | None = None,
    horizon: int | None = None,
    tranche: float | None = None,
    loss_value: float | None = None,
    voll: float | None = None,
    repair_time: float | None = None,
    half_life: float | None = None,
    risk_premium: float | None = None,
    asset_types: Source | None = None,
    keep_outliers: bool = False,
    covariance: Source | None = None,
    recording: PathLike | pd.DataFrame | Recording | None = None,
    rate: float | None = None,
    case: PathLike | Case | None = None,
    dyr: PathLike | None = None,
    k: float | Sequence[float] | None = None,
    min_return: float | None = None,
    upper_k: float | None = None,
    max_sites: int | None = None,
    min_share: float | None = None,
    max_share: float | None = None,
    solver: budget.SolverName = "two-layer",
    prove: bool = False,
    time_limit: float = 60.0,
    seed: int = 0,
    progress: Progress = silent,
) -> budget.Budget:
    """Divide a budget among sites, so that it buys the most net benefit, less a small premium for risk.

    With `k` or `min_return` the plans are the paper's, which spend the money and trade its return against its
    variance. The rules may state the direction, the total, the limits and the assumptions in place of arguments.

    Parameters
    ----------
    table : str, path or DataFrame
        A list of projects, an asset register, failure rates, a log of work or outages, or the sites' history.
        Its other columns and sheets may hold rules. With `covariance`, it has the columns `site` and `mean`.
    direction : {"benefit", "loss", "cost"}, optional
        Whether the figures of a history or log are gains, what failures cost, or costs for each unit of money.
    total : float, optional
        The money to divide. Without it, the plans are in shares.
    rules : str, path, DataFrame or a list of them, optional
        Further workbooks or tables of rules.
    columns : dict of str to str, optional
        The table's own header for each meaning, as in `{"site": "edb", "value": "SAIDI"}`.
    figures : {"ratio", "return", "money", "yearly"}, optional
        Whether a benefit is a ratio (1 breaks even), a rate of return (0 does), or money once or each year.
    discount_rate : float, optional
        The discount from one year to the next. By default 0.035, or 0 with `k` or `min_return`.
    effectiveness : float, optional
        The part of a site's loss that work can remove. By default 0.5.
    life : float, optional
        The years for which a project's yearly benefit lasts. By default 20.
    horizon : int, optional
        The years over which an asset register's risk is summed. By default 30.
    tranche : float, optional
        The yearly money at one site over which returns halve. By default it follows the total.
    loss_value : float, optional
        The money that one unit of the figures is worth, such as a minute lost.
    voll : float, optional
        The value of lost load, for each MWh. By default 10,000.
    repair_time : float, optional
        The hours for which lost load stays off, where a site gives none. By default 8.
    half_life : float, optional
        The age in years at which a figure of the history counts half. By default it is fitted to the table.
    risk_premium : float, optional
        The part of a standard deviation that is given up to avoid it. By default 0.25, or less for a long history.
    asset_types : str, path or DataFrame, optional
        Your own lives, failure curves and costs for the types of asset in a register.
    keep_outliers : bool
        Accept a figure that is far larger than all the others, which is otherwise refused as a slip.
    covariance : str, path or DataFrame, optional
        A covariance table with the sites' names on both axes, to use in place of a history.
    recording : str, path, DataFrame or Recording, optional
        Weight each site by the RMS swing of its `channel` in this recording.
    rate : float, optional
        The recording's sample rate in Hz, if it has no time column.
    case : str, path or Case, optional
        Take the consequence of each site's failure from an outage at its `bus` in this grid case.
    dyr : str or path, optional
        The dynamic data, if `case` is a PSS/E raw file.
    k : float or list of float, optional
        The tolerance for risk. A plan minimises ½·variance − k·return, so 0 gives the least risk.
    min_return : float, optional
        Make the plan of least variance with at least this expected return, or at most this expected cost.
    upper_k : float, optional
        Select the sites with this K, and use `k` only to set their shares.
    max_sites : int, optional
        The most sites to fund.
    min_share, max_share : float, optional
        The least and the greatest share of a funded site, from 0 to 1.
    solver : {"two-layer", "single", "exact"}
        What selects the sites: one of the two Boltzmann machines, or SCIP. SCIP takes over under rules
        that the machines cannot handle.
    prove : bool
        Have SCIP prove how far each plan can be from the optimum.
    time_limit : float
        The limit in seconds on each of SCIP's searches.
    seed : int
        The seed of the search and of the resampling.
    progress : callable, optional
        Called with the name of the task, the steps done and the steps in all.

    Returns
    -------
    Budget
        The plans, with their outcomes, assumptions and explanations.

    Raises
    ------
    InfeasibleError
        If the rules cannot all hold, or `min_return` is out of reach.

    Examples
    --------
    >>> import pandas as pd
    >>> import wam
    >>> projects = pd.DataFrame(
    ...     {"project": ["Relays", "Paint", "Breakers"], "cost": [150, 200, 400], "benefit": [420, 50, 900]}
    ... )
    >>> plan = wam.plan_budget(projects, total=1000).plans[0]
    >>> plan.funded, round(plan.net_benefit), plan.unspent
    (('Breakers', 'Relays'), 770, Decimal('450.00'))
    """
    limits = {"total": total, "discount_rate": discount_rate, "min_share": min_share, "max_share": max_share}
    assumed = {
        "effectiveness": effectiveness, "life": life, "horizon": horizon, "tranche": tranche, "voll": voll,
        "loss_value": loss_value, "repair_time": repair_time, "half_life": half_life, "risk_premium": risk_premium,
    }  # fmt: skip
    check_type(SupportsFloat | None, **limits, **assumed, min_return=min_return, upper_k=upper_k)
    check_type(Mapping | None, columns=columns)
    check_type(SupportsFloat, time_limit=time_limit)
    check_type(SupportsIndex, seed=seed)
    check_type(str | None, direction=direction, figures=figures)
    check_type(str, solver=solver)
    if recording is not None and case is not None:
        raise SettingError("case", Advice("a plan is weighted by this or by {recording}, and not by both."))
    if dyr is not None and not isinstance(case, str | os.PathLike):
        raise SettingError("dyr", Advice("it goes with the path of a PSS/E raw file. Give that as {case}."))
    ks = [] if k is None else np.atleast_1d(k).tolist()
    for each in ks:
        check_type(SupportsFloat, k=each)
    objectives = budget.Objectives(tuple(dict.fromkeys(map(float, ks))), min_return, upper_k)
    method = budget.Solver(solver, seed, prove=prove, time_limit=time_limit)
    rule_files = list(rules) if isinstance(rules, Sequence) and not isinstance(rules, str) else [rules]
    worded = {
        "direction": check_direction(direction) if direction else None,
        "figures": figures and figures.lower(),
    }
    options = {**limits, **assumed, **worded, "max_sites": max_sites}
    Assumptions(options)  # Refuses a value that is out of range before any file is read.
    inputs = budget.read_inputs(
        table, covariance, rule_files, options, columns or {}, asset_types, keep_outliers
    )
    sites, by_default = inputs.sites, not (objectives.k or min_return is not None)
    outages, weighting = (None, {}) if case is None else _study_outages(sites, case, dyr, progress)

    weights, notes = None, tuple[str, ...]()
    # Failure rates and a register use these facts as losses. Under a K they count only if a case is given.
    if sites.kind not in ("failures", "register") and (by_default or case is not None):
        weights, notes = harm_weights(sites, outages)
        weighting["weighting"] = "failures" if case is None else "outages"
    if recording is not None:
        from wam.pmu import read_recording

        swings = _swing_weights(sites, read_recording(recording, rate=rate))
        weights, notes = swings * (1 if weights is None else weights), (SWING_NOTE, *notes)
        weighting["weighting"] = "recorded swings"
    weighting["weight_notes"] = (*notes, *weighting.get("weight_notes", ()))

    if by_default:
        planned = _most_net_benefit(inputs, method, outages or {}, progress)
    else:
        planned = _by_mean_and_variance(inputs, method, objectives, progress)
    recorded = recording.source if isinstance(recording, Recording) else recording
    given = (table, *rule_files, covariance, asset_types, recorded, case, dyr)
    files = tuple(path for path in given if isinstance(path, str | os.PathLike))
    result = replace(planned(weights, False), currency=inputs.currency, inputs=files, **weighting)
    if weights is None:
        return result
    plain = replace(planned(None, True), currency=inputs.currency, inputs=files)
    return replace(
        result, weights=ReadOnlyDict(zip(sites.names, weights.tolist(), strict=True)), unweighted=plain
    )


_Planning = Callable[[Floats | None, bool], budget.Budget]
"""Makes the budget with these weights. The flag says that it is only for comparison."""
_TASKS = ("Planning the budget", "Planning it without weights")


def _most_net_benefit(
    inputs: Inputs, method: budget.Solver, outages: Mapping[str, float], progress: Progress
) -> _Planning:
    sites, rules, register = inputs.sites, inputs.rules, inputs.register
    assumptions = Assumptions(inputs.settings)
    rules = replace(rules, discount_rate=assumptions.given.get("discount_rate", DISCOUNT_RATE))
    appraisal = appraise(sites, rules, assumptions, register, outages)
    if appraisal.relief.shape[2] > 1:
        assumptions.take("discount_rate", DISCOUNT_RATE, "Later years are discounted at {:.1%} a year.")
    if "figures" in assumptions.made and not (sites.is_net or (appraisal.step_values > 0).any()):
        raise InputError(
            sites.source,
            f"no site would pay for its money. {assumptions.made['figures'].sentence} Was that meant? Say which with ",
            Setting("figures"),
            ": ratio, return (0 breaks even), money (gained once) or yearly (money gained each year).",
        )
    made = tuple(assumptions.made.values())
    made += tuple(Assumption("", None, text) for text in (register.assumptions if register else ()))
    assets = register and ReadOnlyDict({"Asset": register.names, **register.facts})
    sites = replace(sites, notes=(*sites.notes, *appraisal.notes))
    again = partial(
        appraise, rules=rules, assumptions=assumptions.settled(), register=register, outages=outages
    )

    def planned(weights: Floats | None, for_comparison: bool) -> budget.Budget:
        planner = NetBenefitPlanner(sites, rules, method, appraisal, again, weights)
        progress(_TASKS[for_comparison], 0, 1)
        plan = planner.plan()
        progress(_TASKS[for_comparison], 1, 1)
        return budget.Budget((plan,), planner, assumptions=made, assets=assets)

    return planned


def _by_mean_and_variance(
    inputs: Inputs, method: budget.Solver, objectives: budget.Objectives, progress: Progress
) -> _Planning:
    sites, assumptions = inputs.sites, Assumptions(inputs.settings)
    setting = "k" if objectives.k else "min_return"
    in_sums = assumptions.given.get("figures") in ("money", "yearly") or sites.direction == "loss"
    if in_sums or sites.kind not in ("history", "moments"):
        cause = "it needs a history of figures for each unit of money. Leave it out, and set {risk_premium} instead."
        raise SettingError(setting, Advice(cause))
    if sites.kind == "history" and sites.shrinkage is None:
        raise InputError(
            sites.source,
            f"a variance needs at least {FEWEST_PERIODS} periods of history for some site. ",
            Advice("Add periods, give the columns 'site' and 'mean' and {covariance}, or leave out "),
            Setting(setting),
            ".",
        )
    if is_of_losses(sites, assumptions):
        warning = (
            "These costs look like sums, and this plan gives the money to the lowest. To spend where losses are"
            " highest, give the direction loss."
        )
        sites = replace(sites, notes=(*sites.notes, warning))

    def planned(weights: Floats | None, for_comparison: bool) -> budget.Budget:
        planner = MeanVariancePlanner(
            sites if weights is None else sites.weighted(weights), inputs.rules, method
        )
        plans = planner.plans(objectives, partial(progress, _TASKS[for_comparison]), for_comparison)
        return budget.Budget(plans, planner, objectives.upper_k)

    return planned


def _study_outages(
    sites: budget.Sites, case: PathLike | Case, dyr: PathLike | None, progress: Progress
) -> tuple[Mapping[str, float], dict[str, Any]]:
    """The MW that an outage at each site's bus would cost, and the fields of a `Budget` that report the study."""
    from wam.grid import load_case
    from wam.grid.outages import study_outages

    loaded = load_case(case, dyr=dyr, progress=progress) if isinstance(case, str | os.PathLike) else case
    study = study_outages(loaded, filter(None, sites.buses), progress)
    outages = study.to_dict() | {"case": Path(study.case).name}
    return study.consequences, {"weight_notes": study.notes, "outages": outages}


def _swing_weights(sites: budget.Sites, recording: Recording) -> Floats:
    channels = sorted(set(sites.channels) - {""})
    if not channels:
        raise InputError(
            sites.source,
            "no site names a channel, so the recording cannot weight any."
            " Add a 'channel' column, or leave the recording out.",
        )
    swings = {}
    for channel, samples in zip(channels, recording.take(channels).T, strict=True):
        known = samples[np.isfinite(samples)]
        if not len(known) or known.min() == known.max():
            raise InputError(
                recording.source,
                f"channel '{channel}' never changes, so it gives no weight."
                f" Name another channel in {sites.source}, or leave that cell empty.",
            )
        swings[channel] = float(known.std())
    if len(units := {recording.channel(channel).unit for channel in channels} - {""}) > 1:
        raise InputError(
            recording.source,
            f"the sites' channels are in {' and '.join(sorted(units))}, so their swings"
            f" cannot be compared. Name channels of one kind in {sites.source}.",
        )
    return sites.swing_weights(swings)
