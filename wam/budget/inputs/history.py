"""Reads a history: wide (a column for each period), long (a row for each site and period), or a log of events."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wam.budget.inputs import aliases, cells
from wam.budget.inputs.aliases import DATE_PART, LONG_COLUMNS, SITE_COLUMNS, SUMMARY_WORD, key, plain, wording
from wam.budget.inputs.periods import MONTH, YEAR, coverage, in_years
from wam.budget.inputs.site_table import Rows, SiteTable, make_site_table, name_column, site_rows
from wam.budget.sites import FEWEST_PERIODS, Direction, Sites, Unit
from wam.core.arrays import Floats, Ints
from wam.core.errors import Advice, InputError, listing
from wam.tables import Table

MOST_PERIODS, _MOST_FIGURES = 5_000, 20_000_000
_LONGEST_SILENCE = 10  # Years. A longer one in a log points to a mistyped date.
_STATUS = re.compile(r"\b(actuals?|est|estimated?|provisional|prov|ytd|[aef])\b")
_CALENDAR = re.compile(rf"{YEAR.pattern}|{MONTH}|\b(fy|year|period|[qyp]|^) ?\d", re.I)
_LOSS, _GAIN = re.compile(r"\b(costs?|loss(es)?)\b"), re.compile(r"\b(benefits?|avoided|sav\w+|reduc\w+)\b")
_NOT_A_TOTAL = "so it looks like a total. Name it 'Total', or remove it."
_History = tuple[SiteTable, list[str], Floats, Unit, Callable[[int, int], str], bool]
"""The sites, periods, figures and unit, the place of each figure, and whether they are a log's sums."""


def read_history(table: Table, direction: Direction, keep_outliers: bool) -> tuple[Sites, SiteTable]:
    """Return the sites, and the table's other columns, which may hold rules. A blank figure is a missing period."""
    columns, notes = dated(table), list[str]()
    when = None if len(columns) >= FEWEST_PERIODS else _period_column(table)
    read = _wide(table, columns, direction, notes) if when is None else _long(table, when, direction, notes)
    site_table, periods, history, unit, place, summed = read
    names, kept = list(site_table.rows), np.arange(len(history))
    if not summed and (odd := _sum_of_the_others(history)) is not None:
        name, kept = names.pop(odd), np.delete(kept, odd)
        if not SUMMARY_WORD.search(name):
            cause = f"'{name}' is the sum of the other rows, {_NOT_A_TOTAL}"
            raise InputError(table.place(site_table.rows[name][0]), cause)
        notes.append(f"Left out the summary row '{name}'.")
        site_table, history = replace(site_table, rows={n: site_table.rows[n] for n in names}), history[kept]
    if not summed and (odd := _sum_of_the_others(history.T)) is not None:
        raise InputError(table.source, f"'{periods[odd]}' is the sum of the other columns, {_NOT_A_TOTAL}")
    if not keep_outliers and (outlier := _outlier(np.abs(np.nan_to_num(history)))):
        site, at, times = outlier
        cause = f"this makes {periods[at]} {times:,.0f} times any other period of '{names[site]}'. "
        cure = Advice("Correct its unit or, if it is true, give {keep_outliers}.")
        raise InputError(place(kept[site], at), cause, cure)
    sites = Sites.from_history(
        names, direction, history, periods, unit=unit, notes=notes, **site_table.facts()
    )
    return sites, site_table


def _outlier(sizes: Floats) -> tuple[int, int, float] | None:
    """Find a figure that is over 100 times its site's next largest, where the table's own tail cannot explain that.

    In a Pareto tail the logarithm of that ratio is exponential, so its median says what one table in 100 would show.
    """
    if not len(judged := np.flatnonzero((sizes > 0).sum(axis=1) >= FEWEST_PERIODS)):
        return None
    second, first = np.sort(sizes[judged], axis=1)[:, -2:].T
    gaps = np.log(first / second)
    large = gaps * (first > 10 * np.median(second))  # Or else it is the site's others that are near zero.
    usual = np.median(np.delete(gaps, worst := large.argmax()).tolist() or [0]) / np.log(2)
    found = judged[worst], int(sizes[judged[worst]].argmax()), np.exp(gaps[worst])
    return found if large[worst] > max(np.log(100), usual * np.log(100 * len(gaps))) else None


