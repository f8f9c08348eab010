"""Reads an asset register, and forecasts each asset's failures with and without work."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wam.budget.assets import cnaim
from wam.budget.constraints.rules import Alternatives, GroupLimit, Prerequisite, Rule, SiteRule
from wam.budget.inputs import cells
from wam.budget.inputs.aliases import SITE_COLUMNS, SITE_RULES, Vocabulary, key, unit_of
from wam.budget.inputs.site_table import name_column, site_rows
from wam.core.arrays import Floats, Ints
from wam.core.errors import Advice, InputError, listing
from wam.core.resources import bundled
from wam.tables import Table, read_table

REGISTER_COLUMNS = Vocabulary({
    "id": "asset/equipment id/no/ref/tag", "voltage": "kv, rated/nominal/primary/ voltage /kv/level",
    "type": "asset/equipment/plant type/category, asset register category", "age": "asset/ age /years",
    "class": "asset/equipment class, category", "condition": "asset/observed/ condition /grade/rating/score",
    "installed": "/year/date /of installed/install/installation/commissioned/commissioning/built/manufacture"
    "/manufactured/inservice /year/date", "health score": "health", "health index": "hi /band, health index band",
    "location factor": "", "duty factor": "", "length": "circuit/route/ length /km", "quantity": "qty",
    "replacement cost": f"cost, {SITE_RULES['cost']}", "refurbishment cost": "refurb/refurbish cost",
    "mandatory": SITE_RULES["mandatory"], "needs": SITE_RULES["needs"],
})  # fmt: skip
_CONDITIONS = Vocabulary({
    "good": "a, as/ new, excellent, very good, no deterioration", "fair": "c, moderate, some deterioration",
    "normal": "b, ok, average, satisfactory, superficial/minor/superficialminor deterioration",
    "poor": "d, bad", "very poor": "e, critical, substantial deterioration",
})  # fmt: skip
_BANDS = Vocabulary({f"HI{band}": str(band) for band in range(1, 6)})
_DEFAULTS = {"life from 1980": 0, "C": 1.087, "direct cost": np.inf, "refurbishment gain": 2.5}
_FIGURES = ("life", "K", "failure cost", "replacement cost", "refurbishment cost", *_DEFAULTS)
_TYPE_HEADERS = Vocabulary(dict.fromkeys(("type", "other names", "per", "notes", *_FIGURES), ""))
_RANGES = {  # A figure outside these is a slip, or on another scale. The year 1900 stands for an unknown one.
    "age": (0, 125), "health score": (cnaim.NEW, cnaim.WORST), "location factor": (0.1, 5), "duty factor": (0.1, 5),
    "life": (1, 200), "life from 1980": (1, 200), "K": (0, 1), "C": (0, 5), "replacement cost": (0.01, 1e13),
}  # fmt: skip
_KM = {"": 1, "km": 1, "m": 1e-3, "mi": 1.609344, "miles": 1.609344, "ft": 3.048e-4}
_CLASS_TOPS = (1, 15, 21, 50, 80, 170, 250, 300, 362, 450, 600)  # In kV. CNAIM puts 22 kV with 33 kV.
_VOLTAGE = re.compile(r"(\d+\.?\d*)(?: ?/ ?[\d.]+)* ?(k?)v\b|\blv\b")
_ASSUMED = {
    "condition": "age alone sets health", "location factor": "it is 1", "duty factor": "it is 1",
    "age": "health implies it", "length": "it is 1 km", "replacement cost": "the asset types give it (Ofgem's, in GBP)",
    "refurbishment cost": "it is the type's share of a replacement (wam's placeholder is 25%)",
}  # fmt: skip
_METHOD = "Health runs from 0.5 (new, HI1) to 10 (HI5). The asset types set lives, failures and refurbishment's gain."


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


class _Columns(NamedTuple):
    table: Table
    found: dict[str, int]  # The column of each meaning. One that is absent reads as blanks.

    def texts(self, meaning: str) -> list[str]:
        texts = self.table.texts(self.found[meaning]) if meaning in self.found else [""] * len(self.table)
        return ["" if not text or cells.is_empty(text) else text for text in texts]

    def numbers(self, meaning: str) -> Floats:
        table, at, (least, most) = self.table, self.found.get(meaning), _RANGES.get(meaning, (0, 1e13))
        values = np.full(len(table), np.nan) if at is None else cells.figures(table, at, range(len(table)))
        for row, text in enumerate(self.texts(meaning)):
            if text and at is not None and "cost" in meaning:
                values[row] = cells.money(values[row], text, table.columns[at], table.place(row, at))
            if text and not least <= values[row] <= most:
                raise InputError(table.place(row, at), f"'{text}' is not from {least:g} to {most:,.0f}.")
        return values

    def parsed(self, meaning: str, parse: Callable[..., Any], *more: Any, texts: Sequence[str] = ()) -> Any:
        """Parse each distinct text once, with the place where it first stands."""
        texts, at = texts or self.texts(meaning), self.found.get(meaning)
        first = {text: row for row, text in reversed([*enumerate(texts)])}
        meant = {text: parse(text, self.table.place(first[text], at), *more) for text in dict.fromkeys(texts)}
        return np.array([meant[text] for text in texts])


def is_register(headers: Sequence[str]) -> bool:
    found = REGISTER_COLUMNS.found_in(headers)
    return bool(found & {"type", "class"} and found & {"age", "installed", "health score", "health index"})


def read_register(
    table: Table, asset_types: Table | None, first_year: int, plan_years: int, horizon: int
) -> Register:
    """Read the assets in the order of their names. Ages and health are those of `first_year`."""
    found, notes = cells.known_columns(table, REGISTER_COLUMNS), list[str]()
    found["type"] = found["type"] if "type" in found else found.pop("class")
    found["id"] = found["id"] if "id" in found else name_column(table)
    rows = site_rows(replace(table, columns=("site",), cells=[table.cells[found["id"]]]), notes)
    names, read = tuple(rows), _Columns(table := _take(table, [row for (row,) in rows.values()]), found)
    of, assumed = _read_assets(read, _read_types(asset_types), first_year)
    stated = [at for at, header in enumerate(table.columns) if SITE_COLUMNS.get(header) == "consequence"]
    cells.check_currency(table, stated + [at for meaning, at in found.items() if "cost" in meaning])
    dearer = np.median(of["dearer"][np.isfinite(of["dearer"])].tolist() or [1])
    if not (0.1 <= dearer <= 10 or asset_types or any(cells.has_numbers(table, at) for at in stated)):
        cause = f"its costs are {dearer:.3g} times the asset types', whose costs of failure are in GBP. "
        cure = Advice("Give a column 'consequence' in your own money, or your own {asset_types}.")
        raise InputError(table.source, cause, cure)
    mended = np.flatnonzero(of["refurbishment cost"]).tolist()
    pairs = {at: (f"{names[at]}: replace", f"{names[at]}: refurbish") for at in mended}
    sites = [f"{name}: replace" for name in names] + [second for _, second in pairs.values()]
    rules: list[Rule] = [Alternatives(pair, where=table.place(at)) for at, pair in pairs.items()]
    for at in np.flatnonzero(read.parsed("mandatory", lambda t, p: cells.flag(t or "no", p))).tolist():
        floor = GroupLimit(names[at], pairs[at], "floor", 1, "count") if at in pairs else None
        rules.append(replace(floor or SiteRule(sites[at], "mandatory"), where=table.place(at)))
    asset = np.array([*range(len(names)), *mended])
    rest = [at for at in range(len(table.columns)) if at not in found.values()]
    known, needs = cells.SiteNames(sites, "the plan. Name the work, as in 'T1: replace'"), read.texts("needs")
    for site, at in ((site, at) for site, at in zip(sites, asset, strict=True) if needs[at]):
        where = table.place(at, found["needs"])
        rules += [Prerequisite(site, other, where=where) for other in known.several(needs[at], where)]
    work, costs = _take(table, [*asset]), np.r_[of["replacement cost"], of["refurbishment cost"][mended]]
    headers = ("site", "cost", *(work.columns[at] for at in rest))
    work = replace(work, columns=headers, cells=[sites, costs, *(work.cells[at] for at in rest)])
    failures, replaced, refurbished = cnaim.forecast(of, plan_years, horizon)
    facts = {title: of[title.lower()].tolist() for title in ("Type", "Age", "Health", "Health index")}
    facts["Failures a year"], after = failures[:, 0].tolist(), np.r_[replaced, refurbished[mended]]
    cost, direct = of["failure cost"], np.minimum(of["direct cost"], of["failure cost"])
    return Register(work, asset, names, (*rules,), failures, after, cost, facts, assumed, (*notes,), direct)


def _take(table: Table, rows: list[int]) -> Table:
    taken = [[c[row] for row in rows] if isinstance(c, list) else c.take(rows) for c in table.cells]
    units = zip(table.columns, table.units or [""] * len(taken), strict=True)  # These join the header.
    headers = tuple(f"{header} ({unit.strip('()[]')})" if unit else header for header, unit in units)
    return replace(table, columns=headers, cells=taken, lines=table.lines[rows], units=())


def _read_assets(read: _Columns, types: list[Any], now: int) -> tuple[dict[str, Any], tuple[str, ...]]:
    """An array for each of the assets' figures, and the assumptions that filled the blanks."""
    unit = {meaning: unit_of(read.table.columns[at]) for meaning, at in read.found.items()}
    volts = [t + (unit["voltage"] or "kV") if t[-1:].isdigit() else t for t in read.texts("voltage")]
    wording = [" ".join(parts).strip() for parts in zip(read.texts("type"), volts, strict=True)]
    kinds = read.parsed("type", _match_type, types, texts=wording)
    of = {m: np.array([kind[m] for kind in kinds]) for m in (*_FIGURES, "per", "type")}
    given = {m: read.numbers(m) for m in (*_ASSUMED, "quantity", "health score") if m != "condition"}
    if not (km := _KM.get(unit.get("length", ""))):
        raise InputError(read.table.place(0, read.found["length"]), "give lengths in km, m, miles or ft.")
    given["length"] = np.where(np.char.lower(of["per"]) == "km", given["length"] * km, 1)
    size = _filled(given["length"], 1) * _filled(given["quantity"], 1)
    of["dearer"] = given["replacement cost"] / (of["replacement cost"] * size)
    of["refurbishment cost"] = of["refurbishment cost"] * _filled(of["dearer"], 1)
    of |= {m: _filled(given[m], of[m] * size) for m in ("replacement cost", "refurbishment cost")}
    age = given["age"] = _filled(read.parsed("installed", _age, now), given["age"])
    score = _filled(given["health score"], read.parsed("health index", _grade, _BANDS, cnaim.BAND_HEALTH))
    for row in np.flatnonzero(np.isnan(score) & np.isnan(age)).tolist():
        raise InputError(read.table.place(row), "give this asset an age, a year installed or a health score.")
    factor, collar = read.parsed("condition", _grade, _CONDITIONS, cnaim.CONDITIONS).T
    given["condition"] = np.where(np.array(read.texts("condition")) == "", score, 0)
    stress = _filled(given["location factor"], 1) * _filled(given["duty factor"], 1)
    of["new life"] = np.where(of["life from 1980"], of["life from 1980"], of["life"]) / stress
    life = of["life"] = np.where(now - age < 1980, of["life"] / stress, of["new life"])
    of |= {"age": _filled(age, life * np.log(score / cnaim.NEW) / cnaim.LIFETIME_AGEING), "K": of["K"] * size}
    of["health"] = _filled(score, cnaim.current_health(age, life, factor, collar))
    of["health index"] = np.array([*cnaim.BAND_HEALTH])[np.digitize(of["health"], cnaim.BAND_EDGES)]
    blanks = [(m, f"{n:,} of {len(age):,} assets") for m in _ASSUMED if (n := np.isnan(given[m]).sum())]
    return of, (_METHOD, *(f"With no '{m}' in the register ({n}), {_ASSUMED[m]}." for m, n in blanks))


