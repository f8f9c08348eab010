"""The user's map, which says what each channel or terminal of a recording measures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wam.core.errors import InputError, listing, suggestion
from wam.core.files import PathLike
from wam.core.late_imports import pd
from wam.locate.phasors import OWN_NAME, Phasor, find_phasors
from wam.recording import Channel
from wam.tables import read_table


class MapRow(NamedTuple):
    """A channel or a terminal of the recording, and what it measures in the case."""

    channel: str
    measures: str
    place: str
    scale: float = 1.0

    @property
    def site(self) -> str:
        """The bus or the branch."""
        match = OWN_NAME.fullmatch(self.measures)
        return str(match[2] or match[4]) if match else self.measures


def read_map(source: PathLike | pd.DataFrame | Mapping[str, str]) -> tuple[MapRow, ...]:
    """Read a table with the columns `channel`, `measures` and perhaps `scale`, or a dict of the first two."""
    if isinstance(source, Mapping):
        return tuple(MapRow(str(channel), str(what), "the map") for channel, what in source.items())
    table = read_table(source)
    channel, measures, scale = map(table.find, ("channel", "measures", "scale"))
    if channel is None or measures is None:
        raise InputError(
            table.source,
            f"a map needs the columns 'channel' and 'measures', and this has {listing(table.columns)}. "
            "Start it with the line: channel,measures",
        )
    scales = np.ones(len(table)) if scale is None else np.nan_to_num(table.numbers(scale), nan=1.0)
    pairs = zip(table.texts(channel), table.texts(measures), strict=True)
    rows = [MapRow(*pair, table.place(row), float(scales[row])) for row, pair in enumerate(pairs)]
    for row in rows:
        if not row.channel or not row.scale:
            raise InputError(row.place, "name a channel or terminal, and give no scale of 0.")
    return tuple(row for row in rows if row.measures)


def mapped_phasors(channels: Sequence[Channel], rows: Sequence[MapRow]) -> list[Phasor]:
    """The channels' phasors, under the names of the buses and branches that the map gives them."""
    renamed, terminals, scales = _sort_rows(rows, channels)

    def mapped(phasor: Phasor) -> Phasor:
        name, scale = phasor.name, scales.get(phasor.columns[0], 1.0)
        if row := next(
            (row for row in terminals if _starts(renamed[phasor.columns[0]].name, row.channel)), None
        ):
            name = row.measures if phasor.is_current else row.measures.partition("-")[0].strip()
            scale = row.scale if phasor.is_current else scale
        return replace(
            phasor, name=name, scale=scale * phasor.scale, voltage=phasor.voltage and mapped(phasor.voltage)
        )

    phasors = list(map(mapped, find_phasors(renamed)))
    voltages = {phasor.name: phasor for phasor in reversed(phasors) if not phasor.is_current}
    # Of several voltages at a bus only the first is used, and a current that has none of its own takes that.
    return [
        replace(phasor, voltage=voltages.get(phasor.name.partition("-")[0].strip(), phasor.voltage))
        if phasor.is_current and rows
        else phasor
        for phasor in phasors
    ]


def _sort_rows(
    rows: Sequence[MapRow], channels: Sequence[Channel]
) -> tuple[list[Channel], list[MapRow], dict[int, float]]:
    """Rename the channels that the map names. Also returns its rows of terminals, and each column's scale."""
    renamed, terminals, scales, seen = list(channels), [], {}, set()
    columns = {channel.name.casefold(): at for at, channel in enumerate(channels)}
    for row in rows:
        is_quantity, column = OWN_NAME.fullmatch(row.measures), columns.get(name := row.channel.casefold())
        if name in seen:
            raise InputError(row.place, f"'{row.channel}' is mapped twice. Keep one row.")
        seen.add(name)
        if is_quantity and column is not None:
            renamed[column], scales[column] = replace(channels[column], name=row.measures), row.scale
        elif column is not None:
            raise InputError(
                row.place, "a channel measures a quantity, as in v_7, theta_7, i_7-8:1 or phi_7-8:1."
            )
        elif not is_quantity and any(_starts(channel.name, row.channel) for channel in channels):
            terminals.append(row)
        else:
            hint = suggestion(row.channel, [channel.name for channel in channels])
            raise InputError(row.place, f"no channel is named '{row.channel}', or starts so. {hint}")
    return renamed, sorted(terminals, key=lambda row: -len(row.channel)), scales


def _starts(name: str, terminal: str) -> bool:
    """Whether a channel is of this terminal. `Ln:1` is not the start of `Ln:11` or `Ln:1-11`."""
    rest = name.casefold().removeprefix(terminal.casefold())
    return len(rest) < len(name) and not rest.lstrip("-")[:1].isdigit()