def _shape(header: str) -> str:
    """A header without its date and status: "FY2021" and "FY 2022 (est.)" both give "fy"."""
    return "".join(_STATUS.sub("", DATE_PART.sub(" ", plain(header))).split())


def dated(table: Table) -> list[int]:
    """Find the columns that are periods: the largest set of headers that hold a date and are otherwise alike."""
    if len(table.columns) > MOST_PERIODS:
        raise InputError(table.source, f"over {MOST_PERIODS:,} periods. Keep the latest, or merge them.")
    pattern = _CALENDAR if cells.has_chosen(table) else DATE_PART
    shapes = {
        column: _shape(header)
        for column, header in enumerate(table.columns)
        if pattern.search(header) and not (isinstance(header, aliases.Chosen) or header.startswith("#"))
        if not (SUMMARY_WORD.search(header) or aliases.RULE_WORD.search(plain(header)))
        if not (SITE_COLUMNS.get(header) and not YEAR.search(header))  # Such as "Cost ($000)".
    }
    (usual, most), *rest = Counter(shapes.values()).most_common(2) or [("", 0)]
    if rest and rest[0][1] >= FEWEST_PERIODS:
        a, b = (next(table.columns[c] for c in shapes if shapes[c] == s) for s in (usual, rest[0][0]))
        cure = Advice("Keep one set, start the others' headers with #, or name those to read in {columns}.")
        raise InputError(table.source, f"columns like '{a}' and like '{b}' could each be the history. ", cure)
    found = [column for column, shape in shapes.items() if shape == usual]
    return [column for column in found if most >= FEWEST_PERIODS or _CALENDAR.search(table.columns[column])]


def _period_column(table: Table) -> int | None:
    """The column of a long table's periods or, failing that, the first that is headed like a log's dates."""
    if "period" in LONG_COLUMNS.found_in(table.columns):
        return cells.known_columns(table, LONG_COLUMNS)["period"]
    dates = (c for c, h in enumerate(table.columns) if re.search(r"\b(date|timestamp|start)", plain(h)))
    return next(dates, None) if repeats_sites(table) else None


def repeats_sites(table: Table) -> bool:
    counts = Counter(map(str.casefold, filter(None, table.texts(name_column(table)))))
    return max(counts.values(), default=0) > 2 or counts.total() >= 1.5 * len(counts)


def _unit(table: Table, columns: list[int], direction: Direction) -> Unit:
    """The unit of the figures in these columns. Refuse a header that contradicts the direction."""
    words = wording(header := table.columns[columns[0]])
    unit = cells.unit_shown(header, texts := [t for c in columns[:50] for t in table.texts(c, slice(50))])
    unit = "hundredths" if "%" in header and unit == "percent" and "%" not in "".join(texts) else unit
    loss, gain = _LOSS.search(words), _GAIN.search(words)
    if (loss and not gain and unit != "ratio") if direction == "benefit" else (gain and not loss):
        cause = f"the figures are headed '{header}', but the direction is {direction}."
        raise InputError(table.source, f"{cause} Correct the direction, or the header.")
    return "money" if unit == "yearly" or (not unit and direction == "loss" and "cost" in words) else unit


def _wide(table: Table, columns: list[int], direction: Direction, notes: list[str]) -> _History:
    named, headers = name_column(table), table.columns
    columns = columns or (_value_column(table, named) if direction == "loss" else [])
    if not (columns := [column for column in columns if column != named]):
        cause = f"its columns ({listing(headers)}) hold no figures that wam knows. Give one for each year; "
        pairs = "'year' and 'value'; 'cost' and 'benefit'; 'failure rate' and 'consequence'; or 'type' and 'age'. "
        cure = Advice("Name yours in {columns}. With the columns 'site' and 'mean', give {covariance}.")
        raise InputError(table.source, cause, pairs, cure)
    periods = [headers[column] for column in columns]
    for period in (period for period, count in Counter(map(key, periods)).items() if count > 1):
        raise InputError(table.source, f"period '{period}' is repeated. Give each period one column.")
    totals = [c for c, header in enumerate(headers) if _shape(header) == f"total{_shape(periods[0])}"]
    site_table = make_site_table(table, site_rows(table, notes), set(columns), totals)
    for header in () if cells.has_chosen(table) else (headers[column] for column in site_table.others):
        if (YEAR.search(header) or header[:1].isdigit() or not header) and not SUMMARY_WORD.search(header):
            cause = f"column '{header}' is not a rule, and is not headed like the period '{periods[0]}'."
            raise InputError(table.source, f"{cause} Head it alike, or put # before it to leave it out.")
    unit, rows = _unit(table, columns, direction), site_table.first_rows
    history = cells.matrix(table, rows, columns) * [cells.scale(p) if unit == "money" else 1 for p in periods]
    return site_table, periods, history, unit, lambda site, at: table.place(rows[site], columns[at]), False