def _filled(values: Floats, otherwise: Floats | float) -> Floats:
    return np.where(np.isnan(values), otherwise, values)


def _age(text: str, place: str, now: int) -> float:
    age = now - int(year[1]) if (year := re.search(r"(?<!\d)((19|20)\d\d)(\d{4})?(?!\d)", text)) else np.nan
    if text and not 0 <= age <= _RANGES["age"][1]:
        raise InputError(place, f"'{text}' holds no four-digit year from {now - _RANGES['age'][1]} to {now}.")
    return age


def _grade(text: str, place: str, words: Vocabulary, values: Mapping[str, Any]) -> Any:
    if text and not words.get(text):
        raise InputError(place, f"'{text}' is not on a scale that wam knows. {words.hint(text)}")
    return values[words.get(text) or ""]


def _read_types(own: Table | None) -> list[Any]:
    """The bundled types, with the user's filled cells over them and the user's new types after them."""
    types: dict[str, dict[str, Any]] = {}
    for table in (read_table(bundled("data", "asset_types.csv")), *([own] if own else [])):
        cells.refuse_other_columns(table, _TYPE_HEADERS)
        read = _Columns(table, {"type": 0} | cells.known_columns(table, _TYPE_HEADERS))
        given = {m: read.numbers(m) if m in _FIGURES else read.texts(m) for m in _TYPE_HEADERS.meanings}
        for row, name in enumerate(read.texts("type")):
            kind = types.setdefault(key(name).replace(" ", ""), {"per": "", "other names": "", **_DEFAULTS})
            if "refurbishment cost" in kind and (cost := given["replacement cost"][row]) > 0:  # type: ignore[operator]
                kind["refurbishment cost"] *= cost / kind["replacement cost"]
            kind |= {m: column[row] for m, column in given.items() if str(column[row]) not in ("", "nan")}
            kind["names"] = [_words(text) for text in re.split(";| or ", f"{name};{kind['other names']}")]
            if missing := [m for m in ("type", *_FIGURES) if m not in kind]:
                raise InputError(table.place(row), f"'{name}' is a new type, so give its {listing(missing)}.")
    return list(types.values())


