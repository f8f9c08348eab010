"""From flagged frames to a clean recording. Unlike flagging, this looks ahead."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from wam.arrays import Bools, Flags, Floats, Ints
from wam.pmu.flagging import Flagger
from wam.pmu.frames import Frames
from wam.pmu.sampling import even_grid
from wam.pmu.timing import mend_times, stretches
from wam.recording import Channel, Quality, Recording, Repair, Segment

_CAUSES = {
    Quality.NO_VOLTAGE: "no voltage",
    Quality.BAD_STATUS: "bad status",
    Quality.DROPOUT: "zero dropout",
    Quality.FROZEN: "frozen",
    Quality.MISSING: "missing",
}
"""The flags that make a value useless. A sample is reported under the first that it has."""
_UNUSABLE = np.uint8(sum(_CAUSES))
_BAD_CLOCK = np.uint8(Quality.BAD_CLOCK)
_FEWEST_TO_BE_DEAD = 30
_LONGEST_FAULT_SECONDS = 1.0
_COLUMNS_AT_ONCE = 8


def repaired(frames: Frames, max_gap: float | None, keep_outputs: bool) -> Recording:
    """Put the rows on an even grid and mend their values. With no `max_gap`, the values are only flagged.

    The frames' values may be overwritten. `keep_outputs` leaves even a dead channel its role.
    """
    timeline = mend_times(frames)
    rows, times, origin = timeline.rows, timeline.times, dict(frames.origin)
    if "start" in origin and (shift := times[rows[0]]):
        origin["start"] = (datetime.fromisoformat(origin["start"]) + timedelta(seconds=shift)).isoformat()
        times = np.round(times - shift, 6)
    rate, segments = even_grid(times[rows], frames.stated_rate, lambda row: frames.place(rows[row]))
    repairs = [Repair(kind, action, len(at), float(times[at].min())) for kind, action, at in timeline.faults]

    longest = int(max(1, max_gap * rate + 1e-6)) if max_gap else 0
    segments, holes, gaps = _close_gaps(segments, rate, longest)
    in_place = not len(holes) and np.array_equal(rows, np.arange(len(times)))
    rows = np.insert(rows, holes, -1)
    values = np.require(frames.values, requirements="CW") if in_place else frames.values.take(rows, axis=0)
    inserted = rows < 0
    values[inserted] = np.nan
    recording = Recording(values, frames.channels, rate, segments, origin, frames.source)
    time = recording.time
    flags = Flagger(frames.channels, rate).run(np.arange(len(rows)) / rate, values)
    flagged = np.bitwise_or.reduce(flags, axis=0) > 0
    repairs += gaps

    if max_gap is not None:
        starts = np.zeros(len(rows) + 1, np.bool_)
        starts[[*(segment.start for segment in segments), -1]] = True
        suspect = flagged | (values[0] == 0) | [channel.kind == "angle" for channel in frames.channels]
        columns = np.flatnonzero(suspect)
        for first in range(0, len(columns), _COLUMNS_AT_ONCE):
            group = columns[first : first + _COLUMNS_AT_ONCE]
            own, marks = values.take(group, axis=1).T.copy(), flags.take(group, axis=1).T.copy()
            for column, samples, quality in zip(group, own, marks, strict=True):
                channel = frames.channels[column]
                found = _mend(channel, samples, quality, starts, inserted, longest, rate)
                repairs += [
                    Repair(k, a, len(at), float(time[at[0]]), channel.name) for k, a, at in found if len(at)
                ]
            values[:, group], flags[:, group] = own.T, marks.T
    for _, action, at in timeline.faults:
        if action == "retimed":
            flags[np.isin(rows, at)] |= _BAD_CLOCK

    channels = list(frames.channels)
    for column in _dead(recording):
        channel = channels[column]
        channels[column] = channel if keep_outputs else replace(channel, role="other")
        repairs.append(
            Repair(
                "dead", "kept" if keep_outputs else "not an output", len(rows), time[0].item(), channel.name
            )
        )
    return replace(
        recording, channels=tuple(channels), flags=flags if flags.any() else None, repairs=tuple(repairs)
    )


def _close_gaps(
    segments: tuple[Segment, ...], rate: float, longest: int
) -> tuple[tuple[Segment, ...], Ints, list[Repair]]:
    """The segments once short gaps have rows, the row before which each new one goes, and every gap."""
    joined, gaps = [segments[0]], []
    holes: list[int] = []
    for before, after in pairwise(segments):
        end = before.time + (before.stop - before.start) / rate
        absent = (after.time - end) * rate
        count = round(absent)
        if short := 0 < count <= longest and abs(absent - count) < 0.42:
            holes += [after.start] * count
            joined[-1] = replace(joined[-1], stop=after.stop + len(holes))
        else:
            joined.append(Segment(after.start + len(holes), after.stop + len(holes), after.time))
        gaps.append(Repair("gap", "bridged" if short else "split", count, end))
    return tuple(joined), np.array(holes, np.int64), gaps


def _mend(
    channel: Channel, values: Floats, flags: Flags, starts: Bools, inserted: Bools, longest: int, rate: float
) -> list[tuple[str, str, Ints]]:
    """Mend one channel in place. Gives each fault's kind, what was done, and its rows."""
    _with_hindsight(channel, values, flags, rate)
    bad = (flags & _UNUSABLE) > 0
    at = np.flatnonzero(bad)
    values[at] = np.nan
    found = (
        [("wrapped angle", "unwrapped", _unwrap(values, ~bad, channel.unit))]
        if channel.kind == "angle"
        else []
    )

    first, stop = stretches(bad).T
    lengths = stop - first
    breaks = np.flatnonzero(starts)
    within = np.searchsorted(breaks, first, "left") == np.searchsorted(breaks, stop, "right")
    bridged = np.repeat(within & (lengths <= longest), lengths) & (
        flags[at] & np.uint8(Quality.NO_VOLTAGE) == 0
    )
    filled, left, right = (
        at[bridged],
        np.repeat(first - 1, lengths)[bridged],
        np.repeat(stop, lengths)[bridged],
    )
    values[filled] = values[left]
    if channel.role != "input" and channel.kind not in ("status", "label"):  # those hold their values
        values[filled] += (values[right] - values[left]) * (filled - left) / (right - left)
    flags[filled] |= np.uint8(Quality.BRIDGED)

    untold = ~inserted[at]  # new rows are reported once, as a gap
    for flag, cause in _CAUSES.items():
        these = untold & (flags[at] & np.uint8(flag) > 0)
        untold &= ~these
        found += [(cause, "bridged", at[these & bridged]), (cause, "left empty", at[these & ~bridged])]
    return [*found, ("not synchronised", "kept", np.flatnonzero(flags == _BAD_CLOCK))]


