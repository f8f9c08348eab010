"""A table's time column: seconds, epoch time, timestamps, or a date beside a time of day."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from wam.arrays import Floats
from wam.errors import WamError
from wam.tables import Table
from wam.tables.arrow import iso_moments
from wam.tables.numbers import is_blank, readings

_TIME_HEADER = re.compile(
    r"(?:(?:elapsed|relative|epoch|unix|utc|local|sample)[ _]?)?"
    r"(?:t|time|time[ _]?stamp|date[ _/]?time|seconds|secs?|epoch|zeit|temps|tiempo|tempo)"
    r"(?:[ _/]*[\[(]?"
    r"(?P<unit>[muµn]?s(?:ecs?)?|(?:milli|micro|nano)?seconds|min(?:utes)?|h(?:ours)?|days|utc)[\])]?)?",
    re.I,
)
_PER_SECOND = {"ms|milli": 1e3, "[uµ]s|micro": 1e6, "ns|nano": 1e9, "min": 1 / 60, "h$|hours": 1 / 3600}
_FRACTION_HEADER = re.compile(r"frac_?sec|ms|msecs?|millis|(milli|micro)_?sec(ond)?s?", re.I)
_TIME_BASES = (1, 1e3, 1e6, 2**24)
_TICKS = ((1.2e17, 1.5e17), (6.2e17, 6.6e17))
"""Windows counts 100 ns from 1601, and .NET from the year 1. As nanoseconds these would be before 1991."""
_DATE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}")
_TIME_OF_DAY = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+|:\d{3})?))?\s*([AP]M)?", re.I)
_MINUTES = re.compile(r"\d\d?:\d\d[.,]\d+")
"""What Excel leaves of a timestamp when it saves a CSV file again."""
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_STAMP = re.compile(
    rf"(?P<date>.*?)[T ,_]+(?P<time>{_TIME_OF_DAY.pattern})\s*"
    r"(?:Z|(?:UTC|GMT)?\s*(?P<zone>[+-]\d\d?(?::?\d\d)?)?|[A-Z]{2,3}T)",
    re.I,
)
_DAY = 86_400


@dataclass(frozen=True)
class Clock:
    columns: tuple[int, ...]
    seconds: Floats
    """As the file gives them or, for timestamps, from the first row."""
    start: str | None = None
    """The first row's timestamp in ISO 8601, where the file leaves no doubt of it."""


def find_clock(table: Table, day_first: bool | None = None) -> Clock | None:
    """The time of each row, from the column that is named for it or else holds timestamps."""
    clock = _main_clock(table, day_first)
    parts = [i for i, name in enumerate(table.columns) if _FRACTION_HEADER.fullmatch(name)]
    if clock is None or not parts or (clock.seconds % 1).any() or np.diff(clock.seconds).all():
        return clock
    fraction = _fractions(table.numbers(parts[0]))
    if fraction is None:
        return clock
    columns = (parts[0], *clock.columns)
    if clock.start is None:
        return Clock(columns, clock.seconds + fraction)
    start = datetime.fromisoformat(clock.start) + timedelta(seconds=fraction[0])
    return Clock(columns, clock.seconds + fraction - fraction[0], start.isoformat())


def _fractions(counts: Floats) -> Floats | None:
    """Parts of a second, from counts of a time base that the file does not state."""
    counts = counts % 2**24  # above that, FRACSEC holds the clock's quality
    steps = np.diff(counts)
    if np.isnan(counts).any() or not (steps > 0).any():
        return None
    step = np.median(steps[steps > 0])
    base = next(base for base in _TIME_BASES if base > counts.max())
    if (steps < 0).any() and base > counts.max() + 2 * step:
        return np.asarray(counts / (np.ptp(counts) + step))
    return counts / base


