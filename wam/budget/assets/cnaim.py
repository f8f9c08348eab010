"""Health and failures by Ofgem's Common Network Asset Indices Methodology (CNAIM) v2.1, section 6.1."""

import numpy as np

from wam.core.arrays import Floats

NEW, WORST = 0.5, 15.0
LIFETIME_AGEING = np.log(5.5 / NEW)  # Health grows exponentially, to 5.5 at the expected life (equation 5).
BAND_EDGES = (3.0, 5.5, 6.5, 8.0)  # Where HI2 to HI5 begin (Table 5).
BAND_HEALTH = {"HI1": 1.23, "HI2": 4.25, "HI3": 6.0, "HI4": 7.25, "HI5": 9.0, "": np.nan}  # Table 7.
# Each condition's factor and collar are those of switchgear (Table 66), or for poor a pole's (Table 192).
CONDITIONS = {"good": (0.9, NEW), "normal": (1, NEW), "": (1, NEW), "fair": (1.2, 3)}
CONDITIONS |= {"poor": (1.4, 5.5), "very poor": (1.4, 8)}


def current_health(age: Floats, life: Floats, factor: Floats, collar: Floats, cap: float = 10) -> Floats:
    """Health from age and expected life, scaled by condition. The collar overrides the cap (equations 6-9)."""
    initial = NEW * np.exp(LIFETIME_AGEING * np.minimum(age / life, 1))
    return np.asarray(np.maximum(np.minimum(initial * factor, cap), collar))


def future_health(health: Floats, age: Floats, life: Floats, years: Floats) -> Floats:
    """Health after `years` at the rate shown so far, up to twice the initial one (equations 10-12)."""
    initial, shown = LIFETIME_AGEING / life, np.log(health / NEW) / np.maximum(age, 1e-9)
    forecast = np.where(health > NEW, np.minimum(shown, 2 * initial), initial)
    reduction = np.clip(1 + (health - 2) / 7, 1, 1.5)  # Table 216.
    return np.asarray(np.minimum(health * np.exp(forecast / reduction * years), WORST))


def failure_rate(health: Floats, k: Floats, c: Floats) -> Floats:
    """Failures a year, CNAIM's probability of failure. Below a score of 4 they do not fall (equation 3)."""
    x = c * np.maximum(health, 4)
    return np.asarray(k * (1 + x * (1 + x * (1 / 2 + x / 6))))


def forecast(of: dict[str, Floats], plan_years: int, horizon: int) -> tuple[Floats, Floats, Floats]:
    """Failures by asset, plan year and year: with no work, if replaced then, and if refurbished then."""
    health, age, life, k, c = (of[name][:, None, None] for name in ("health", "age", "life", "K", "C"))
    years, start = np.arange(horizon, dtype=float), np.arange(plan_years, dtype=float)[:, None]
    untouched = future_health(health, age, life, years)
    new = future_health(np.array(NEW), age, of["new life"][:, None, None], years - start)
    better = future_health(health, age, life, start) - of["refurbishment gain"][:, None, None]
    mended = np.minimum(future_health(np.maximum(better, NEW), age + start, life, years - start), untouched)
    new, mended = (failure_rate(np.where(years < start, untouched, after), k, c) for after in (new, mended))
    return failure_rate(untouched, k, c)[:, 0], new, mended