def _value_column(table: Table, *taken: int) -> list[int]:
    """The column of figures, if its header says so or it is the only one. Refuse a choice among several."""
    if "value" in (long := cells.known_columns(table, LONG_COLUMNS)):
        return [long["value"]]
    meanings = (None, "cost", "repair time") if len(taken) > 1 else (None,)
    free = {c: h for c, h in enumerate(table.columns) if c not in taken and SITE_COLUMNS.get(h) in meanings}
    serial = re.compile(r"^#|\b(id|no|number|ref|code|order|wo)$")
    free = {c: h for c, h in free.items() if not serial.search(wording(h)) and cells.has_numbers(table, c)}
    unruled = [c for c, h in free.items() if not SITE_COLUMNS.get(h) or plain(h) == "cost"]
    likely = [c for c, h in free.items() if _LOSS.search(wording(h)) or cells.unit_shown(h, [])]
    if len(found := unruled if len(unruled) == 1 else likely or unruled) > 1:
        cure = Advice("Name one as the value in {columns}, or give the value 'count' to count a log's rows.")
        raise InputError(table.source, f"{listing(free[c] for c in found)} could each be the figures. ", cure)
    return found


def _long(table: Table, when: int, direction: Direction, notes: list[str]) -> _History:
    named = name_column(table)
    names, texts, value = table.texts(named), table.texts(when), _value_column(table, named, when)
    if not value and direction != "loss":
        cure = Advice("Name it in {columns}, or count the rows as events with the direction loss.")
        raise InputError(table.source, "a table with a row for each period needs a column 'value'. ", cure)
    unit, header = (_unit(table, value, direction), table.columns[value[0]]) if value else ("other", "")
    tidied = {text: aliases.tidy(text).removesuffix(" 00:00:00") for text in set(texts)}
    labels = [tidied[text] for text in texts]
    if summaries := {t for t in tidied.values() if t[:1].isalpha() and aliases.SUMMARY_ROW.fullmatch(t)}:
        notes.append(f"Left out the rows whose period is {listing(sorted(summaries))}.")
    adds_up = unit in ("money", "other") or (not unit and (direction == "loss" or plain(header) == "cost"))
    log = header in ("", "count") or (adds_up and _is_log(names, labels, direction))
    undated = {label for label in tidied.values() if label == "NaT" or cells.is_empty(label)}
    blanks = {row for row, name in enumerate(names) if log and (not name or labels[row] in undated)}
    rows = site_rows(table, notes, repeats=True, skipped=blanks)
    rows = {site: [row for row in own if labels[row] not in summaries] for site, own in rows.items()}
    kept = np.array([row for own in rows.values() for row in own], int)
    if not len(kept):
        raise InputError(table.source, "every row is a summary. Give rows with their own dates or years.")
    sites = np.repeat(np.arange(len(rows)), [len(own) for own in rows.values()])
    figures = cells.matrix(table, kept.tolist(), value)[:, 0] if value else np.ones(len(kept))
    periods, columns = _periods(table, when, kept, labels, log)
    if len(periods) > MOST_PERIODS or len(periods) * len(rows) > _MOST_FIGURES:
        raise InputError(table.source, f"{len(periods):,} periods are too many. Merge or drop some.")
    history = np.full((len(rows), len(periods)), 0 if log else np.nan, float)
    origins, order = np.zeros(history.shape, int), np.argsort(-np.abs(figures) if log else kept)
    filled, first = np.unique((sites * len(periods) + columns)[order], return_index=True)
    origins.flat[filled] = kept[order][first]  # A log's largest row, or a panel's first.
    if log:
        done, at = f"Summed '{header}' over" if value else "Counted", len(notes)
        if lines := listing(table.lines[sorted({*blanks, *kept[np.isnan(figures)]})]):
            notes.append(f"Left out the rows that have no site, date or figure: {table.line_word} {lines}.")
        np.add.at(history, (sites, columns), np.nan_to_num(figures))
        whole = np.isfinite(covered := coverage({labels[row] for row in kept}, notes))
        done += (
            f" {(np.isfinite(figures) & whole[columns]).sum():,} rows by '{table.columns[named]}' and year."
        )
        notes.insert(at, f"{done} A year with no row is 0.")
        periods = np.array(periods)[whole].tolist()
        history, origins = (history / covered)[:, whole], origins[:, whole]
    else:
        for row, first in np.c_[kept, firsts := origins[sites, columns]][kept != firsts]:
            cause = f"'{names[row]}' in {labels[row]} is repeated (first at {table.place(first)})."
            raise InputError(table.place(row), f"{cause} Keep one or, to sum a log, give the direction loss.")
        history[sites, columns] = figures
    _check_spellings(table, rows, history, notes if log else None)
    history *= cells.scale(header) if unit == "money" else 1
    site_table = make_site_table(table, rows, {when, *value}, log=log)
    return site_table, periods, history, unit, lambda site, at: table.place(origins[site, at], *value), log


