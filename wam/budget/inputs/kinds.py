"""Recognises a table of sites by its header, and reads those with no history: projects, failure rates and means."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wam.budget.assets import register
from wam.budget.estimation.covariance import Covariance
from wam.budget.inputs import aliases, cells
from wam.budget.inputs.aliases import LONG_COLUMNS, PROJECT_COLUMNS, SITE_COLUMNS, SUMMARY_ROW, Chosen, key
from wam.budget.inputs.history import dated, repeats_sites
from wam.budget.inputs.periods import YEAR
from wam.budget.inputs.site_table import SiteTable, make_site_table, site_rows
from wam.budget.sites import FEWEST_PERIODS, Direction, Kind, Sites, no_covariance
from wam.core.arrays import Floats
from wam.core.errors import InputError, Place, SettingError, listing, suggestion
from wam.tables import Table

_BENEFITS = ("benefit", "npv", "ratio", "irr")
_OUTLAY = r"(?<!avoided )\b(cost|capex|spend|investment|outlay|expenditure|budget)"


def with_chosen(table: Table, columns: Mapping[str, str]) -> Table:
    """The table with each of `columns`, which maps a meaning to a header, marked with that meaning."""
    headers, contents = list(table.columns), list(table.cells)
    vocabularies = (SITE_COLUMNS, LONG_COLUMNS, PROJECT_COLUMNS, register.REGISTER_COLUMNS)
    for meaning, header in columns.items():
        if not any(words.get(meaning) for words in vocabularies):
            hint = suggestion(meaning, [known for words in vocabularies for known in words.meanings])
            raise SettingError("columns", f"'{meaning}' is not a meaning that wam knows. {hint}")
        at = next((c for c, own in enumerate(table.columns) if key(own) == key(str(header))), None)
        if at is None and header != "count":
            hint = suggestion(str(header), table.columns)
            raise SettingError("columns", f"{table.source} has no column '{header}'. {hint}")
        if at is None or isinstance(headers[at], Chosen):
            headers.append(Chosen.of(header, meaning))
            contents.append(np.ones(len(table)) if at is None else contents[at])
        else:
            headers[at] = Chosen.of(headers[at], meaning)
    return replace(table, columns=tuple(headers), cells=contents)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Turned(Table):
    original: Table
    kept: list[int]

    def place(self, row: int, column: int | None = None) -> Place:
        return self.original.place((column or 1) - 1, self.kept[row])


def sites_as_rows(table: Table) -> Table:
    """Turn a table that has a row for each period and a column for each site."""
    first, rest = table.texts(0), table.columns[1:]
    by_year = LONG_COLUMNS.get(head := table.columns[0]) == "period" or (not head and YEAR.search(first[0]))
    long = any(SITE_COLUMNS.get(h) == "site" or LONG_COLUMNS.get(h) or YEAR.fullmatch(h) for h in rest)
    kept = [c for c, h in enumerate(rest, 1) if h[:1] != "#" and SITE_COLUMNS.get(h) != "notes"]
    if long or not (by_year and kept) or len(set(first)) < len(first):
        return table
    columns = zip(*([table.columns[c], *table.texts(c)] for c in kept), strict=True)
    turned = table.source, ("site", *first), list(map(list, columns)), np.array(kept)
    return _Turned(*turned, usual_mark=table.usual_mark, original=table, kept=kept)


def kind_of(table: Table, direction: object) -> Kind:
    periods, rules = dated(table), SITE_COLUMNS.found_in(table.columns)
    long, figures = LONG_COLUMNS.found_in(table.columns), PROJECT_COLUMNS.found_in(table.columns)
    phased = [h for c in periods if re.search(_OUTLAY, aliases.plain(h := table.columns[c]))]
    if len(phased) > 1 and figures & {*_BENEFITS} and direction not in ("loss", "cost"):
        cause = f"{listing(phased)} spread a cost over years, but a project's cost falls in one year."
        cure = (
            "Give one column 'cost', and write a phased project as a row for each stage, joined by 'needs'."
        )
        raise InputError(table.source, f"{cause} {cure}")
    if len(periods) >= FEWEST_PERIODS or ("period" in long and repeats_sites(table)):
        return "history"
    if figures & {*_BENEFITS} and "cost" in figures | rules and direction != "loss" and len(periods) < 2:
        return "projects"
    if len(periods) > 1 or (direction == "loss" and "value" in long):
        return "history"
    failures = rules & {"failure rate", "mttf"} and rules & {"consequence", "lost load", "bus"}
    return "register" if register.is_register(table.columns) else "failures" if failures else "history"


def read_plain(
    table: Table, kind: Kind, direction: Direction, covariances: Table | None, explained: bool
) -> tuple[Sites, SiteTable]:
    """Read a table that has a row for each site and no periods. Settings may have `explained` its figures."""
    notes, columns = list[str](), dict[str, int]()
    if kind == "projects":
        table, columns = _project_columns(table)
    elif kind == "moments" and (column := table.find("mean")) is not None:
        columns = {"mean": column}
    elif kind == "moments":
        raise InputError(table.source, "with a covariance, it needs the columns 'site' and 'mean'. Add them.")
    site_table = make_site_table(table, site_rows(table, notes), columns.values())
    names, facts = tuple(site_table.rows), site_table.facts()
    mean = np.zeros(len(names))
    if kind == "projects":
        facts["facts"] |= _benefits(site_table, columns, facts, explained)
        mean = facts["facts"].pop("mean")
    elif columns:
        mean = cells.matrix(table, site_table.first_rows, [columns["mean"]], complete=True)[:, 0]
    sums = [c for m, c in site_table.columns.items() if m in ("cost", "consequence", "minimum", "maximum")]
    cells.check_currency(table, [*sums, *(() if facts.get("unit") == "ratio" else columns.values())])
    covariance = _covariance(covariances, names, table.source) if covariances else no_covariance(len(names))
    return Sites(names, direction, mean, covariance, kind=kind, notes=tuple(notes), **facts), site_table


def _project_columns(table: Table) -> tuple[Table, dict[str, int]]:
    """The table with its cost marked, and the columns of the benefit ("mean") and its low and high figures."""
    priced = "cost" in SITE_COLUMNS.found_in(table.columns)
    ruled = [c for c, h in enumerate(table.columns) if priced and PROJECT_COLUMNS.get(h) == "cost"]
    found = cells.known_columns(table, PROJECT_COLUMNS, ruled)
    benefits = [found[meaning] for meaning in _BENEFITS if meaning in found]
    benefit = max(benefits, key=lambda column: isinstance(table.columns[column], Chosen))
    columns = {"mean": benefit} | {end: found[end] for end in ("low", "high") if end in found}
    return table if priced else with_chosen(table, {"cost": table.columns[found["cost"]]}), columns


def _benefits(
    site_table: SiteTable, columns: dict[str, int], facts: dict[str, object], explained: bool
) -> dict[str, Floats]:
    """The figures of these columns in one unit, which is added to the `facts`."""
    table, rows, figures = site_table.table, site_table.first_rows, dict[str, Floats]()
    priced, ruled = site_table.columns["cost"], site_table.columns.get
    words, scale = (
        aliases.wording(header := table.columns[columns["mean"]]),
        cells.scale(table.columns[priced]),
    )
    unit = cells.unit_shown(header, table.texts(columns["mean"]))
    unit = facts["unit"] = "irr" if re.search(r"\b(irr|internal rate)\b", words) else unit
    facts["is_yearly"] = bool(re.search(cells.YEARLY, words))
    facts["is_net"] = not facts["is_yearly"] and bool(re.search(r"\b(net|npv)\b(?! of)", words))
    costs = cells.matrix(table, rows, [priced])[:, 0] * scale
    capped = {
        c.site for m in ("maximum", "maximum per year", "max share") for c in site_table.cells(ruled(m))
    }
    for name, row, cost in zip(site_table.rows, rows, costs, strict=True):
        if (
            aliases.SUMMARY_WORD.search(name)
            and len(rows) > 2
            and np.isclose(2 * cost, np.nansum(costs), 1e-3)
        ):
            raise InputError(table.place(row), f"'{name}' costs the sum of the others. Name it 'Total'.")
        if np.isnan(cost) and unit != "ratio" and name not in capped:
            cure = "Give it or, for work that can take any sum, a 'maximum' or a ratio (BCR) as the benefit."
            raise InputError(table.place(row, priced), f"the figure is missing. {cure}")
    for end, column in columns.items():
        values = cells.matrix(table, rows, [column])[:, 0]
        own = table.columns[column] if aliases.unit_of(table.columns[column]) else header
        large = np.abs(values[np.isfinite(values)]) > 1
        in_percent = large.any() if "%" in own else unit == "irr" and 2 * large.sum() > len(large)
        if in_percent and "%" not in "".join(table.texts(column)):
            values = values / 100  # Figures of 1 or less are the shares that a workbook stores.
        figures[end] = values * (cells.scale(own) if unit != "other" else 1)
        excess = (figures[end] - figures["mean"]) * (1 if end == "low" else -1)
        for at in np.flatnonzero(excess > 1e-9 * np.abs(figures["mean"])):
            raise InputError(
                table.place(rows[at], column), f"this is on the wrong side of '{header}'. Correct it."
            )
    mean = figures["mean"]
    if scale > 1 and cells.scale(header) == 1 and unit in ("", "money", "yearly") and not explained:
        shares = np.abs(mean / np.where(costs > 0, costs, np.nan))
        if 2 * (shares[shares > 0] < 0.01).sum() > (shares > 0).sum():
            cause = f"'{header}' is under a hundredth of '{table.columns[priced]}', so its unit is in doubt."
            cure = f"End its header with the unit, such as ({aliases.unit_of(table.columns[priced])})"
            raise InputError(table.source, f"{cause} {cure}, or head it 'BCR' if it is a ratio.")
    must = {cell.site for cell in site_table.cells(ruled("mandatory")) if cells.flag(cell.text, cell.place)}
    blank = np.isnan(mean) & [name in must for name in site_table.rows]
    cells.matrix(table, np.array(rows)[~blank].tolist(), [columns["mean"]], complete=True)
    # With no benefit, a net figure or a return shows the whole cost as lost.
    nothing = (
        -1
        if unit in ("percent", "irr")
        else -np.nan_to_num(costs)
        if facts["is_net"] and unit in ("", "money")
        else 0
    )
    figures["mean"] = np.where(blank, nothing, mean)
    return {end: values for end, values in figures.items() if np.isfinite(values).any()}


def _covariance(table: Table, names: Sequence[str], listed_in: str) -> Covariance:
    """The covariance in the order of `names`, matched by name along both axes."""
    wanted = {key(name) for name in names}
    # The names need not come first, and their own header may be anything.
    candidates = (c for c, header in enumerate(table.columns) if key(header) not in wanted)
    named = next((c for c in candidates if wanted & set(map(key, table.texts(c)))), 0)

    def positions(labels: Sequence[str], axis: str, skipped: int | None = None) -> list[int]:
        found: dict[str, int] = {}
        for position, label in enumerate(labels):
            extra = label[:1] in "#" or SITE_COLUMNS.get(label) == "notes" or SUMMARY_ROW.fullmatch(label)
            if position == skipped or (key(label) not in wanted and extra):
                continue
            if key(label) not in wanted:
                hint = suggestion(label, names)
                raise InputError(table.source, f"{axis} '{label}' is not a site of {listed_in}. {hint}")
            if found.setdefault(key(label), position) != position:
                raise InputError(table.source, f"{axis} '{label}' is repeated. Give each site one {axis}.")
        if missing := [name for name in names if key(name) not in found]:
            raise InputError(table.source, f"no {axis} for {listing(missing)}. Give each site one {axis}.")
        return [found[key(name)] for name in names]

    columns = positions(table.columns, "column", named)
    matrix = cells.matrix(table, positions(table.texts(named), "row"), columns, complete=True)
    # The tolerances admit a matrix that was rounded for print, and nothing worse.
    spread = np.sqrt(np.abs(matrix.diagonal()))
    spread[spread == 0] = 1e-6 * (spread.max() or 1.0)
    correlation = matrix / np.outer(spread, spread)
    for i, j in np.argwhere(np.abs(correlation - correlation.T) > 1e-3):
        cause = f"the covariance of '{names[i]}' and '{names[j]}' is {matrix[i, j]:g} one way"
        raise InputError(table.source, f"{cause} and {matrix[j, i]:g} the other. It must be symmetric.")
    eigenvalues = np.linalg.eigvalsh((correlation + correlation.T) / 2)
    if eigenvalues[0] < -1e-4 * abs(eigenvalues[-1]):
        cause = "it is not positive semidefinite: some mix of sites would have a negative variance."
        raise InputError(table.source, f"{cause} Check its figures, or give a history in its place.")
    repair = -eigenvalues[0] if eigenvalues[0] < -1e-12 * eigenvalues[-1] else 0.0
    return Covariance.of_matrix((matrix + matrix.T) / 2 + np.diag(repair * spread**2))
