"""Reads a history: wide (a column for each period), long (a row for each site and period), or a log of events."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wam.budget.inputs import aliases, cells, units
from wam.budget.inputs.aliases import DATE_PART, SITE_COLUMNS, SUMMARY_WORD, key, plain, tidy, wording
from wam.budget.inputs.logs import yearly_sums
from wam.budget.inputs.periods import MONTH, YEAR, in_years
from wam.budget.inputs.site_table import (
    SiteTable,
    has_chosen,
    has_numbers,
    make_site_table,
    name_column,
    site_rows,
)
from wam.budget.sites import FEWEST_PERIODS, Direction, Sites, Unit
from wam.core.arrays import Floats
from wam.core.errors import Advice, InputError, listing
from wam.tables import Table

MOST_PERIODS = 5_000
_MOST_FIGURES = 20_000_000
_STATUS = re.compile(r"\b(actuals?|est|estimated?|provisional|prov|ytd|[aef])\b")
_CALENDAR = re.compile(rf"{YEAR.pattern}|{MONTH}|\b(fy|year|period|[qyp]|^) ?\d", re.I)
_LOSS = re.compile(r"\b(costs?|loss(es)?)\b")
_GAIN = re.compile(r"\b(benefits?|avoided|sav\w+|reduc\w+)\b")


class _History(NamedTuple):
    site_table: SiteTable
    periods: list[str]
    figures: Floats
    unit: Unit
    place: Callable[[int, int], str]
    """The cell of a site's figure in a period."""
    summed: bool = False


def read_history(table: Table, direction: Direction, keep_outliers: bool) -> tuple[Sites, SiteTable]:
    """Return the sites, and the table's other columns, which may hold rules. A blank figure is a missing period."""
    notes: list[str] = []
    columns = dated(table)
    when = period_column(table) if len(columns) < FEWEST_PERIODS else None
    read = _wide(table, columns, direction, notes) if when is None else _long(table, when, direction, notes)
    site_table, periods, history = read[:3]
    names, kept = list(site_table.rows), np.arange(len(history))
    if not read.summed and (odd := _sum_of_the_others(history)) is not None:
        name, kept = names.pop(odd), np.delete(kept, odd)
        if not SUMMARY_WORD.search(name):
            raise _total(table.place(site_table.rows[name][0]), name, "rows", "site")
        notes.append(f"Left out the summary row '{name}'.")
        site_table, history = replace(site_table, rows={n: site_table.rows[n] for n in names}), history[kept]
    if not read.summed and (odd := _sum_of_the_others(history.T)) is not None:
        raise _total(table.source, periods[odd], "columns", "period")
    if not keep_outliers and (outlier := _outlier(history)):
        site, period, times = outlier
        raise InputError(
            read.place(kept[site], period),
            f"this makes {periods[period]} {times:,.0f} times any other period of '{names[site]}', as a slip of"
            " the unit would. ",
            Advice("Correct it or, if it is true, give {keep_outliers}."),
        )
    facts = site_table.facts()
    return Sites.from_history(
        names, direction, history, periods, unit=read.unit, notes=notes, **facts
    ), site_table


def _total(place: str, name: str, others: str, kind: str) -> InputError:
    cause = f"'{name}' is the sum of the other {others}, so it looks like a total and not a {kind}."
    return InputError(place, f"{cause} Name it 'Total', or remove it.")


def _outlier(history: Floats) -> tuple[int, int, float] | None:
    """Find a figure that is over 100 times its site's next largest, where the table's own tail cannot explain that.

    In a Pareto tail the logarithm of that ratio is exponential, so its median over the other sites says how large
    a ratio the table would show once in a hundred. Sites with under three non-zero figures show nothing.
    """
    sizes = np.abs(np.nan_to_num(history))
    if not len(judged := np.flatnonzero((sizes > 0).sum(axis=1) >= FEWEST_PERIODS)):
        return None
    second, first = np.sort(sizes[judged], axis=1)[:, -2:].T
    gaps = np.log(first / second)
    gaps[
        first < 10 * np.median(second)
    ] *= -1  # Ordinary in size: it is the site's others that are near zero.
    worst = int(gaps.argmax())
    usual = np.median(np.abs(np.delete(gaps, worst))) / math.log(2) if len(gaps) > 1 else 0
    if gaps[worst] <= max(math.log(100), usual * math.log(100 * len(gaps))):
        return None
    return int(judged[worst]), int(sizes[judged[worst]].argmax()), math.exp(gaps[worst])


