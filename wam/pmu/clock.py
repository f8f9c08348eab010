"""A table's time column: seconds, epoch time, timestamps, or a date beside a time of day."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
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
    r"(?:[ _/]*[\[(]?(?P<unit>s|secs?|seconds|ms|[uµ]s|ns|min|h|days|utc)[\])]?)?",
    re.I,
)
_PER_SECOND = {"ms": 1e3, "us": 1e6, "µs": 1e6, "ns": 1e9, "min": 1 / 60, "h": 1 / 3600}
_DATE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}")
_TIME_OF_DAY = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([AP]M)?", re.I)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_STAMP = re.compile(
    rf"(?P<date>.*?)[T ,_]+(?P<time>{_TIME_OF_DAY.pattern})\s*(?P<zone>Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?)?", re.I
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
    firsts = [table.texts(column, slice(1))[0] for column in range(len(table.columns))]
    named = [i for i, name in enumerate(table.columns) if _TIME_HEADER.fullmatch(name)]
    named.sort(key=lambda i: table.columns[i].lower() == "t")  # it may be a temperature
    dates = [i for i, text in enumerate(firsts) if _DATE.match(text) and not readings(text)]
    times = [i for i, text in enumerate(firsts) if _TIME_OF_DAY.fullmatch(text)]
    stamps = [i for i in dates if ":" in firsts[i] or i in named]
    if not named and (soc := table.find("soc")) is not None and (part := table.find("fracsec")) is not None:
        fraction = table.numbers(part)  # counts of a time base are left to the spreading of equal times
        return Clock((part, soc), _seconds(table, soc) + (fraction if fraction.max() < 1 else 0))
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
    # Epoch time shows its unit by its size: 1e11 s is three thousand years away.
    by_size = next((scale for scale in (1e9, 1e6, 1e3) if np.median(values) > 1e8 * scale), 1.0)
    return values / _PER_SECOND.get(unit.lower(), by_size)


def _is_day_count(values: Floats) -> bool:
    """Whether these are days as Excel or MATLAB counts them: as seconds they would mean over 1 kHz."""
    return bool((3e4 < values[0] < 7e4 or 7.2e5 < values[0] < 7.7e5) and np.median(np.diff(values)) < 9e-4)


def _timestamps(table: Table, columns: tuple[int, ...], day_first: bool | None) -> Clock:
    if len(columns) == 1 and (moments := iso_moments(table.cells[columns[0]])) is not None:
        return Clock(columns, (moments - moments[0]) / np.timedelta64(1, "s"), _iso_text(moments[0]))
    texts = table.texts(columns[-1])
    if len(columns) == 2:  # Excel gives a date as its midnight
        dates = (re.sub(r"[T ]00:00:00[.0]*$", "", date) for date in table.texts(columns[0]))
        texts = [f"{date} {time}" for date, time in zip(dates, texts, strict=True)]
    if _TIME_OF_DAY.fullmatch(texts[0]):
        seconds = np.array([_time_of_day(text) for text in texts])
        if np.isnan(seconds).any():
            raise _unreadable(table, int(np.isnan(seconds).argmax()), columns[-1])
        midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -0.9 * _DAY)
        return Clock(columns, np.round(seconds - seconds[0] + _DAY * midnights, 9))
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
    return 3600 * hours + 60 * int(parts[2]) + float((parts[3] or "0").replace(",", "."))


def _zone_offset(zone: str) -> int:
    if not zone.startswith(("+", "-")):
        return 0
    digits = zone[1:].replace(":", "")
    return (3600 * int(digits[:2]) + 60 * int(digits[2:] or 0)) * (-1 if zone[0] == "-" else 1)


def _unreadable(table: Table, row: int, column: int) -> WamError:
    text = table.texts(column, slice(row, row + 1))[0]
    cause = "the time is missing" if is_blank(text) else f"'{text[:40]}' is not a time"
    return WamError(
        f"{table.place(row, column)}: {cause}. Write seconds or a timestamp such as 2024-03-31 14:05:00.1, "
        "or delete the row."
    )
