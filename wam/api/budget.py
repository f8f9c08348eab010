"""Plan a budget from a table of sites and, if there is one, a recording."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from wam import budget
from wam.arrays import Floats
from wam.errors import WamError
from wam.files import PathLike
from wam.progress import Progress, silent
from wam.recording import Recording
from wam.tables import read_table

if TYPE_CHECKING:
    import pandas as pd


def plan_budget(
    table: PathLike | pd.DataFrame,
    *,
    direction: str,
    covariance: PathLike | pd.DataFrame | None = None,
    recording: PathLike | pd.DataFrame | Recording | None = None,
    rate: float | None = None,
    k: float | Sequence[float] | None = None,
    min_return: float | None = None,
    upper_k: float | None = None,
    max_sites: int | None = None,
    min_share: float = 0.0,
    max_share: float = 1.0,
    solver: budget.SolverName = "two-layer",
    seed: int = 0,
    progress: Progress = silent,
) -> budget.Budget:
    """Divide a budget among sites, trading expected return against its variance.

    `table` has a row for each site and a column for each period; with `covariance`, the columns `site` and
    `mean`. `direction` says whether its figures are a "benefit" or a "cost". There is a plan for each `k`
    and one for `min_return`; with neither, the plan at the frontier's knee. With `recording`, each site is
    weighted by the swing of the channel that its `channel` column names.
    """
    sense = budget.check_direction(direction)
    ks = () if k is None else tuple(dict.fromkeys(np.atleast_1d(k).astype(float).tolist()))
    aims = budget.Aims(ks, min_return, upper_k)
    limits = budget.Limits(max_sites, min_share, max_share)
    method = budget.Solver(solver, seed)
    if covariance is None:
        sites = budget.read_history(read_table(table), sense)
    else:
        sites = budget.read_moments(read_table(table), read_table(covariance), sense)
    weights = None
    if recording is not None:
        from wam.pmu import read_recording

        weights = _swing_weights(sites, read_recording(recording, rate=rate))
    files = tuple(given for given in (table, covariance, recording) if isinstance(given, str | os.PathLike))
    return replace(budget.make_budget(sites, aims, limits, method, weights, progress), inputs=files)


def _swing_weights(sites: budget.Sites, recording: Recording) -> Floats:
    channels = sorted(set(sites.channels) - {""})
    if not channels:
        raise WamError(
            f"{sites.source}: no site names a channel, so the recording cannot weight any."
            " Add a 'channel' column, or leave the recording out."
        )
    swings = {}
    for channel, samples in zip(channels, recording.take(channels).T, strict=True):
        known = samples[np.isfinite(samples)]
        if not len(known) or known.min() == known.max():
            raise WamError(
                f"{recording.source}: channel '{channel}' never changes, so it gives no weight."
                f" Name another channel in {sites.source}, or leave that cell empty."
            )
        swings[channel] = float(known.std())
    if len(units := {recording.channel(channel).unit for channel in channels} - {""}) > 1:
        raise WamError(
            f"{recording.source}: the sites' channels are in {' and '.join(sorted(units))}, so their swings"
            f" cannot be compared. Name channels of one kind in {sites.source}."
        )
    return sites.swing_weights(swings)
