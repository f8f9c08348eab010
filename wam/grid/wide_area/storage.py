"""Wide-area loops as rows of a case's `_wide_area` table, and as comment lines of a dyr file.

A line holds the same fields as a row, as in

    // WAM_WIDE_AREA unit=2_1 channels=f_1,f_3 weights=1,-1 gain=0.2 washout=5 T1=0.3 T2=0.1 limit=0.05
       shortest_delay=0.05 longest_delay=0.2 rate=30

but all on one line. PSS/E reads nothing after a slash.
"""

import math
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from wam.core.encoding import text_encoding
from wam.core.errors import InputError, Place, suggestion
from wam.core.wide_area import LONGEST_DELAY, MOST_FRAMES, WideAreaLoop
from wam.grid.records import Row

TABLE = "_wide_area"
_MARK = "WAM_WIDE_AREA"
_LINE = re.compile(rf"\ufeff?\s*/+\s*{_MARK}\b(.*)", re.IGNORECASE | re.DOTALL)
_NUMBERS = ("gain", "washout", "limit", "shortest_delay", "longest_delay", "rate")
_FIELDS = ("unit", "channels", "weights", *_NUMBERS)
_TIME_CONSTANT = re.compile(r"T[1-9]\d?")
"""T1 and T2 are the first lead-lag, T3 and T4 the second, and so on."""


def loop_rows(loops: Iterable[WideAreaLoop]) -> list[Row]:
    """The rows of the table `_wide_area` that hold these loops.

    Examples
    --------
    >>> loop = WideAreaLoop("G2", {"f_1": 1, "f_3": -1}, 0.2, 5, ((0.3, 0.1),), 0.05, (0.05, 0.2), 30)
    >>> read_loop(loop_rows([loop])[0], "here") == loop
    True
    """
    rows = []
    for loop in loops:
        times = [time for stage in loop.lead_lags for time in stage]
        numbers = {"gain": loop.gain, "washout": loop.washout} | {f"T{n}": t for n, t in enumerate(times, 1)}
        numbers |= dict(zip(_NUMBERS[2:], (loop.limit, *loop.delays, loop.rate), strict=True))
        signal = {"channels": list(loop.signal), "weights": list(map(float, loop.signal.values()))}
        rows.append({"unit": loop.unit} | signal | {name: float(value) for name, value in numbers.items()})
    return rows


def loop_lines(loops: Iterable[WideAreaLoop]) -> list[str]:
    """The lines of a dyr file that hold these loops, with no line ends.

    Examples
    --------
    >>> loop = WideAreaLoop("2_1", {"f_1": 1, "f_3": -1}, 0.2, 5, (), 0.05, (0.05, 0.2), 30)
    >>> loop_lines([loop])[0][:64]
    '// WAM_WIDE_AREA unit=2_1 channels=f_1,f_3 weights=1.0,-1.0 gain'
    """

    def text(value: Any) -> str:
        return shlex.quote(",".join(map(str, value)) if isinstance(value, list) else str(value))

    return [
        " ".join([f"// {_MARK}", *(f"{k}={text(v)}" for k, v in row.items())]) for row in loop_rows(loops)
    ]


def is_loop_line(line: str) -> bool:
    """Whether a line of a dyr file holds a loop.

    Examples
    --------
    >>> is_loop_line("// WAM_WIDE_AREA unit=2_1"), is_loop_line("// The wide-area loop is in another file")
    (True, False)
    """
    return bool(_LINE.match(line))


def rows_in_dyr(path: Path) -> Iterator[tuple[Row, Place]]:
    """The fields of each loop in a dyr file, as text, with its place."""
    for number, line in enumerate(path.read_text(text_encoding(path), errors="replace").split("\n"), 1):
        if found := _LINE.match(line):
            place = Place(path, number)
            try:
                fields = [field.split("=") for field in shlex.split(found[1].rstrip("\x1a"))]
                row = dict(fields)
            except ValueError as error:
                raise InputError(place, "write each field of a wide-area loop as name=value.") from error
            if len(row) < len(fields):
                raise InputError(place, "the wide-area loop has a field twice. Leave one out.")
            yield row, place


def read_loop(row: Row, place: str) -> WideAreaLoop:
    """Check a row, and make its loop."""

    def refuse(cause: str) -> InputError:
        return InputError(place, f"the wide-area loop{cause}")

    def number(name: str, value: Any) -> float:
        try:
            if math.isfinite(float(value)):
                return float(value)
        except (TypeError, ValueError):
            pass
        raise refuse(f"'s {name} must be a number, not '{value}'.")

    row = {k.upper() if _TIME_CONSTANT.fullmatch(k.upper()) else k.lower(): value for k, value in row.items()}
    last = max((int(name[1:]) for name in row if _TIME_CONSTANT.fullmatch(name)), default=0)
    constants = [f"T{n}" for n in range(1, last + last % 2 + 1)]
    if unknown := [name for name in row if name not in (*_FIELDS, *constants)]:
        raise refuse(f" has no field '{unknown[0]}'. {suggestion(unknown[0], [*_FIELDS, 'T1', 'T2'])}")
    if missing := [name for name in (*_FIELDS, *constants) if name not in row]:
        raise refuse(f" lacks its {missing[0]}.")
    gain, washout, limit, shortest, longest, rate, *times = (
        number(n, row[n]) for n in (*_NUMBERS, *constants)
    )
    channels, weights = (
        row[name] if isinstance(row[name], list) else str(row[name]).split(",") for name in _FIELDS[1:3]
    )
    signal = {str(c).strip(): number("weight", weight) for c, weight in zip(channels, weights, strict=False)}
    stages = tuple(zip(times[::2], times[1::2], strict=True))
    for holds, rule in (
        (0 < len(signal) == len(channels) == len(weights), "channels must differ, and each have one weight"),
        (washout > 0, "washout must be above 0 s"),
        (
            all(lead >= 0 and (lag > 0 or lead == lag) for lead, lag in stages),
            "time constants must not be below 0, and a lead needs a lag",
        ),
        (0 < limit <= 1, "limit must be above 0 and at most 1 pu"),
        (
            0 <= shortest <= longest <= LONGEST_DELAY,
            f"delays must be in order, from 0 to {LONGEST_DELAY:g} s",
        ),
        (1 <= rate <= MOST_FRAMES, f"rate must be from 1 to {MOST_FRAMES} frames a second"),
    ):
        if not holds:
            raise refuse(f"'s {rule}.")
    return WideAreaLoop(str(row["unit"]), signal, gain, washout, stages, limit, (shortest, longest), rate)