def _is_log(names: list[str], labels: list[str], direction: Direction) -> bool:
    """Whether the rows are events. A panel is nearly full, or goes by years; a stray repeat in it is an error."""
    filled = len(set(zip(map(str.casefold, names), labels, strict=True)))
    fullness = filled / (len(set(map(str.casefold, names))) * len(set(labels)))
    if filled < len(names):
        return fullness < 0.8 or filled < 0.95 * len(names)
    if fullness < 0.01:  # Spares a large log the parsing of its dates.
        return any(time % 1 > 0 for time in in_years(labels[:1000]).values())
    months = 12 * np.diff(sorted(time for time in in_years(labels).values() if time % 1 > 0))
    # Losses by the day or week are summed too, since only whole months make periods.
    uneven = (np.abs(months - months.round().clip(1)) > 0.12).any()
    return bool(len(months) and (fullness < 0.5 or (uneven and (direction == "loss" or fullness == 0.5))))


def _periods(table: Table, when: int, rows: Ints, labels: list[str], log: bool) -> tuple[list[str], Ints]:
    """The periods, which for a log are all the years that it spans, and each row's position among them."""
    if not log:
        for row in (row for row in rows if not labels[row]):
            raise InputError(table.place(row, when), "the period is blank. Give it, or remove the row.")
        _, first, positions = np.unique([key(labels[row]) for row in rows], True, True)
        return [labels[row] for row in rows[first]], positions
    times = in_years(labels)
    years = np.nan_to_num([times[labels[row]] for row in rows]).astype(int)
    if not years.all() or np.diff(np.unique(years)).max(initial=0) > _LONGEST_SILENCE:
        row = rows[np.where(years, np.abs(years - np.median(years)), np.inf).argmax()]
        cause = f"'{labels[row]}' is no date or year, or is far from the others. Write it as 2025-12-31."
        raise InputError(table.place(row, when), cause)
    return [str(year) for year in range(years.min(), years.max() + 1)], years - years.min()


def _check_spellings(table: Table, rows: Rows, history: Floats, notes: list[str] | None) -> None:
    """Refuse a name that is spelt in two ways, since it would pass for two sites. In a log, only note it."""
    alike: dict[tuple[str, ...], tuple[int, str]] = {}
    for at, name in enumerate(rows):
        parts = tuple(re.findall(r"\d+|[^\W\d_]", unicodedata.normalize("NFKD", name).casefold()))
        first, other = alike.setdefault(parts, (at, name))
        if first != at and notes is not None:
            notes.append(f"'{name}' and '{other}' are read as two sites. If they are one, spell them alike.")
        elif first != at and rows[name] and np.isnan(history[at] + history[first]).all():
            cure = "Spell them alike or, if they are two, name them more differently."
            raise InputError(table.place(rows[name][0]), f"'{name}' and '{other}' look like one site. {cure}")


def _sum_of_the_others(figures: Floats) -> int | None:
    """Find a totals row: the only row that equals the sum of the others in every column, to within rounding."""
    if min(figures.shape) < 3 or len(figures) < 4:
        return None
    known = np.nan_to_num(figures)  # As a spreadsheet's SUM takes a blank.
    misfit = np.abs(known.sum(axis=0) - 2 * known)
    found = np.flatnonzero((misfit <= 5e-3 * np.abs(known)).all(axis=1) & known.any(axis=1))
    return int(found[0]) if len(found) == 1 else None
