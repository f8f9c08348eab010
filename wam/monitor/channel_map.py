"""Chooses the stream's channels to monitor, and converts them to a model's channels and units."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from wam.core.arrays import Bools, Floats, Ints
from wam.core.errors import Advice, InputError, listing, suggestion
from wam.core.files import PathLike
from wam.core.late_imports import pd
from wam.pmu.c37118 import short_names
from wam.recording import Channel, Recording
from wam.tables import read_table

_COLUMNS = ("model", "stream", "nominal", "scale", "offset")
_PREFERRED_KINDS = ("speed", "frequency", "power", "voltage", "other", "current", "rocof")
"""The kinds that show rotor swings best come first. Angles are left out because they wrap."""
_UNIT_FACTORS = (
    {"hz": 1.0, "mhz": 1e-3},
    {"v": 1.0, "kv": 1e3},
    {"a": 1.0, "ka": 1e3},
    {"w": 1.0, "kw": 1e3, "mw": 1e6},
    {"var": 1.0, "kvar": 1e3, "mvar": 1e6},
    {"deg": 1.0, "rad": 180 / math.pi},
)
_PER_UNIT = ("pu", "p.u.")
_MOST_INPUTS = 8
"""The limit when there is no model: a minute of data cannot identify the response to more inputs."""


class MapEntry(NamedTuple):
    """One row of a channel map. A number that the row leaves out is NaN."""

    model: str
    stream: str
    place: str
    nominal: float = math.nan
    scale: float = math.nan
    offset: float = math.nan


def read_map(source: PathLike | pd.DataFrame | Mapping[str, str]) -> tuple[MapEntry, ...]:
    """Read a table with the columns `model` and `stream`, or a dict from the model's names to the stream's."""
    if isinstance(source, Mapping):
        return tuple(MapEntry(model, stream, "the map") for model, stream in source.items())
    table = read_table(source)
    model, stream, *optional = (table.find(name) for name in _COLUMNS)
    if model is None or stream is None:
        raise InputError(
            table.source,
            f"a map needs the columns 'model' and 'stream', and this has "
            f"{listing(table.columns)}. Start it with the line: model,stream",
        )
    for header in table.columns:
        # Other columns are the user's own, but a misspelt one would silently change the units.
        name = header.casefold()
        if name not in _COLUMNS and get_close_matches(name, _COLUMNS[2:], cutoff=0.7):
            raise InputError(table.source, f"a map has no column '{header}'. {suggestion(header, _COLUMNS)}")
    numbers = [np.full(len(table), np.nan) if at is None else table.numbers(at) for at in optional]
    entries = []
    for row, names in enumerate(zip(table.texts(model), table.texts(stream), strict=True)):
        entry = MapEntry(*names, table.place(row), *(float(column[row]) for column in numbers))
        if not all(names):
            raise InputError(entry.place, "name both the model's channel and the stream's.")
        if entry.nominal <= 0 or entry.scale == 0:
            raise InputError(entry.place, "nominal must be above 0, and scale cannot be 0.")
        entries.append(entry)
    return tuple(entries)


@dataclass(frozen=True, eq=False)
class ChannelSelection:
    """The monitored channels, inputs first. Each is `scale * value + offset` of one of the stream's columns."""

    channels: tuple[Channel, ...]
    columns: Ints
    """Each channel's column in the stream. An input that the stream lacks has -1, and counts as zero."""
    scale: Floats
    offset: Floats
    mains: Bools
    """Marks the frequencies that are converted to a speed deviation from the nearer of 50 and 60 Hz."""

    @property
    def inputs(self) -> int:
        return sum(channel.role == "input" for channel in self.channels)

    @property
    def absent(self) -> list[str]:
        return [c.name for c, column in zip(self.channels, self.columns, strict=True) if column < 0]

    def apply(self, values: Floats) -> Floats:
        chosen = values.take(self.columns, axis=1) * self.scale + self.offset
        chosen[:, self.columns < 0] = 0
        if self.mains.any():
            hz = chosen[:, self.mains]
            chosen[:, self.mains] = hz / np.where(hz < 55, 50, 60) - 1
        return chosen

    def check(self, frame: Floats, source: str) -> None:
        """Refuse a frequency that is near neither 50 nor 60 Hz, since its nominal value is then unknown."""
        hz = frame[self.columns] * self.scale
        for c in np.flatnonzero(self.mains & (hz != 0) & (np.abs(hz - 55) > 15)):
            raise InputError(
                source,
                f"the frequency for '{self.channels[c].name}' reads {hz[c]:g}, which is near neither "
                "50 nor 60 Hz. Give its 'nominal' in the map or, for a deviation, its 'scale'.",
            )


