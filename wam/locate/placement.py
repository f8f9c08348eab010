"""Ties a recording's phasors to the buses and branches of a network."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import Advice, InputError, listing, suggestion
from wam.core.linear_grid import Network
from wam.locate.channel_map import MapRow, mapped_phasors
from wam.locate.phasors import Phasor
from wam.recording import Channel

_VOLTAGE_UNITS = np.array([1, math.sqrt(3), 1e3, 1e3 * math.sqrt(3)])
"""What turns a voltage into volts between lines, if it is in V or kV, between lines or to neutral."""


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

    def require(self, name: str, place: str) -> None:
        if self.find(name) is None:
            circuits = [self.names[site] for site in self._sites.get(_key(name), [])]
            hint = f"Name the circuit: {listing(circuits)}." if circuits else suggestion(name, self.names)
            raise InputError(place, f"{self.network.name} has no one bus or branch '{name}'. {hint}")


def place_phasors(
    channels: Sequence[Channel], values: Floats, sites: Sites, rows: Sequence[MapRow], source: str
) -> tuple[dict[int, Phasor], list[str]]:
    """The phasor at each measured site, scaled to pu, and the names of the phasors that have no site."""
    network, placed, unknown = sites.network, dict[int, Phasor](), []
    for row in rows:
        sites.require(row.site, row.place)

    def in_pu(phasor: Phasor, bus: int) -> Phasor:
        volts, unit = 1e3 * network.kilovolts[bus], channels[phasor.columns[0]].unit.lower()
        if not phasor.is_current:
            # The choices lie at least 73% apart, and a bus runs within 15% of its rating.
            size = np.nanmedian(np.abs(np.r_[values[:, phasor.columns[0]], 1.0])) * abs(phasor.scale)
            choices = np.r_[1.0, _VOLTAGE_UNITS / volts]
            return replace(
                phasor, scale=phasor.scale * choices[np.abs(np.log(choices * size + 1e-12)).argmin()]
            )
        voltage = phasor.voltage and in_pu(phasor.voltage, bus)
        if phasor.from_power:
            base = 1.0 if unit in ("pu", "p.u.") else network.mva * (1e6 if unit else 1)
        else:
            in_amperes = unit.endswith(("a", "amps")) if unit else voltage is not None and voltage.scale < 0.5
            base = 1e6 * network.mva / (math.sqrt(3) * volts) if in_amperes else 1.0
        return replace(phasor, voltage=voltage, scale=phasor.scale / base)

    for phasor in mapped_phasors(channels, rows):
        site = sites.find(phasor.name)
        if site is None or phasor.is_current != (site >= len(network.buses)):
            unknown.append(phasor.name)
        elif site not in placed:
            placed[site] = in_pu(phasor, sites.buses[site])
    if not any(site < len(network.buses) for site in placed):
        raise InputError(
            source,
            f"no voltage phasor is at a bus of {network.name}, so the case or the map is wrong. ",
            f"The phasors are {listing(unknown)}. " if unknown else "",
            Advice("Name the channels as v_BUS and theta_BUS, or say what each measures with {map}."),
        )
    return dict(sorted(placed.items())), unknown


def _key(name: str) -> str:
    return "".join(name.split()).casefold()