def _shape(header: str) -> str:
    """A header without its date and status: "FY2021" and "FY 2022 (est.)" both give "fy"."""
    return "".join(_STATUS.sub("", DATE_PART.sub(" ", plain(header))).split())


def dated(table: Table) -> list[int]:
    """Find the columns that are periods: the largest set of headers that hold a date and are otherwise alike."""
    if len(table.columns) > MOST_PERIODS:
        raise InputError(table.source, f"over {MOST_PERIODS:,} periods. Keep the latest, or merge them.")
    shapes = {
        column: _shape(header)
        for column, header in enumerate(table.columns)
        if DATE_PART.search(header)
        and not (
            SUMMARY_WORD.search(header) or aliases.RULE_WORD.search(plain(header)) or header.startswith("#")
        )
        and not (SITE_COLUMNS.get(header) and not YEAR.search(header))  # Such as "Cost ($000)".
        and not isinstance(header, aliases.Chosen)
        and (_CALENDAR.search(header) or not has_chosen(table))
    }
    (usual, most), *rest = Counter(shapes.values()).most_common(2) or [("", 0)]
    if rest and rest[0][1] >= FEWEST_PERIODS:
        a, b = (next(table.columns[c] for c in shapes if shapes[c] == s) for s in (usual, rest[0][0]))
        cure = Advice("Keep one set, start the others' headers with #, or name those to read in {columns}.")
        raise InputError(table.source, f"columns like '{a}' and like '{b}' could each be the history. ", cure)
    found = [column for column, shape in shapes.items() if shape == usual]
    return [column for column in found if most >= FEWEST_PERIODS or _CALENDAR.search(table.columns[column])]


def period_column(table: Table) -> int | None:
    """The column of a long table's periods or, failing that, the first that is headed like a log's dates."""
    if "period" in aliases.LONG_COLUMNS.found_in(table.columns):
        return cells.known_columns(table, aliases.LONG_COLUMNS)["period"]
    dates = (c for c, h in enumerate(table.columns) if re.search(r"\b(date|timestamp|start)", plain(h)))
    return next(dates, None) if repeats_sites(table) else None


def repeats_sites(table: Table) -> bool:
    counts = Counter(map(str.casefold, filter(None, table.texts(name_column(table)))))
    return max(counts.values(), default=0) > 2 or counts.total() >= 1.5 * len(counts)


def _unit(table: Table, columns: list[int], direction: Direction) -> Unit:
    """The unit of the figures in these columns. Refuse a header that contradicts the direction."""
    words = wording(header := table.columns[columns[0]])
    unit = units.shown(header, [text for column in columns[:50] for text in table.texts(column, slice(50))])
    loss, gain = _LOSS.search(words), _GAIN.search(words)
    if (loss and not gain and unit != "ratio") if direction == "benefit" else (gain and not loss):
        cure = "Correct the direction, or the header."
        raise InputError(
            table.source, f"the figures are headed '{header}', but the direction is {direction}. {cure}"
        )
    return "money" if unit == "yearly" or (not unit and direction == "loss" and "cost" in words) else unit


