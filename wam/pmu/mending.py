"""Repairs of values: flagged samples are emptied, angles unwrapped, and short holes bridged."""

from collections.abc import Iterator

import numpy as np

from wam.arrays import Bools, Flags, Floats, Ints, true_runs
from wam.compiled import jit
from wam.recording import Channel, Quality, Recording, Repair

_CAUSES = {
    Quality.NO_VOLTAGE: "no voltage",
    Quality.BAD_STATUS: "bad status",
    Quality.DROPOUT: "zero dropout",
    Quality.FROZEN: "frozen",
    Quality.MISSING: "missing",
}
"""The flags that make a value useless. A sample is reported under the first that it has."""
_UNUSABLE = np.uint8(sum(_CAUSES))
_FROZEN, _DROPOUT = np.uint8(Quality.FROZEN), np.uint8(Quality.DROPOUT)
_NO_VOLTAGE, _BAD_CLOCK = np.uint8(Quality.NO_VOLTAGE), np.uint8(Quality.BAD_CLOCK)
_LONGEST_FAULT_SECONDS = 1.0


def mend_values(
    layout: Recording, values: Floats, flags: Flags, inserted: Bools, longest: int
) -> list[Repair]:
    """Mend the values and flags of a recording in place, and bridge holes of up to `longest` rows.

    `inserted` marks the rows that the file did not have, which are reported elsewhere as gaps.
    """
    channels, time = layout.channels, layout.time
    seen = np.bitwise_or.reduce(flags, axis=0)
    for column, channel in enumerate(channels):
        _with_hindsight(channel, values[:, column], flags[:, column], seen[column], layout.rate_hz)
    # Faults are few, so they are found in one pass and then visited by their row numbers.
    rows, columns = np.divmod(np.flatnonzero(flags & _UNUSABLE > 0), len(channels))
    values[rows, columns] = np.nan
    wraps = _unwrap(channels, values, time)
    order = np.argsort(columns, kind="stable")
    holes = np.split(rows[order], np.searchsorted(columns[order], np.arange(1, len(channels))))
    breaks = np.array([*(segment.start for segment in layout.segments), len(values)])
    repairs = []
    for column, (channel, at) in enumerate(zip(channels, holes, strict=True)):
        found: list[tuple[str, str, Ints]] = []
        if len(at):
            bridged = _bridge(channel, values[:, column], flags[:, column], at, breaks, longest)
            told = ~inserted[at]
            found += _by_cause(at[told], flags[at[told], column], bridged[told])
        if seen[column] & _BAD_CLOCK:
            found.append(("not synchronised", "kept", np.flatnonzero(flags[:, column] == _BAD_CLOCK)))
        repairs += [Repair(k, a, len(r), float(time[r[0]]), channel.name) for k, a, r in found if len(r)]
    return repairs + wraps


def _with_hindsight(channel: Channel, values: Floats, flags: Flags, seen: int, rate: float) -> None:
    """Correct the flags where later samples show what the past alone could not."""
    if seen & _FROZEN:
        known = np.flatnonzero(np.isfinite(values))
        runs = true_runs(np.diff(values[known]) == 0)
        for first, last in runs[flags[known[runs[:, 1]]] & _FROZEN > 0].tolist():
            flags[known[first + 1 : last + 1]] |= _FROZEN
    if seen & _NO_VOLTAGE:
        for first, stop in true_runs(flags & _NO_VOLTAGE > 0).tolist():
            if stop - first < _LONGEST_FAULT_SECONDS * rate:  # a fault's dip is an event, and stays
                flags[first:stop] &= ~_NO_VOLTAGE
    if channel.kind not in ("frequency", "voltage") or channel.role == "input" or values[0] * values[-1] > 0:
        return
    live = np.flatnonzero(np.abs(values) > 0)
    if len(live) and channel.kind == "frequency" and 40 <= values[live[0]] <= 70 and values[live].min() > 10:
        flags[: live[0]][values[: live[0]] == 0] |= _DROPOUT
    elif len(live) and channel.kind == "voltage":  # a voltage that never comes back was switched off
        flags[live[-1] :] &= ~_DROPOUT


