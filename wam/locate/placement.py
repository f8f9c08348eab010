"""Ties a recording's phasors to the buses and branches of a network, by their names or by a map."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import Advice, InputError, listing, suggestion
from wam.core.files import PathLike
from wam.core.late_imports import pd
from wam.core.linear_grid import Network
from wam.locate.phasors import OWN_NAME, Phasor, find_phasors
from wam.recording import Channel
from wam.tables import read_table

_VOLTAGE_UNITS = np.array([1, math.sqrt(3), 1e3, 1e3 * math.sqrt(3)])
"""What turns a voltage into volts between lines, if it is in V or kV, between lines or to neutral."""


class MapRow(NamedTuple):
    """A channel or a terminal of the recording, and what it measures in the case."""

    channel: str
    measures: str
    place: str
    scale: float = 1.0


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


class Sites:
    """Finds a network's buses and branch ends by name.

    A site is a position in the list of all bus voltages, followed by the two currents of each branch.
    """

    def __init__(self, network: Network) -> None:
        self.network, self.names = network, [str(bus) for bus in network.buses]
        for branch, (near, far) in zip(network.branches, network.ends, strict=True):
            self.names += [branch, f"{self.names[far]}-{self.names[near]}:{branch.rpartition(':')[2]}"]
        self._sites, self.buses = defaultdict(list), network.site_buses()
        for site, name in enumerate(self.names):
            for spelling in {name, name.rpartition(":")[0] or name}:
                self._sites[_key(spelling)].append(site)

    def find(self, name: str) -> int | None:
        found = self._sites.get(_key(name), [])
        return found[0] if len(found) == 1 else None


def place_phasors(
    channels: Sequence[Channel], values: Floats, sites: Sites, rows: Sequence[MapRow], source: str
) -> tuple[dict[int, Phasor], list[str]]:
    """The phasor at each measured site, scaled to pu, and the names of the phasors that have no site."""
    channels, terminals, scales = _apply(rows, channels, sites)
    network, placed, unknown = sites.network, dict[int, Phasor](), []

    def in_pu(phasor: Phasor, bus: int) -> Phasor:
        channel, scale = channels[phasor.columns[0]], scales.get(phasor.columns[0], 1.0)
        volts = 1e3 * network.kilovolts[bus]
        if not phasor.is_current:
            # The choices lie at least 73% apart, and a bus runs within 15% of its rating.
            size = np.nanmedian(np.abs(np.r_[values[:, phasor.columns[0]], 1.0])) * abs(scale)
            choices = np.r_[1.0, _VOLTAGE_UNITS / volts]
            return replace(phasor, scale=scale * choices[np.abs(np.log(choices * size + 1e-12)).argmin()])
        voltage = phasor.voltage and in_pu(phasor.voltage, bus)
        unit = channel.unit.lower()
        if phasor.from_power:
            base = 1.0 if unit in ("pu", "p.u.") else network.mva * (1e6 if unit else 1)
        else:
            in_amperes = unit.endswith(("a", "amps")) if unit else voltage is not None and voltage.scale < 0.5
            base = 1e6 * network.mva / (math.sqrt(3) * volts) if in_amperes else 1.0
        return replace(phasor, voltage=voltage, scale=scale * phasor.scale / base)

    for phasor in find_phasors(channels):
        row = next((row for row in terminals if _starts(channels[phasor.columns[0]].name, row.channel)), None)
        site = sites.find(row.measures if row else phasor.name)
        if site is not None and not phasor.is_current:
            site = int(sites.buses[site])
        if site is None or phasor.is_current != (site >= len(network.buses)):
            unknown.append(phasor.name)
        elif site not in placed:
            if row and phasor.is_current:
                scales[phasor.columns[0]] = row.scale
            placed[site] = in_pu(phasor, sites.buses[site])
    if not any(site < len(network.buses) for site in placed):
        raise InputError(
            source,
            f"no voltage phasor is at a bus of {network.name}, so the case or the map is wrong. ",
            f"The phasors are {listing(unknown)}. " if unknown else "",
            Advice("Name the channels as v_BUS and theta_BUS, or say what each measures with {map}."),
        )
    return dict(sorted(placed.items())), unknown


def _apply(
    rows: Sequence[MapRow], channels: Sequence[Channel], sites: Sites
) -> tuple[list[Channel], list[MapRow], dict[int, float]]:
    """Rename the channels that the map names. Also returns its rows of terminals, and each column's scale."""
    renamed, terminals, scales = list(channels), [], {}
    columns = {channel.name.casefold(): at for at, channel in enumerate(channels)}
    for row in rows:
        match, column = OWN_NAME.fullmatch(row.measures), columns.get(row.channel.casefold())
        if sites.find(site := (match[2] or match[4]) if match else row.measures) is None:
            hint = suggestion(site, sites.names)
            raise InputError(row.place, f"{sites.network.name} has no one bus or branch '{site}'. {hint}")
        if match and column is not None:
            renamed[column], scales[column] = replace(channels[column], name=row.measures), row.scale
        elif column is not None:
            raise InputError(
                row.place, "a channel measures a quantity, as in v_7, theta_7, i_7-8:1 or phi_7-8:1."
            )
        elif not match and any(_starts(channel.name, row.channel) for channel in channels):
            terminals.append(row)
        else:
            hint = suggestion(row.channel, [channel.name for channel in channels])
            raise InputError(row.place, f"no channel is named '{row.channel}', or starts so. {hint}")
    return renamed, sorted(terminals, key=lambda row: -len(row.channel)), scales


def _starts(name: str, terminal: str) -> bool:
    """Whether a channel is of this terminal. `Ln:1` is not the start of `Ln:11` or `Ln:1-11`."""
    rest = name.casefold().removeprefix(terminal.casefold())
    return len(rest) < len(name) and not rest.lstrip("-")[:1].isdigit()


def _key(name: str) -> str:
    return "".join(name.split()).casefold()
