"""Site tables: a history for each site, or means with a covariance table."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from wam.arrays import Floats
from wam.budget.covariance import Covariance, ledoit_wolf
from wam.budget.sites import Direction, Sites
from wam.errors import WamError, listing, suggestion
from wam.tables import Table

MOST_SITES = 20_000
MOST_PERIODS = 5_000
FEWEST_PERIODS = 3  # With two, Ledoit-Wolf does not shrink at all, and most plans seem free of risk.
_LARGEST_FIGURE = 1e50

_NAME_HEADERS = ("site", "substation", "name")
_SUMMARY = r"(sub-?)?totals?|sum|mean|average|avg|median|overall"
_SUMMARY_ROW = re.compile(rf"(.*\W)?({_SUMMARY})\W*(\(.*\))?|(({_SUMMARY})\W+(of )?)?all( \w+s)?", re.I)
_SUMMARY_WORD = re.compile(rf"(?<![a-z])({_SUMMARY})(?![a-z])", re.I)


def read_history(table: Table, direction: Direction) -> Sites:
    """One row for each site: its name, a column for each period, and perhaps `channel`."""
    notes: list[str] = []
    rows = _site_rows(table, notes)
    columns = _period_columns(table, notes)
    history = _figures(table, list(rows.values()), columns)
    if (odd := _sum_of_the_others(history)) is not None:
        name = list(rows)[odd]
        if not _SUMMARY_WORD.search(name):
            raise WamError(
                f"{table.place(rows[name])}: '{name}' is the sum of the other rows, so it looks like a"
                " total and not a site. Name it 'Total', or remove it."
            )
        notes.append(f"Left out the summary row '{name}'.")
        del rows[name]
        history = np.delete(history, odd, axis=0)
    periods = tuple(table.columns[column] for column in columns)
    if (odd := _sum_of_the_others(history.T)) is not None:
        raise WamError(
            f"{table.source}: column '{periods[odd]}' is the sum of the other columns, so it looks like a"
            " total and not a period. Name it 'Total', or remove it."
        )
    covariance, shrinkage = ledoit_wolf(history)
    mean, channels = history.mean(axis=1), _channels(table, rows)
    return Sites(
        tuple(rows), direction, mean, covariance, channels, periods, shrinkage, table.source, tuple(notes)
    )


def read_moments(table: Table, covariances: Table, direction: Direction) -> Sites:
    """The columns `site` and `mean`, and a covariance table with the sites' names on both axes."""
    notes: list[str] = []
    rows = _site_rows(table, notes)
    if (column := table.find("mean")) is None:
        raise WamError(
            f"{table.source}: with a covariance table it needs the columns 'site' and 'mean', but has"
            f" {listing(table.columns)}. For a history, leave the covariance out."
        )
    mean = _figures(table, list(rows.values()), [column])[:, 0]
    names = tuple(rows)
    covariance = Covariance.of_matrix(_matrix(covariances, names, table.source))
    channels = _channels(table, rows)
    return Sites(names, direction, mean, covariance, channels, source=table.source, notes=tuple(notes))


def _tidy(name: str) -> str:
    """A name on one line, with its accents stored one way, so that names that look alike are alike."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _key(name: str) -> str:
    return _tidy(name).casefold()


def _name_column(table: Table) -> int:
    """The column headed as the names, or else the first that holds anything and is not the channels."""
    if headed := [column for column in map(table.find, _NAME_HEADERS) if column is not None]:
        return headed[0]
    others = (column for column in range(len(table.columns)) if column != table.find("channel"))
    first = next((column for column in others if any(table.texts(column))), 0)
    if re.fullmatch(r"\d+|mean|time", table.columns[first], re.I):
        raise WamError(f"{table.source}: no column names the sites. Add one headed 'site'.")
    return first


def _site_rows(table: Table, notes: list[str]) -> dict[str, int]:
    """Each site's row, in the order of the names."""
    names = [_tidy(name) for name in table.texts(_name_column(table))]
    summaries = {row for row, name in enumerate(names) if _SUMMARY_ROW.fullmatch(name)}
    if (count := len(names) - len(summaries)) > MOST_SITES:
        raise WamError(f"{table.source}: {count:,} sites, and the limit is {MOST_SITES:,}. Split the table.")
    if summaries:
        notes.append(f"Left out the summary rows: {listing(names[row] for row in sorted(summaries))}.")
    seen: dict[str, int] = {}
    for row, name in enumerate(names):
        if not name:
            raise WamError(f"{table.place(row)}: the site has no name. Name it, or remove the row.")
        if row not in summaries and (first := seen.setdefault(_key(name), row)) != row:
            raise WamError(
                f"{table.place(row)}: site '{name}' is repeated (first at {table.place(first)})."
                " Give each site one row."
            )
    if not seen:
        raise WamError(f"{table.source}: there are no sites. Give each site one row under the header.")
    return {names[row]: row for _, row in sorted(seen.items())}


