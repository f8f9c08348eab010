"""Health and failures by Ofgem's Common Network Asset Indices Methodology (CNAIM) v2.1, section 6.1."""

import numpy as np

from wam.core.arrays import Floats, Ints

NEW, END_OF_LIFE, WORST_NOW, WORST_EVER = 0.5, 5.5, 10.0, 15.0
BAND_EDGES = (3.0, 5.5, 6.5, 8.0)  # Where HI2 to HI5 begin (Table 5).
BAND_HEALTH = {"HI1": 1.23, "HI2": 4.25, "HI3": 6.0, "HI4": 7.25, "HI5": 9.0, "": np.nan}  # Table 7.
# Each condition's factor and collar are those of switchgear (Table 66), or for poor a pole's (Table 192).
CONDITIONS = {"good": (0.9, NEW), "normal": (1, NEW), "": (1, NEW), "fair": (1.2, 3)}
CONDITIONS |= {"poor": (1.4, 5.5), "very poor": (1.4, 8)}
_SOUND = 4.0  # Below this score, failures do not depend on health (Table 21).


def initial_ageing(normal_life: Floats, location: Floats, duty: Floats) -> Floats:
    """The rate at which a new asset reaches 5.5 at its expected life (equations 4 and 5)."""
    return np.asarray(np.log(END_OF_LIFE / NEW) * location * duty / normal_life)


def current_health(age: Floats, ageing: Floats, factor: Floats, cap: Floats, collar: Floats) -> Floats:
    """Health from age, scaled by condition. The collar overrides the cap (equations 6 to 9)."""
    initial = np.minimum(NEW * np.exp(ageing * age), END_OF_LIFE)
    return np.asarray(np.maximum(np.minimum(initial * factor, cap), collar))


def future_health(health: Floats, age: Floats, ageing: Floats, years: Floats) -> Floats:
    """Health after `years` at the rate shown so far, up to twice the initial one (equations 10 to 12)."""
    shown = np.log(health / NEW) / np.maximum(age, 1e-9)
    forecast = np.where(health > NEW, np.minimum(shown, 2 * ageing), ageing)
    reduction = np.clip(1 + (health - 2) / 7, 1, 1.5)  # Table 216.
    return np.asarray(np.minimum(health * np.exp(forecast / reduction * years), WORST_EVER))


def failure_rate(health: Floats, k: Floats, c: Floats) -> Floats:
    """Failures a year, which CNAIM calls the probability of failure (equation 3)."""
    x = c * np.maximum(health, _SOUND)
    return np.asarray(k * (1 + x * (1 + x * (1 / 2 + x / 6))))


def forecast(of: dict[str, Floats], mended: Ints, plan_years: int, horizon: int) -> tuple[Floats, Floats]:
    """Failures by year with no work, and after each plan year's replacing of all, then refurbishing of some."""
    health, age, ageing, new_ageing, gain, k, c = (
        of[m][:, None, None]
        for m in ("health", "age", "ageing", "new ageing", "refurbishment gain", "K", "C")
    )
    years, start = np.arange(horizon, dtype=float), np.arange(plan_years, dtype=float)[:, None]
    untouched = failure_rate(future_health(health, age, ageing, years), k, c)
    renewed = future_health(np.array(NEW), age, new_ageing, years - start)
    improved = np.maximum(future_health(health, age, ageing, start) - gain, NEW)
    refitted = future_health(improved, age + start, ageing, years - start)
    after = [np.where(years < start, untouched, failure_rate(h, k, c)) for h in (renewed, refitted)]
    return untouched[:, 0], np.concatenate([after[0], np.minimum(after[1], untouched)[mended]])
