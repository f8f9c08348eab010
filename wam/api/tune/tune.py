"""Tunes a case's stabilisers or designs its wide-area loops, and confirms the result."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

from threadpoolctl import threadpool_limits

from wam.api.tune.confirmation import CLEARING_LOSS
from wam.api.tune.designs import Request, StabiliserTuner, Tuner, WideAreaTuner
from wam.api.tune.operating_points import OperatingPoint, load_operating_points
from wam.api.tune.selection import confirmed_design
from wam.control.candidates import GainLimits
from wam.control.results import Tuning
from wam.core.errors import CaseError, SettingError, check_type
from wam.core.files import PathLike
from wam.core.progress import Progress, silent
from wam.grid import Case
from wam.grid.inventory import Unit, label
from wam.grid.records import Idx
from wam.grid.simulation.device_names import Devices
from wam.grid.stabilisers.writing import tuned_suffix

_MOST_SITES = 30
_LONGEST_DELAY = 1.0


def tune_damping(
    case: PathLike,
    *,
    dyr: PathLike | None = None,
    transfers: Sequence[float] = (),
    outages: Sequence[str] = (),
    areas: tuple[Idx, Idx] | None = None,
    load_model: str | None = None,
    overrides: Sequence[str] | Mapping[str, float] | None = None,
    net_user_models: bool = False,
    allow: Sequence[str] = (),
    sites: Sequence[str] = (),
    add: int | None = None,
    target: float | None = None,
    max_gain: float | None = None,
    max_peak_gain: float | None = None,
    clearing_loss: float = CLEARING_LOSS,
    wide_area: bool = False,
    delays: tuple[float, float] | None = None,
    frame_rate: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Tuning:
    """Set a case's stabilisers, or design wide-area loops, for the best damping at its worst operating point.

    Parameters
    ----------
    case
        `"kundur"` or the path of a case file. It may be unstable.
    dyr, areas, load_model, overrides, net_user_models
        As in `load_case`. They hold for the design, and are not written into the tuned case.
    transfers
        The transfers in MW to design for. By default, the case's own.
    outages
        Lines or units. Each transfer is taken with none of them out, and with each in turn.
    allow
        The names of the problems to accept, such as `"dropped-models"`.
    sites
        The units to tune, or their buses. They get a controller if they have none and it helps. By default, the
        stabilisers that are there.
    add
        The most controllers to add where they do most. By default 8 stabilisers, or none beyond `sites`, or 2
        wide-area loops.
    target
        The damping ratio at which no more are added. By default 0.1, or 0.2 for wide-area loops.
    max_gain, max_peak_gain
        The limits on each gain, and on what it rises to at high frequencies, in pu for each pu of speed. By default
        50, and four times the first, or a stabiliser's present values if those are higher.
    clearing_loss
        The share of a critical clearing time that may be lost.
    wide_area
        Whether to leave the stabilisers alone, and design loops from remote PMUs to exciters.
    delays
        The shortest and the longest delay of those loops, in seconds. By default 0.05 and 0.2.
    frame_rate
        Their frames a second, by default 30.
    seed
        The same seed gives the same settings.
    progress
        Called with a label, the work done and the total work.

    Returns
    -------
    Tuning
        The settings, with the damping and the critical clearing times before and after. `save` writes the case.

    Raises
    ------
    CaseError
        If the case cannot be trusted.

    Examples
    --------
    >>> import wam
    >>> tuning = wam.tune_damping("kundur", sites=["G2"])
    >>> tuning.after > tuning.before
    True
    """
    if isinstance(case, Case):
        raise SettingError("case", "give its name or file, since it is loaded anew at each operating point.")
    check_type(os.PathLike | str, case=case)
    transfers = list(transfers) if isinstance(transfers, Iterable) else [transfers]
    outages, sites = ([names] if isinstance(names, str) else list(names) for names in (outages, sites))
    _check(add, target, max_gain, max_peak_gain, clearing_loss, seed)
    timing = _timing(wide_area, delays, frame_rate)
    options: dict[str, Any] = {"dyr": dyr, "areas": areas, "load_model": load_model, "overrides": overrides}
    options["net_user_models"] = net_user_models
    points, notes = load_operating_points(case, transfers, outages, allow, options, progress)
    units = _find_sites(points[0].case, sites)
    if wide_area:
        add, target = (len(units) or 2) if add is None else add, target or (1.0 if units else 0.2)
    request = Request(
        units,
        (0 if units else 8) if add is None else add,
        target or 0.1,
        GainLimits(max_gain, max_peak_gain),
        seed,
        clearing_loss,
    )

    def tuner(some: Sequence[OperatingPoint]) -> Tuner:
        return WideAreaTuner(some, *timing, progress) if wide_area else StabiliserTuner(some, progress)

    # The matrices are small, and threads would spend longer waiting for each other than working.
    with threadpool_limits(1):
        found = confirmed_design(tuner, points, request)
    first = points[0].case
    found["notes"] = (*notes, *found["notes"])
    return Tuning(case=first.name, _inputs=first.files, _suffix=tuned_suffix(first), **found)


def _check(add: Any, target: Any, max_gain: Any, max_peak_gain: Any, clearing_loss: Any, seed: Any) -> None:
    check_type(Real, clearing_loss=clearing_loss)
    check_type(Integral | None, add=add, seed=seed)
    check_type(Real | None, target=target, max_gain=max_gain, max_peak_gain=max_peak_gain)
    if add is not None and not 0 <= add <= _MOST_SITES:
        raise SettingError("add", f"must be from 0 to {_MOST_SITES}, not {add}.")
    if target is not None and not 0 < target < 1:
        raise SettingError("target", f"must be a ratio between 0 and 1, such as 0.1 for 10%, not {target:g}.")
    for name, value in (("max_gain", max_gain), ("max_peak_gain", max_peak_gain)):
        if value is not None and not 0 < value < math.inf:
            raise SettingError(name, f"must be above 0, not {value:g}.")
    if not 0 <= clearing_loss <= 1:
        raise SettingError(
            "clearing_loss", f"must be a share from 0 to 1, such as 0.1, not {clearing_loss:g}."
        )
    if seed is None or seed < 0:
        raise SettingError("seed", f"must be a whole number from 0, not {seed}.")


def _timing(wide_area: bool, delays: Any, frame_rate: Any) -> tuple[tuple[float, float], float]:
    """The range of delay and the frame rate."""
    for name, value in (("delays", delays), ("frame_rate", frame_rate)):
        if value is not None and not wide_area:
            raise SettingError(name, "this belongs to a wide-area controller, which was not asked for.")
    check_type(Sequence | None, delays=delays)
    check_type(Real | None, frame_rate=frame_rate)
    ends = (0.05, 0.2) if delays is None else tuple(delays)
    if (
        len(ends) != 2
        or not all(isinstance(end, Real) for end in ends)
        or not 0 <= ends[0] <= ends[1] <= _LONGEST_DELAY
    ):
        raise SettingError(
            "delays", f"give the shortest and the longest, from 0 to {_LONGEST_DELAY:g} s, as in 0.05,0.2."
        )
    if frame_rate is not None and not 10 <= frame_rate <= 240:
        raise SettingError(
            "frame_rate", f"must be from 10 to 240 frames a second, as a PMU's is, not {frame_rate:g}."
        )
    return (float(ends[0]), float(ends[1])), float(frame_rate or 30)


def _find_sites(case: Case, sites: Sequence[str]) -> tuple[str, ...]:
    if not any(unit.exciter is not None and not unit.infinite for unit in case.units):
        raise CaseError(
            f"{case.name}: no machine has an exciter, so there is nowhere for a controller to act."
        )
    names = [name.strip() for text in sites for name in str(text).split(",") if name.strip()]
    devices, units = Devices(case), dict[Unit, None]()
    for name in names:
        at_bus = [unit for unit in case.units if label(unit.bus) == name]
        units |= dict.fromkeys(at_bus or [devices.unit(name, partial(SettingError, "sites"))])
    if idle := [unit.name for unit in units if unit.exciter is None or unit.infinite]:
        raise SettingError("sites", f"{idle[0]} has no exciter for a controller to act on.")
    if len(units) > _MOST_SITES:
        raise SettingError("sites", f"at most {_MOST_SITES} can be tuned together, not {len(units)}.")
    return tuple(unit.name for unit in units)