def _bridge(channel: Channel, values: Floats, flags: Flags, at: Ints, breaks: Ints, longest: int) -> Bools:
    """Fill the short holes that have a good sample on each side. Gives which of the rows `at` were filled."""
    opens = np.flatnonzero(np.diff(at, prepend=-2) > 1)
    first, lengths = at[opens], np.diff(opens, append=len(at))
    stop = first + lengths
    within = np.searchsorted(breaks, first, "left") == np.searchsorted(breaks, stop, "right")
    bridged = np.repeat(within & (lengths <= longest), lengths) & (flags[at] & _NO_VOLTAGE == 0)
    filled, left, right = (rows[bridged] for rows in (at, *np.repeat([first - 1, stop], lengths, axis=1)))
    values[filled] = values[left]
    if channel.role != "input" and channel.kind not in ("status", "label"):  # those hold their values
        values[filled] += (values[right] - values[left]) * (filled - left) / (right - left)
    flags[filled] |= np.uint8(Quality.BRIDGED)
    return np.asarray(bridged)


def _by_cause(at: Ints, flags: Flags, bridged: Bools) -> Iterator[tuple[str, str, Ints]]:
    untold = np.ones(len(at), np.bool_)
    for flag, cause in _CAUSES.items():
        these = untold & (flags & np.uint8(flag) > 0)
        untold &= ~these
        yield cause, "bridged", at[these & bridged]
        yield cause, "left empty", at[these & ~bridged]


def _unwrap(channels: tuple[Channel, ...], values: Floats, time: Floats) -> list[Repair]:
    """Add whole turns to each angle that stays within one, and jumps by over half of one."""
    columns = np.array([i for i, channel in enumerate(channels) if channel.kind == "angle"], np.int64)
    if not len(columns):
        return []
    span, jump = _ranges(values, columns)
    units = np.array([channels[column].unit.lower()[:3] for column in columns])
    turn = np.where((units == "rad") | ((units == "") & (jump > 5.5) & (span < 6.3)), 2 * np.pi, 360.0)
    wraps = (jump > turn / 2) & (span < 1.001 * turn)
    counts, firsts = _add_turns(values, columns[wraps], turn[wraps])
    return [
        Repair("wrapped angle", "unwrapped", int(count), float(time[first]), channels[column].name)
        for column, count, first in zip(columns[wraps], counts, firsts, strict=True)
    ]


@jit()
def _ranges(values: Floats, columns: Ints) -> tuple[Floats, Floats]:
    """Each column's span, and its largest step."""
    low, high = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
    last, jump = np.full(len(columns), np.nan), np.zeros(len(columns))
    for row in range(len(values)):
        for i, column in enumerate(columns):
            value = values[row, column]
            if not np.isnan(value):
                if abs(value - last[i]) > jump[i]:
                    jump[i] = abs(value - last[i])
                low[i], high[i], last[i] = min(low[i], value), max(high[i], value), value
    return high - low, jump


@jit()
def _add_turns(values: Floats, columns: Ints, turn: Floats) -> tuple[Ints, Ints]:
    """Gives how often each column wrapped, and the row at which it first did."""
    last, turns = np.full(len(columns), np.nan), np.zeros(len(columns))
    counts, firsts = np.zeros(len(columns), np.int64), np.zeros(len(columns), np.int64)
    for row in range(len(values)):
        for i, column in enumerate(columns):
            value = values[row, column]
            if np.isnan(value):
                continue
            if abs(value - last[i]) > turn[i] / 2:
                turns[i] -= np.sign(value - last[i])
                firsts[i] = firsts[i] if counts[i] else row
                counts[i] += 1
            values[row, column], last[i] = value + turns[i] * turn[i], value
    return counts, firsts