def _with_hindsight(channel: Channel, values: Floats, flags: Flags, rate: float) -> None:
    """Correct the flags where later samples show what the past alone could not."""
    frozen, dropout = np.uint8(Quality.FROZEN), np.uint8(Quality.DROPOUT)
    if (flags & frozen).any():
        known = np.flatnonzero(np.isfinite(values))
        for first, last in stretches(np.diff(values[known]) == 0).tolist():
            if flags[known[last]] & frozen:
                flags[known[first + 1 : last + 1]] |= frozen
    no_voltage = np.uint8(Quality.NO_VOLTAGE)
    for first, stop in stretches(flags & no_voltage > 0).tolist():
        if stop - first < _LONGEST_FAULT_SECONDS * rate:  # a fault's dip is an event, and stays as measured
            flags[first:stop] &= ~no_voltage
    if channel.kind not in ("frequency", "voltage") or channel.role == "input" or values[0] * values[-1] > 0:
        return
    live = np.flatnonzero(np.abs(values) > 0)
    if len(live) and channel.kind == "frequency" and 40 <= values[live[0]] <= 70 and values[live].min() > 10:
        flags[: live[0]][values[: live[0]] == 0] |= dropout
    elif len(live) and channel.kind == "voltage":  # a voltage that never comes back was switched off
        flags[live[-1] :] &= ~dropout


def _unwrap(values: Floats, good: Bools, unit: str) -> Ints:
    """Add whole turns to an angle that stays within one. Gives the rows at which it wrapped."""
    rows = np.flatnonzero(good)
    angles = values[rows]
    span = np.ptp(angles) if len(rows) else 0.0
    radians = unit.lower().startswith("rad") or (not unit and 5.5 < span < 6.3)
    turn = 2 * np.pi if radians else 360.0
    if not turn / 2 < span < 1.001 * turn:
        return rows[:0]
    turns = np.round(np.diff(angles) / turn)
    values[rows[1:]] -= turn * np.cumsum(turns)
    return rows[1:][turns != 0]


def _dead(recording: Recording) -> list[int]:
    """The outputs that never move, in a record whose other outputs do."""
    if len(recording) < _FEWEST_TO_BE_DEAD:
        return []
    outputs = [i for i, c in enumerate(recording.channels) if c.role == "output"]

    def still(values: Floats) -> bool:
        return not np.fmax.reduce(values) > np.fmin.reduce(values)

    some = recording.values[:: len(recording) // _FEWEST_TO_BE_DEAD]
    dead = [i for i in outputs if still(some[:, i]) and still(recording.values[:, i])]
    # A machine at rest in a simulation is no fault.
    return [i for i in dead if not recording.names[i].startswith("dw_")] if len(dead) < len(outputs) else []
