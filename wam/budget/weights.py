"""Weights the sites by the harm that their failures would do."""

from collections.abc import Mapping

import numpy as np

from wam.budget.sites import Sites
from wam.core.arrays import Floats
from wam.core.errors import InputError, listing

LEAST_WEIGHT = 0.1
"""Work at a site whose failure does no harm still has its own benefit."""

_OWN_CHOICE = " This link is wam's own modelling choice, and no part of the published method."
SWING_NOTE = (
    "Each site is weighted by the RMS swing of its recorded channel over the mean of those swings."
    + _OWN_CHOICE
)


def harm_weights(sites: Sites, outages: Mapping[str, float] | None) -> tuple[Floats | None, tuple[str, ...]]:
    """Return the weights, or None if nothing is known of failures, and notes on what was assumed.

    `outages` holds the consequence of an outage at each bus, if a case was studied.
    """
    size = "consequence" if "consequence" in sites.facts else "lost load"
    columns = {
        name: sites.facts[name] for name in ("failure rate", "repair time", size) if name in sites.facts
    }
    if outages is not None:
        if not outages:
            raise InputError(
                sites.source,
                "no site names a bus, so the case cannot weight any. Add a 'bus' column, or leave the case out.",
            )
        columns.pop(size, None)
        columns["outage's consequence"] = np.array([outages.get(bus, np.nan) for bus in sites.buses])
    elif "consequence" in columns:  # A sum of money already allows for how long a failure lasts.
        columns.pop("repair time", None)
    if not columns.keys() - {"repair time"}:
        return None, ()
    known = np.isfinite(list(columns.values()))
    tied = known.any(axis=0) if outages is None else known[-1]
    names, harm = np.array(sites.names), np.ones(np.count_nonzero(tied))
    notes = [
        f"Each site is weighted by its {' × '.join(columns)}, over the mean of those figures, and by no less than"
        f" {LEAST_WEIGHT:g}.{_OWN_CHOICE}"
    ]
    for what, column in columns.items():
        figures = column[tied]
        typical = float(np.median(figures[figures > 0])) if (figures > 0).any() else 1.0
        if (blank := np.isnan(figures)).any():
            notes.append(
                f"No {what} is given for {listing(names[tied][blank])}, so it is the median, {typical:.3g}."
            )
        if (figures == 0).any() and what in sites.facts:
            notes.append(
                f"The {what} of {listing(names[tied][figures == 0])} is 0, so an outage there does no harm."
                " If it is unknown, leave it blank."
            )
        harm *= np.where(blank, typical, figures)
    weights = np.ones(len(names))
    if not harm.any():
        return weights, (*notes, "No site's outage does any harm, so all have the weight 1.")
    weights[tied] = np.maximum(harm / harm.mean(), LEAST_WEIGHT)
    if not tied.all():
        notes.append(
            f"With no {'such figures' if outages is None else 'bus'}, these have the weight 1: {listing(names[~tied])}."
        )
    return weights, tuple(notes)