def _words(text: str) -> tuple[int | None, set[str]]:
    """The class of the highest voltage in a text, and its other words in the singular, less any rating."""
    text = re.sub(r"[\d.]+ ?[km]va", "", re.sub(r",(?=\d00\b)", "", key(text)).replace(",", "."))
    kv = [float(figure or 0) / (1 if kilo else 1000) for figure, kilo in _VOLTAGE.findall(text)]
    words = {word.removesuffix("s") for word in re.findall(r"[^\W_]+", _VOLTAGE.sub(" ", text))}
    return (int(np.searchsorted(_CLASS_TOPS, max(kv))) if kv else None), words


def _match_type(text: str, place: str, types: list[Any]) -> Any:
    """The one type of this voltage that has the text as a name, or else all of its words in its names."""
    level, words = _words(text)
    exact = [(level, words), (None, words)]  # A bare "circuit breaker" is not the name of the one for LV.
    near = [kind for kind in types if level is None or kind["names"][0][0] in (level, None)]
    lacks = [len(words.difference(*(own for _, own in kind["names"]))) for kind in near]
    nearest = [kind for kind in near if words and any(own in kind["names"] for own in exact)]
    nearest = nearest or [kind for kind, n in zip(near, lacks, strict=True) if n == min(lacks) < len(words)]
    if len(nearest) == 1 and not min(lacks):
        return nearest[0]
    fault = "could be several types" if nearest and not min(lacks) else "is not a type that wam knows"
    cure = Advice("Write one, give a 'voltage', or add a type or your name for one in {asset_types}.")
    hint = listing(kind["type"] for kind in nearest or near or types)
    raise InputError(place, f"'{text}' {fault}. The nearest are: {hint}. ", cure)