def _main_clock(table: Table, day_first: bool | None) -> Clock | None:
    firsts = [table.texts(column, slice(1))[0] for column in range(len(table.columns))]
    named = [i for i, name in enumerate(table.columns) if _TIME_HEADER.fullmatch(name)]
    named.sort(key=lambda i: table.columns[i].lower() == "t")  # it may be a temperature
    dates = [i for i, text in enumerate(firsts) if _DATE.match(text) and not readings(text)]
    times = [i for i, text in enumerate(firsts) if _TIME_OF_DAY.fullmatch(text) or _MINUTES.fullmatch(text)]
    stamps = [i for i in dates if ":" in firsts[i] or i in named]
    if not named and (soc := table.find("soc")) is not None and table.find("fracsec") is not None:
        return Clock((soc,), _seconds(table, soc))
    if named and named[0] not in dates + times:
        return Clock((named[0],), _seconds(table, named[0]))
    if times and (dates or times[0] in named or not named):
        return _timestamps(table, (*dates[:1], times[0]), day_first)
    if stamps:
        return _timestamps(table, (min(stamps, key=lambda i: i not in named),), day_first)
    if not table.columns[0] and (table.numbers(0) % 1 > 0).any():  # a DataFrame's index of seconds
        return Clock((0,), _seconds(table, 0))
    return None


def _seconds(table: Table, column: int) -> Floats:
    values = table.numbers(column)
    if np.isnan(values).any():
        raise _unreadable(table, int(np.isnan(values).argmax()), column)
    header = _TIME_HEADER.fullmatch(table.columns[column])
    unit = (header and header["unit"]) or (table.units[column] if table.units else "")
    if not unit and len(values) > 1 and _is_day_count(values):
        raise WamError(
            f"{table.place(0, column)}: {values[0]:.11g} could be seconds, or a spreadsheet's count of days. "
            "Format the column as dates and times, or name it 'time (s)' or 'time (days)'."
        )
    if unit.lower() == "days":
        # A count of days is good to some microseconds only.
        return np.asarray(np.round((values - values[0]) * _DAY, 4))
    if scale := next((scale for start, scale in _PER_SECOND.items() if re.match(start, unit, re.I)), None):
        return values / scale
    if not len(values):
        return values
    if (packed := _packed_digits(values)) is not None:
        return packed
    size = np.median(values)
    if any(low < size < high for low, high in _TICKS):
        return np.asarray((values - values[0]) / 1e7)
    # Epoch time shows its unit by its size: 1e11 s is three thousand years away.
    by_size: float = next((scale for scale in (1e9, 1e6, 1e3) if size > 1e8 * scale), 1.0)
    return values / by_size


def _packed_digits(values: Floats) -> Floats | None:
    """Seconds from the first row, if the numbers spell 20240314130500.1, 20240314130500100 or 130500.1."""
    scale = 1000 if values[0] > 1e16 else 1
    if values.min() / scale > 1.98e13 and values.max() / scale < 2.1e13:
        dates, digits = np.divmod(values, 1e6 * scale)
        distinct, which = np.unique(dates, return_inverse=True)
        days = np.array([_day(f"{d // 1e4:.0f} {d // 100 % 100:.0f} {d % 100:.0f}", False) for d in distinct])
        elapsed, digits = (days[which] - days[which[0]]) / np.timedelta64(1, "s"), digits / scale
    else:
        # Each new minute is then a leap of 40 from just under 60, and each new hour one of 4040.
        steps = np.diff(values)
        leaps = np.isin(np.ceil(steps), (41, 4041)) & (values[:-1] % 100 >= 59)
        if not leaps.any() or values.max() >= 240_000 or (values % 100 >= 60).any():
            return None
        elapsed, digits = _DAY * np.cumsum(np.r_[False, steps < -230_000]), values
    seconds = elapsed + digits // 10_000 * 3600 + digits // 100 % 100 * 60 + digits % 100
    return None if np.isnan(seconds).any() else np.asarray(np.round(seconds - seconds[0], 6))


def _is_day_count(values: Floats) -> bool:
    """Whether these are days as Excel or MATLAB counts them: as seconds they would mean over 1 kHz."""
    return bool((3e4 < values[0] < 7e4 or 7.2e5 < values[0] < 7.7e5) and np.median(np.diff(values)) < 9e-4)