def _period_columns(table: Table, notes: list[str]) -> list[int]:
    if len(table.columns) > MOST_PERIODS:
        raise WamError(f"{table.source}: over {MOST_PERIODS:,} periods. Keep the latest, or merge them.")
    taken = (_name_column(table), table.find("channel"))
    headers = {column: header for column, header in enumerate(table.columns) if column not in taken}
    dated = any(re.search(r"\d", header) and not _SUMMARY_WORD.search(header) for header in headers.values())
    periods: dict[str, int] = {}
    unused = []
    for column, header in headers.items():
        # Beside 2021 and 2022, a column such as "region" or "voltage" is no period, whatever it holds.
        if _SUMMARY_WORD.search(header) or (dated and not re.search(r"\d", header)):
            unused.append(header or f"column {column + 1}")
        elif periods.setdefault(_key(header), column) != column:
            raise WamError(f"{table.source}: period '{header}' is repeated. Give each period one column.")
    if len(periods) < FEWEST_PERIODS:
        raise WamError(
            f"{table.source}: risk needs at least {FEWEST_PERIODS} periods of history, one a column, and"
            f" there are {len(periods)}. Add periods, or give the columns 'site' and 'mean' and --covariance."
        )
    if unused:
        notes.append(f"Left out the columns that are not periods: {listing(unused)}.")
    return [column for _, column in sorted(periods.items())]


def _figures(table: Table, rows: Sequence[int], columns: Sequence[int]) -> Floats:
    picked = np.array(rows)
    figures = np.column_stack([table.numbers(column)[picked] for column in columns])
    if len(bad := np.argwhere(~(np.abs(figures) < _LARGEST_FIGURE))):
        i, j = bad[0]
        site = table.texts(_name_column(table))[rows[i]]
        cause = "missing, and is never read as zero" if np.isnan(figures[i, j]) else "too large to be real"
        raise WamError(
            f"{table.place(rows[i], columns[j])}: the figure for '{site}' is {cause}."
            " Give the figure, or remove its row or column."
        )
    return figures


def _sum_of_the_others(figures: Floats) -> int | None:
    """The row that equals, but for rounding, the sum of the others in every column, if exactly one does."""
    if min(figures.shape) < 3 or len(figures) < 4:
        return None
    misfit = np.abs(figures.sum(axis=0) - 2 * figures)
    found = np.flatnonzero((misfit <= 5e-3 * np.abs(figures)).all(axis=1) & figures.any(axis=1))
    return int(found[0]) if len(found) == 1 else None


def _channels(table: Table, rows: dict[str, int]) -> tuple[str, ...]:
    column = table.find("channel")
    texts = [""] * len(table) if column is None else table.texts(column)
    return tuple(texts[row].strip() for row in rows.values())


def _matrix(table: Table, names: Sequence[str], listed_in: str) -> Floats:
    """The covariance in the order of `names`, matched by name along both axes."""

    def positions(labels: Sequence[str], axis: str) -> list[int]:
        wanted = {_key(name) for name in names}
        found: dict[str, int] = {}
        for position, label in enumerate(labels):
            if _key(label) not in wanted:
                hint = suggestion(label, names)
                raise WamError(f"{table.source}: {axis} '{label}' is not a site of {listed_in}. {hint}")
            if found.setdefault(_key(label), position) != position:
                raise WamError(f"{table.source}: {axis} '{label}' is repeated. Give each site one {axis}.")
        if missing := [name for name in names if _key(name) not in found]:
            raise WamError(f"{table.source}: no {axis} for {listing(missing)}. Give each site one {axis}.")
        return [found[_key(name)] for name in names]

    columns = [1 + position for position in positions(table.columns[1:], "column")]
    matrix = _figures(table, positions(table.texts(0), "row"), columns)
    # The tolerances admit a matrix that was rounded for print, and nothing worse.
    spread = np.sqrt(np.abs(matrix.diagonal()))
    spread[spread == 0] = 1e-6 * (spread.max() or 1.0)
    correlation = matrix / np.outer(spread, spread)
    if len(uneven := np.argwhere(np.abs(correlation - correlation.T) > 1e-3)):
        i, j = uneven[0]
        raise WamError(
            f"{table.source}: the covariance of '{names[i]}' and '{names[j]}' is {matrix[i, j]:g} one way"
            f" and {matrix[j, i]:g} the other. It must be symmetric."
        )
    eigenvalues = np.linalg.eigvalsh((correlation + correlation.T) / 2)
    if eigenvalues[0] < -1e-4 * abs(eigenvalues[-1]):
        raise WamError(
            f"{table.source}: this is not a covariance (it is not positive semidefinite): some mix of sites"
            " would have a negative variance. Check its figures, or give a history in its place."
        )
    repair = -eigenvalues[0] if eigenvalues[0] < -1e-12 * eigenvalues[-1] else 0.0
    symmetric: Floats = (matrix + matrix.T) / 2 + np.diag(repair * spread**2)
    return symmetric