def _wide(table: Table, columns: list[int], direction: Direction, notes: list[str]) -> _History:
    rows, named, headers = site_rows(table, notes), name_column(table), table.columns
    if direction == "loss" and not columns:
        columns = _value_columns(table, {named})[:1]
    if not (columns := [column for column in columns if column != named]):
        raise InputError(
            table.source,
            f"its columns ({listing(headers)}) hold no figures that wam knows. Give a column for each year; 'year'"
            " and 'value'; 'cost' and 'benefit'; 'failure rate' and 'consequence'; or 'type' and 'age'. ",
            Advice("Name yours in {columns}. With the columns 'site' and 'mean', give {covariance}."),
        )
    periods = [headers[column] for column in columns]
    for period in (period for period, count in Counter(map(key, periods)).items() if count > 1):
        raise InputError(table.source, f"period '{period}' is repeated. Give each period one column.")
    totals = [c for c, h in enumerate(headers) if _shape(h) == f"total{_shape(periods[0])}"]
    site_table = make_site_table(table, rows, set(columns), totals)
    for header in () if has_chosen(table) else (headers[column] for column in site_table.others):
        if (YEAR.search(header) or header[:1].isdigit() or not header) and not SUMMARY_WORD.search(header):
            raise InputError(
                table.source,
                f"column '{header}' is not a rule, and is not headed like the period"
                f" '{periods[0]}'. Head it alike, or start its header with # to leave it out.",
            )
    unit, first = _unit(table, columns, direction), site_table.first_rows
    history = cells.matrix(table, first, columns) * [
        units.scale(p) if unit == "money" else 1 for p in periods
    ]
    return _History(
        site_table, periods, history, unit, lambda site, at: table.place(first[site], columns[at])
    )


def _value_columns(table: Table, taken: set[int]) -> list[int]:
    """The column of figures, if its header says so or it is the only one. Refuse a choice among several."""
    if "value" in (long := cells.known_columns(table, aliases.LONG_COLUMNS)):
        return [long["value"]]
    free = {
        column: header
        for column, header in enumerate(table.columns)
        if column not in taken and not re.search(r"^#|\b(id|no|number|ref|code|order|wo)$", wording(header))
        if SITE_COLUMNS.get(header) in ((None, "cost", "repair time") if len(taken) > 1 else (None,))
        if has_numbers(table, column)
    }
    unruled = [c for c, h in free.items() if not SITE_COLUMNS.get(h) or plain(h) == "cost"]
    likely = [c for c, h in free.items() if _LOSS.search(wording(h)) or units.shown(h, ())]
    if len(found := unruled if len(unruled) == 1 and set(likely) <= {*unruled} else likely or unruled) > 1:
        raise InputError(
            table.source,
            f"{listing(free[column] for column in found)} could each be the figures. ",
            Advice(
                "Head one 'value', or name it in {columns}. There, the value 'count' counts a log's rows."
            ),
        )
    return found


