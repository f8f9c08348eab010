"""Reads an asset register, and forecasts each asset's failures with and without work."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from wam.budget.assets import cnaim
from wam.budget.assets.asset_types import FIGURES, Columns, match_type, read_types
from wam.budget.constraints.rules import Alternatives, GroupLimit, Rule, SiteRule
from wam.budget.inputs import cells
from wam.budget.inputs.aliases import SITE_RULES, Vocabulary, unit_of
from wam.budget.inputs.site_table import name_column, site_rows
from wam.core.arrays import Floats, Ints
from wam.core.errors import InputError, listing
from wam.tables import Table

_COLUMNS = Vocabulary({
    "id": "asset/equipment id/no/ref/tag", "voltage": "kv, rated/nominal/primary/ voltage /kv/level",
    "type": "asset/equipment/plant type/category, asset register category", "age": "asset/ age /years",
    "class": "asset/equipment class, category", "condition": "asset/observed/ condition /grade/rating",
    "installed": "/year/date /of installed/install/installation/commissioned/commissioning/built/manufacture"
    "/manufactured/inservice /year/date", "health score": "health", "health index": "hi /band, health index band",
    "location factor": "", "duty factor": "", "length": "circuit/route length", "quantity": "qty",
    "replacement cost": f"cost, {SITE_RULES['cost']}", "refurbishment cost": "refurb/refurbish cost",
    "mandatory": SITE_RULES["mandatory"],
})  # fmt: skip
_CONDITIONS = Vocabulary({
    "good": "a, as/ new, excellent, very good, no deterioration", "poor": "d, bad",
    "normal": "b, ok, average, satisfactory, superficial/minor/superficialminor deterioration",
    "fair": "c, moderate, some deterioration", "very poor": "e, critical, substantial deterioration",
})  # fmt: skip
_KM = {"": 1, "km": 1, "m": 1e-3, "mi": 1.609344, "miles": 1.609344, "ft": 3.048e-4}
_OLDEST = 125  # An earlier date, such as 1900, stands for one that is not known.
_BANDS = Vocabulary({f"HI{band}": str(band) for band in range(1, 6)})
_RANGES = {
    "age": (0, _OLDEST), "health score": (cnaim.NEW, cnaim.WORST_EVER), "length": (1e-3,), "quantity": (1e-3,),
    "location factor": (0.1, 5), "duty factor": (0.1, 5), "replacement cost": (0.01,), "refurbishment cost": (),
}  # fmt: skip
_CONSTANTS = (
    "Lives, failure rates and what refurbishment gains (by default 2.5 in health) are the asset types'."
)
_ASSUMED = {
    "condition": "age alone sets health", "location factor": "it is 1", "duty factor": "it is 1",
    "age": "it is what the health implies", "length": "a line or cable is 1 km long",
    "replacement cost": "it is that of the asset types, by default Ofgem's in GBP of 2020/21",
    "refurbishment cost": "it is that of the asset types, by default wam's placeholder of 25% of a replacement",
}  # fmt: skip


class Register(NamedTuple):
    """The work that could be done, and the failures to expect. The horizon starts with the first plan year."""

    table: Table  # A row for each intervention: 'site', 'cost' and the register's other columns.
    asset: Ints  # Each intervention's asset.
    names: tuple[str, ...]
    rules: tuple[Rule, ...]
    failures: Floats  # Assets x horizon, if nothing is done.
    failures_after: Floats  # Interventions x plan years x horizon, for work at the start of that plan year.
    reference_cost: Floats  # The cost of one failure of each asset.
    facts: dict[str, Sequence[str | float]]
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    direct_cost: Floats  # The reference cost without the loss of supply.


def is_register(headers: Sequence[str]) -> bool:
    found = _COLUMNS.found_in(headers)
    return bool(found & {"type", "class"} and found & {"age", "installed", "health score", "health index"})


def read_register(
    table: Table, asset_types: Table | None, first_year: int, plan_years: int, horizon: int
) -> Register:
    """Read the assets in the order of their names. Ages and health are those of `first_year`."""
    found, notes = cells.known_columns(table, _COLUMNS), list[str]()
    found["type"] = found["type"] if "type" in found else found.pop("class")
    found["id"] = found["id"] if "id" in found else name_column(table)
    rows = site_rows(replace(table, columns=("site",), cells=[table.cells[found["id"]]]), notes)
    names, read = tuple(rows), Columns(_take(table, [row for (row,) in rows.values()]), found)
    of, assumed = _read_assets(read, asset_types, first_year)
    mended = np.flatnonzero(of["refurbishment cost"])
    asset, costs = (
        np.r_[: len(names), mended],
        np.r_[of["replacement cost"], of["refurbishment cost"][mended]],
    )
    sites = [f"{names[at]}: {'replace' if i < len(names) else 'refurbish'}" for i, at in enumerate(asset)]
    pairs = {at: (sites[at], site) for at, site in zip(mended, sites[len(names) :], strict=True)}
    rules: list[Rule] = [Alternatives(pair, where=read.table.place(at)) for at, pair in pairs.items()]
    for at in np.flatnonzero(read.parsed("mandatory", lambda text, place: cells.flag(text or "no", place))):
        floor = GroupLimit(names[at], pairs[at], "floor", 1, "count") if at in pairs else None
        rules.append(replace(floor or SiteRule(sites[at], "mandatory"), where=read.place(at, "mandatory")))
    copy, rest = _take(read.table, asset.tolist()), sorted({*range(len(table.columns))} - {*found.values()})
    headers = ("site", "cost", *(copy.columns[column] for column in rest))
    work = replace(copy, columns=headers, cells=[sites, costs, *(copy.cells[column] for column in rest)])
    failures, after = cnaim.forecast(of, mended, plan_years, horizon)
    bands = [f"HI{band + 1}" for band in np.digitize(of["health"], cnaim.BAND_EDGES)]
    facts = {"Type": of["type"].tolist(), "Age": of["age"].round(1).tolist(), "Health": of["health"].tolist()}
    facts |= {"Health index": bands, "Failures a year": failures[:, 0].tolist()}
    cost, direct = of["failure cost"], np.minimum(of["direct cost"], of["failure cost"])
    return Register(
        work, asset, names, tuple(rules), failures, after, cost, facts, assumed, (*notes,), direct
    )


def _take(table: Table, rows: list[int]) -> Table:
    """The table of these rows. A row of units joins the header."""
    taken = [[c[row] for row in rows] if isinstance(c, list) else c.take(rows) for c in table.cells]
    headers = tuple(
        f"{h} ({u.strip('()[]')})" if u else h for h, u in zip_longest(table.columns, table.units)
    )
    return replace(table, columns=headers, cells=taken, lines=table.lines[rows], units=(), labels=())


def _year(text: str, place: str, now: int) -> float:
    year = int(found[1]) if (found := re.search(r"(?<!\d)((19|20)\d\d)(\d{4})?(?!\d)", text)) else np.nan
    if text and not now - _OLDEST <= year <= now:
        raise InputError(
            place, f"'{text}' holds no year from {now - _OLDEST} to {now}. Write all four digits."
        )
    return year


def _meaning(text: str, place: str, words: Vocabulary, values: Mapping[str, Any]) -> Any:
    if text and not words.get(text):
        raise InputError(place, f"'{text}' is not on a scale that wam knows. {words.hint(text)}")
    return values[words.get(text) or ""]


def _read_assets(read: Columns, own: Table | None, now: int) -> tuple[dict[str, Any], tuple[str, ...]]:
    """An array for each of the assets' figures, and the assumptions that filled the blanks."""
    types, unit = read_types(own), {m: unit_of(read.table.columns[at]) for m, at in read.found.items()}
    volts = [t + (unit["voltage"] or "kV") if t[-1:].isdigit() else t for t in read.texts("voltage")]
    wording = [" ".join(parts).strip() for parts in zip(read.texts("type"), volts, strict=True)]
    kinds = read.parsed("type", partial(match_type, types), wording)
    of: dict[str, Any] = {m: np.array([kind[m] for kind in kinds]) for m in (*FIGURES, "per", "type")}
    given = {m: read.numbers(m, *limits) for m, limits in _RANGES.items()}
    if not (km := _KM.get(unit.get("length", ""))):
        raise InputError(read.place(0, "length"), f"give lengths in one of {listing(filter(None, _KM))}.")
    given["length"] = np.where(of["per"] == "km", given["length"] * km, 1)
    size = np.nan_to_num(given["length"], nan=1) * np.nan_to_num(given["quantity"], nan=1)
    of |= {m: _filled(given[m], of[m] * size) for m in ("replacement cost", "refurbishment cost")}
    given["age"] = _filled(now - np.array(read.parsed("installed", partial(_year, now=now))), given["age"])
    band = read.parsed("health index", partial(_meaning, words=_BANDS, values=cnaim.BAND_HEALTH))
    score = _filled(given["health score"], np.array(band))
    for row in np.flatnonzero(np.isnan(score) & np.isnan(given["age"]))[:1]:
        raise InputError(read.table.place(row), "give this asset an age, a year installed or a health score.")
    modifiers = read.parsed("condition", partial(_meaning, words=_CONDITIONS, values=cnaim.CONDITIONS))
    given["condition"] = _filled(score, np.where(read.parsed("condition", lambda t, _: bool(t)), 0, np.nan))
    location, duty = (np.nan_to_num(given[m], nan=1) for m in ("location factor", "duty factor"))
    new_life = np.where(of["life from 1980"], of["life from 1980"], of["life"])
    ageing = cnaim.initial_ageing(np.where(now - given["age"] < 1980, of["life"], new_life), location, duty)
    age, (factor, collar) = _filled(given["age"], np.log(score / cnaim.NEW) / ageing), np.transpose(modifiers)
    of["health"] = _filled(
        score, cnaim.current_health(age, ageing, factor, np.array(cnaim.WORST_NOW), collar)
    )
    of |= {"age": age, "ageing": ageing, "K": of["K"] * size}
    of["new ageing"] = cnaim.initial_ageing(new_life, location, duty)
    blank = {m: count for m in _ASSUMED if (count := np.isnan(given[m]).sum())}
    said = [
        f"Where the column '{m}' gives nothing ({n:,} of {len(age):,}), {_ASSUMED[m]}."
        for m, n in blank.items()
    ]
    said += ["A higher health score or index is worse, as in CNAIM."] * bool(np.isfinite(score).any())
    return of, (_CONSTANTS, *said)


def _filled(values: Floats, otherwise: Floats) -> Floats:
    return np.where(np.isnan(values), otherwise, values)