def choose_channels(stream: Sequence[Channel], patterns: Sequence[str] | None, source: str) -> list[Channel]:
    """Choose the channels to monitor when there is no model.

    Probing inputs come first. The outputs are those that match `patterns`, or else all of the preferred kind.
    """
    if patterns is not None:
        names = Recording(np.empty((0, len(stream))), tuple(stream), 1.0, source=source).matching(patterns)
        chosen = [channel for channel in stream if channel.name in names]
    else:
        kinds = ([c for c in stream if c.kind == kind and c.role != "input"] for kind in _PREFERRED_KINDS)
        chosen = next(filter(None, kinds), [])
    if not chosen:
        raise InputError(source, Advice("it has no speed, frequency or magnitude. Give {outputs}."))
    probing = [channel for channel in stream if channel.role == "input" and channel not in chosen]
    inputs = probing if len(probing) <= _MOST_INPUTS else []
    return inputs + [replace(channel, role="output") for channel in chosen]


def further_channels(stream: Sequence[Channel], chosen: Ints, pmus: Ints | None) -> list[Channel]:
    """The other frequencies and voltages, which are evidence too. With `pmus`, only those of the chosen PMUs."""
    taken = set(chosen.tolist())
    wanted = np.ones(len(stream), np.bool_) if pmus is None else np.isin(pmus, pmus[chosen[chosen >= 0]])
    return [
        replace(channel, role="output")
        for column, channel in enumerate(stream)
        if channel.kind in ("frequency", "voltage") and channel.role != "input" and wanted[column]
        if column not in taken
    ]


def select_channels(
    wanted: Sequence[Channel], stream: Sequence[Channel], entries: Sequence[MapEntry], source: str
) -> ChannelSelection:
    """Find each wanted channel in the stream: by the map, or else by its full or its 16-byte name."""
    known = {channel.name.casefold(): column for column, channel in enumerate(stream)}
    names, mapped = [channel.name for channel in wanted], {}
    for entry in entries:
        if entry.model.casefold() not in map(str.casefold, names):
            hint = suggestion(entry.model, names)
            raise InputError(entry.place, f"the model has no channel '{entry.model}'. {hint}")
        if entry.model.casefold() in mapped:
            raise InputError(entry.place, f"'{entry.model}' is mapped twice. Keep one row for it.")
        if entry.stream.casefold() not in known:
            hint = suggestion(entry.stream, [channel.name for channel in stream])
            raise InputError(entry.place, f"{source} has no channel '{entry.stream}'. {hint}")
        mapped[entry.model.casefold()] = entry
    rows, missing = [], []
    for channel, short in zip(wanted, short_names(names), strict=True):
        entry = mapped.get(channel.name.casefold(), MapEntry(channel.name, channel.name, source))
        column = known.get(entry.stream.casefold(), known.get(short.casefold(), -1))
        conversion = _conversion(channel, stream[column], entry) if column >= 0 else (1.0, 0.0, False)
        rows.append((column, *conversion))
        missing += [channel.name] * (column < 0 and channel.role != "input")
    if missing:
        lacks = f"it has no channel for {listing(missing)}. It has {listing(c.name for c in stream)}. "
        raise InputError(source, lacks, Advice("With a model, pair its channels with these in {map}."))
    return ChannelSelection(tuple(wanted), *map(np.array, zip(*rows, strict=True)))


def _conversion(wanted: Channel, given: Channel, entry: MapEntry) -> tuple[float, float, bool]:
    """Return the scale, the offset, and whether the result is a frequency to convert to a speed deviation."""
    if not (math.isnan(entry.scale) and math.isnan(entry.offset)):
        if not math.isnan(entry.nominal):
            raise InputError(entry.place, "give either nominal, or scale and offset.")
        return (1.0 if math.isnan(entry.scale) else entry.scale), float(np.nan_to_num(entry.offset)), False
    to, unit = wanted.unit.casefold(), given.unit.casefold()
    deviation = wanted.kind == "speed" and to in ("", *_PER_UNIT)
    if not math.isnan(entry.nominal):
        return 1 / entry.nominal, -float(deviation), False
    if deviation and given.kind == "frequency":
        return (1.0, -1.0, False) if unit in _PER_UNIT else (_UNIT_FACTORS[0].get(unit, 1.0), 0.0, True)
    if unit == to or not unit or not to or {unit, to} <= set(_PER_UNIT):
        return 1.0, 0.0, False
    for family in _UNIT_FACTORS:
        if unit in family and to in family:
            return family[unit] / family[to], 0.0, False
    raise InputError(
        entry.place,
        f"'{given.name}' is in {given.unit}, and '{wanted.name}' in {wanted.unit}. "
        "Give the value that is 1 pu in the map's column 'nominal', or a 'scale'.",
    )