def _timestamps(table: Table, columns: tuple[int, ...], day_first: bool | None) -> Clock:
    if len(columns) == 1 and (moments := iso_moments(table.cells[columns[0]])) is not None:
        return Clock(columns, (moments - moments[0]) / np.timedelta64(1, "s"), _iso_text(moments[0]))
    texts = table.texts(columns[-1])
    cycle = _DAY
    if _MINUTES.fullmatch(texts[0]):
        texts, cycle = [f"0:{'0' * (text.find(':') == 1)}{text}" for text in texts], 3600
    elif len(columns) == 2:  # Excel gives a date as its midnight
        dates = (re.sub(r"[T ]00:00:00[.0]*$", "", date) for date in table.texts(columns[0]))
        texts = [f"{date} {time}" for date, time in zip(dates, texts, strict=True)]
    if _TIME_OF_DAY.fullmatch(texts[0]):
        seconds = np.array([_time_of_day(text) for text in texts])
        if np.isnan(seconds).any():
            raise _unreadable(table, int(np.isnan(seconds).argmax()), columns[-1])
        midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -0.9 * cycle)
        return Clock(columns, np.round(seconds - seconds[0] + cycle * midnights, 9))
    options = _plain_moments(texts) or _spelt_moments(texts, table, columns[-1], day_first)
    elapsed = [(moments - moments[0]) / np.timedelta64(1, "s") for moments in options]
    if len(options) == 2 and (differ := np.flatnonzero(elapsed[0] != elapsed[1])).size:
        raise WamError(
            f"{table.place(int(differ[0]), columns[0])}: '{texts[differ[0]]}' is ambiguous: "
            "the day or the month could come first. Give --dates day-first or --dates month-first."
        )
    starts = {_iso_text(moments[0]) for moments in options}
    return Clock(columns, elapsed[0], starts.pop() if len(starts) == 1 else None)


def _iso_text(moment: Any) -> str:
    return str(moment.astype("datetime64[us]").item().isoformat())


def _plain_moments(texts: list[str]) -> list[Any]:
    if not _ISO.fullmatch(texts[0]):
        return []
    try:
        with warnings.catch_warnings(action="error"):  # NumPy only warns of a time zone
            moments = np.array(texts, "datetime64[ns]")
    except (ValueError, Warning):
        return []
    return [] if np.isnat(moments).any() else [moments]


def _spelt_moments(texts: list[str], table: Table, column: int, day_first: bool | None) -> list[Any]:
    """The moments with the day first and with the month first, as far as each can explain every row."""
    dates, seconds = [], []
    for row, text in enumerate(texts):
        stamp = _STAMP.fullmatch(text) or _STAMP.fullmatch(f"{text} 0:00")
        if not stamp or not _DATE.search(stamp["date"]) or np.isnan(time := _time_of_day(stamp["time"])):
            raise _unreadable(table, row, column)
        dates.append(stamp["date"])
        seconds.append(time - _zone_offset(stamp["zone"] or ""))
    into_day = np.round(np.array(seconds) * 1e9).astype("timedelta64[ns]")
    distinct, which = np.unique(dates, return_inverse=True)
    orders = (True, False) if day_first is None else (day_first,)
    options = [np.array([_day(date, first) for date in distinct])[which] + into_day for first in orders]
    if whole := [moments for moments in options if not np.isnat(moments).any()]:
        return whole
    raise _unreadable(table, max(int(np.isnat(moments).argmax()) for moments in options), column)


def _day(text: str, day_first: bool) -> np.datetime64:
    words = " ".join(re.findall(r"[^\W_]+", text))
    spellings = ("%d %m" if day_first else "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")
    for spelling in ("%Y %m %d", "%Y %b %d", *(f"{s} {year}" for s in spellings for year in ("%Y", "%y"))):
        with suppress(ValueError):
            return np.datetime64(datetime.strptime(words, spelling).date(), "D")
    return np.datetime64("NaT", "D")


def _time_of_day(text: str) -> float:
    parts = _TIME_OF_DAY.fullmatch(text)
    if not parts:
        return np.nan
    hours = int(parts[1]) % 12 + 12 * (parts[4].upper() == "PM") if parts[4] else int(parts[1])
    return 3600 * hours + 60 * int(parts[2]) + float(re.sub("[,:]", ".", parts[3] or "0"))


def _zone_offset(zone: str) -> int:
    if not zone.startswith(("+", "-")):
        return 0
    digits = zone[1:].replace(":", "")
    digits = "0" * (len(digits) % 2) + digits
    return (3600 * int(digits[:2]) + 60 * int(digits[2:] or 0)) * (-1 if zone[0] == "-" else 1)


def _unreadable(table: Table, row: int, column: int) -> WamError:
    text = table.texts(column, slice(row, row + 1))[0]
    cause = "the time is missing" if is_blank(text) else f"'{text[:40]}' is not a time"
    return WamError(
        f"{table.place(row, column)}: {cause}. Write seconds or a timestamp such as 2024-03-31 14:05:00.1, "
        "or delete the row."
    )
