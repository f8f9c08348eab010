"""Places periods and dates in time, as people write them: FY22, 2021/22, Jan 2023, Q1 2023 or 31.12.2023."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

import numpy as np

from wam.core.arrays import Floats
from wam.core.late_imports import pd

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = rf"(?<![a-z])({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])"
YEAR = re.compile(r"(?:19|20)\d\d")
_NAMED_DAY = rf"\d\d?\w*\.? {MONTH}\.?,? \d{{2,4}}|{MONTH}\.? \d\d?[a-z]*,? \d{{4}}"
_DAY = re.compile(rf"\d{{1,4}}([-/.])(\d\d?|[a-z]+)\1\d{{1,4}}|{_NAMED_DAY}|\b(19|20)\d{{6}}(?!\d)", re.I)
_SERIAL = re.compile(r"[345]\d{4}(\.\d+)?")
_NUMBERED_MONTH = re.compile(r"\d\d(\d\d)[-/mM]?(\d\d?)\b|\b(\d\d?)[-/.]\d{4}")


def in_years(labels: Iterable[str]) -> dict[str, float]:
    """Each label's time: a whole number for a year, the middle of a shorter period, and NaN if it shows none."""
    days = {label: found[0] if (found := _DAY.search(label)) else "" for label in set(labels)}
    times = {}
    if written := sorted(set(days.values()) - {""}):
        day_first = any(re.match(r"(1[3-9]|[23]\d)\D|\d\d?\.", day) for day in written)
        dates = pd.to_datetime(written, format="mixed", dayfirst=day_first, errors="coerce")
        times = dict(zip(written, (dates.year + (dates.day_of_year - 0.5) / 366).tolist(), strict=True))
    for label in filter(_SERIAL.fullmatch, days):  # A spreadsheet's count of days.
        days[label], when = label, date(1899, 12, 30) + timedelta(float(label))
        times[label] = when.year + (when.timetuple().tm_yday - 0.5) / 366
    # 2011-12 is a financial year, unless it stands among other months.
    pairs = (_NUMBERED_MONTH.search(label) for label, day in days.items() if not day)
    monthly = any(pair and (pair[3] or (int(pair[1]) + 1) % 100 != int(pair[2])) for pair in pairs)
    return {label: times[day] if day else _period(label.lower(), monthly) for label, day in days.items()}


def _period(label: str, monthly: bool) -> float:
    part = 0.0
    if found := re.search(MONTH, label):
        part = (MONTHS.index(found[1]) + 0.5) / 12
    elif found := re.search(r"(?:q|qtr|quarter) ?([1-4])(?!\d)|(?<!\d)([1-4])q", label):
        part, label = (int(found[1] or found[2]) - 0.5) / 4, label.replace(found[0], " ")
    if year := YEAR.search(label):
        month = re.search(r"\d+", label.replace(year[0], " ", 1)) if monthly and not part else None
        return int(year[0]) + ((int(month[0]) - 0.5) / 12 if month and 0 < int(month[0]) <= 12 else part)
    if (part or "fy" in label) and (year := re.search(r"\d\d", label)):
        return 1970 + (int(year[0]) + 30) % 100 + part
    return part or math.nan


def in_order(labels: Sequence[str]) -> list[int]:
    """The labels' positions, the earliest first. Those that show no year go by their numbers."""
    times = in_years(labels)
    keys = [(np.nan_to_num(times[t]), [*map(int, re.findall(r"\d+", t))], t.casefold()) for t in labels]
    return sorted(range(len(labels)), key=keys.__getitem__)


def periods_a_year(labels: Iterable[str]) -> int:
    steps = np.diff(sorted(in_years(labels).values()))
    return next((n for n in (12, 4) if len(steps) and abs(n * np.median(steps) - 1) < 0.15), 1)


def coverage(labels: Iterable[str], notes: list[str]) -> Floats:
    """The part of each year that a log with these dates covers, or NaN for a year that it hardly does."""
    dates = np.unique(list(in_years(labels).values()))
    gaps, covered = np.diff(dates), np.ones(int(dates[-1]) - int(dates[0]) + 1)
    for end, silence in ((0, dates[0] % 1), (-1, -dates[-1] % 1)):
        # By chance, a log opens with a silence of five times its mean gap less than once in a hundred.
        if len(gaps) and silence > max(1 / 12, min(5 * gaps.mean(), 2 * gaps.max())):
            covered[end] -= silence - gaps.mean() / 2
    kept = covered >= min(0.5, covered.max())
    for at in np.flatnonzero(covered < 1):
        done = "its sums are scaled to a whole year" if kept[at] else "that year is left out"
        notes.append(f"The log covers only {covered[at]:.0%} of {int(dates[0]) + at}, so {done}.")
    return np.where(kept, covered, np.nan)
