"""Places periods and dates in time, as people write them: FY22, 2021/22, Jan 2023, Q1 2023 or 31.12.2023."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from wam.core.late_imports import pd

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = rf"(?<![a-z])({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])"
YEAR = re.compile(r"(?:19|20)\d\d")
_DAY = re.compile(
    rf"\d{{1,4}}([-/.])(\d\d?|[a-z]{{3,9}})\1\d{{1,4}}|\d\d?\w*\.? {MONTH}\.?,? \d{{2,4}}"
    rf"|{MONTH}\.? \d\d?[a-z]*,? \d{{4}}|\b(19|20)\d{{6}}(?!\d)",
    re.I,
)


def in_years(labels: Iterable[str]) -> dict[str, float]:
    """Each label's time: a whole number for a year, the middle of a shorter period, and NaN if it shows none."""
    days = {label: found[0] if (found := _DAY.search(label)) else "" for label in set(labels)}
    times = {}
    if written := sorted(set(days.values()) - {""}):
        day_first = any(re.match(r"(1[3-9]|[23]\d)\D|\d\d?\.", day) for day in written)
        dates = pd.to_datetime(written, format="mixed", dayfirst=day_first, errors="coerce")
        times = dict(zip(written, (dates.year + (dates.dayofyear - 0.5) / 366).tolist(), strict=True))
    # 2011-12 is a financial year, unless it stands among other months.
    pairs = (
        re.search(r"\d\d(\d\d)[-/m]?(\d\d?)\b|\b(\d\d?)[-/.]\d{4}", t, re.I) for t in days if not days[t]
    )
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
    keys = [
        (np.nan_to_num(times[t]), [n.zfill(20) for n in re.findall(r"\d+", t)], t.casefold()) for t in labels
    ]
    return sorted(range(len(labels)), key=keys.__getitem__)


def periods_a_year(labels: Iterable[str]) -> int:
    steps = np.diff(sorted(in_years(labels).values()))
    return next((n for n in (12, 4) if len(steps) and abs(n * np.median(steps) - 1) < 0.15), 1)