def _long(table: Table, when: int, direction: Direction, notes: list[str]) -> _History:
    named = name_column(table)
    names, texts, value = table.texts(named), table.texts(when), _value_columns(table, {named, when})
    if not value and direction != "loss":
        cure = Advice("Name it in {columns}, or count the rows as events with the direction loss.")
        raise InputError(table.source, "a table with a row for each period needs a column 'value'. ", cure)
    unit = _unit(table, value, direction) if value else "other"
    header = table.columns[value[0]] if value else ""
    tidied = {text: tidy(text).removesuffix(" 00:00:00") for text in set(texts)}
    labels = [tidied[text] for text in texts]
    if summaries := {t for t in tidied.values() if not t[:1].isdigit() and aliases.SUMMARY_ROW.fullmatch(t)}:
        notes.append(f"Left out the rows whose period is {listing(sorted(summaries))}.")
    adds_up = unit in ("money", "other") or (not unit and (direction == "loss" or plain(header) == "cost"))
    log = not value or (adds_up and _is_log(names, labels, direction))
    blanks = (
        {row for row, name in enumerate(names) if not name or labels[row] in ("", "-", "NaT")} if log else ()
    )
    rows = site_rows(table, notes, repeats=True, skipped=blanks)
    rows = {site: [row for row in own if labels[row] not in summaries] for site, own in rows.items()}
    kept = [row for own in rows.values() for row in own]
    sites = np.repeat(np.arange(len(rows)), [len(own) for own in rows.values()])
    figures = cells.matrix(table, kept, value)[:, 0] if value else np.ones(len(kept))
    figures *= units.scale(header) if unit == "money" else 1
    if log:
        done = f"Summed '{header}' over" if value else "Counted"
        notes.append(
            f"{done} the {len(kept):,} rows by '{table.columns[named]}' and year. A year with no row is 0."
        )
        if unknown := sorted({*blanks, *np.array(kept)[np.isnan(figures)]}):
            lines = f"{table.line_word} {listing(table.lines[unknown])}"
            notes.append(f"Left out the rows that have no site, date or figure: {lines}.")
        periods, history, origins = yearly_sums(
            table, when, np.array(kept), sites, np.nan_to_num(figures), notes
        )
    else:
        periods = sorted({key(labels[row]): labels[row] for row in kept}.values())
        if len(periods) > MOST_PERIODS or len(periods) * len(rows) > _MOST_FIGURES:
            raise InputError(table.source, f"{len(periods):,} periods are too many. Merge or drop some.")
        position = {key(period): at for at, period in enumerate(periods)}
        origins = np.full((len(rows), len(periods)), -1)
        history = np.full(origins.shape, np.nan)
        for row, site, figure in zip(kept, sites.tolist(), figures, strict=True):
            if not labels[row]:
                raise InputError(table.place(row, when), "the period is blank. Give it, or remove the row.")
            if origins[cell := (site, position[key(labels[row])])] >= 0:
                repeat = (
                    f"'{names[row]}' in {labels[row]} is repeated (first at {table.place(origins[cell])})"
                )
                cure = (
                    "Give each site one row for each period or, for a log to be summed, the direction loss."
                )
                raise InputError(table.place(row), f"{repeat}. {cure}")
            history[cell], origins[cell] = figure, row
        _refuse_split_sites(table, rows, history)
    site_table = make_site_table(table, rows, {when, *value}, log=log)
    return _History(
        site_table, periods, history, unit, lambda s, at: table.place(origins[s, at], *value), log
    )


def _is_log(names: list[str], labels: list[str], direction: Direction) -> bool:
    """Whether the rows are events. A panel is nearly full, or goes by years; a stray repeat in it is an error."""
    filled = len(set(zip(map(str.casefold, names), labels, strict=True)))
    fullness = filled / (len(set(map(str.casefold, names))) * len(periods := set(labels)))
    if filled < len(names):
        return fullness < 0.8 or filled < 0.95 * len(names)
    if fullness >= 0.5 and direction != "loss":
        return False
    times = np.array([time for time in in_years(periods).values() if time % 1 > 0])
    # Losses by the day or week are summed too, since only months, quarters and years are periods.
    return len(times) > 1 and (fullness < 0.5 or np.diff(np.sort(times)).min() < 0.07)


def _refuse_split_sites(table: Table, rows: dict[str, list[int]], history: Floats) -> None:
    """Refuse a name that is spelt in two ways. It would pass for two sites, each missing the other's periods."""
    names, known = list(rows), np.isfinite(history)
    alike: dict[tuple[str, ...], int] = {}
    for at, name in enumerate(names):
        parts = tuple(re.findall(r"\d+|[^\W\d_]", unicodedata.normalize("NFKD", name).casefold()))
        if (
            (other := alike.setdefault(parts, at)) != at
            and rows[name]
            and not (known[at] & known[other]).any()
        ):
            raise InputError(
                table.place(rows[name][0]),
                f"'{name}' and '{names[other]}' look like one site. Spell them"
                " alike or, if they are two, name them more differently.",
            )


def _sum_of_the_others(figures: Floats) -> int | None:
    """Find a totals row: the only row that equals the sum of the others in every column, to within rounding."""
    if min(figures.shape) < 3 or len(figures) < 4:
        return None
    known = np.nan_to_num(figures)  # As a spreadsheet's SUM takes a blank.
    misfit = np.abs(known.sum(axis=0) - 2 * known)
    found = np.flatnonzero((misfit <= 5e-3 * np.abs(known)).all(axis=1) & known.any(axis=1))
    return int(found[0]) if len(found) == 1 else None
