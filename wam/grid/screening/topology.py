"""What the network alone says of a contingency: what it cuts off, and where its fault should be."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import splu

from wam.core.arrays import Bools, Ints
from wam.core.errors import listing
from wam.grid.case import Case
from wam.grid.inventory import Branch, Unit, label
from wam.grid.records import Idx
from wam.grid.screening.contingency import Tripped
from wam.grid.screening.network import Arrays

_SUBTRANSIENT_REACTANCE = 0.25
"""In pu on a machine's rating. A typical value serves, since it only ranks the two ends of a branch."""
_BYPASSED_PU = 2.5
"""A fault that drives a voltage above this resonates with a series capacitor, whose protection would bypass it."""


class Topology:
    """Answers for the contingencies of one case, from its arrays."""

    def __init__(self, case: Case, arrays: Arrays) -> None:
        self._case, self._arrays, self._size = case, arrays, len(arrays.voltages)
        self._places = {part: at for parts in (case.branches, case.units) for at, part in enumerate(parts)}
        self._bus_places = {bus: at for at, bus in enumerate(case.buses)}
        self._closed = np.asarray(arrays.admittances.any(axis=(1, 2)))
        self.islands = self._parts(self._closed)
        """The number of each bus's island."""
        self._machines = np.flatnonzero(arrays.inertias)
        self._sources = arrays.ratings[self._machines] / (1j * _SUBTRANSIENT_REACTANCE)

    def places(self, parts: Iterable[Branch | Unit]) -> list[int]:
        """The positions of these among the case's branches or units."""
        return [self._places[part] for part in parts]

    def kind(self, tripped: Tripped) -> str:
        if tripped.device_count != 1:
            return "multiple" if tripped.device_count else "fault"
        if tripped.units:
            return "unit"
        return "transformer" if self._arrays.is_transformer[self.places(tripped.lines)].any() else "line"

    def split(self, tripped: Tripped) -> str:
        """Why the trip leaves no whole grid to simulate, or nothing if it does."""
        case, arrays, lost = self._case, self._arrays, self.places(tripped.units)
        islands = self.islands[arrays.unit_buses]
        for island in set(islands[lost]):
            left = (case.units[at] for at in np.flatnonzero(islands == island) if at not in lost)
            if not any(unit.machine is not None or unit.infinite for unit in left):
                return "It leaves no machine running."
        if not tripped.lines or not len(cut := self._cut_off(self.places(tripped.lines))):
            return ""
        buses = dict.fromkeys(case.buses[at] for at in cut)
        load = sum(load.mw for load in case.loads if load.bus in buses)
        parts = [f"{load:,.0f} MW of load"] * (abs(load) >= 0.5)
        if len(units := np.flatnonzero(np.isin(arrays.unit_buses, cut))):
            names = listing(case.units[at].name for at in units)
            output = arrays.outputs[units].real.sum() * arrays.mva
            parts.append(f"{output:z,.0f} MW from unit{'s' * (len(units) > 1)} {names}")
        where = f"bus{'es' * (len(cut) > 1)} {listing(map(label, buses))}"
        return f"It splits the network, cutting off {where}, with {' and '.join(parts) or 'no load or unit'}."

    def idle_buses(self, tripped: Tripped) -> list[int]:
        """The positions of the terminal buses that the trip leaves with no unit, no load and just one branch."""
        arrays, lost = self._arrays, self.places(tripped.units)
        left = np.delete(arrays.unit_buses, lost)
        empty = (at for at in arrays.unit_buses[lost] if at not in left and not arrays.loads[at])
        return [at for at in empty if np.sum(arrays.ends == at) == 1]

    def fault_buses(self, tripped: Tripped) -> tuple[list[Idx], str]:
        """The buses worth faulting, with the one that drives the rotors hardest first, and a remark on them."""
        real = [bus for bus in tripped.buses if not self._arrays.is_star[self._bus_places[bus]]]
        faults = {bus: self._solid_fault(self._bus_places[bus]) for bus in real or tripped.buses}
        buses = sorted(faults, key=lambda bus: -faults[bus][0])
        if not (resonant := [bus for bus in buses if faults[bus][1] > _BYPASSED_PU]):
            return buses, ""
        remark = (
            f"A solid fault at bus {' or '.join(map(label, resonant))} resonates with a series capacitor, "
            "whose bypass is not modelled"
        )
        if others := [bus for bus in buses if bus not in resonant]:
            return others, f"{remark}, so it is left out."
        # A single bus is a unit's or the user's own choice.
        if len(buses) > 1 and (nearest := self._nearest_without_resonance(buses)) is not None:
            return [nearest], f"{remark}, so the fault is at the nearest bus where it does not."
        return buses, f"{remark}."

    def _nearest_without_resonance(self, buses: list[Idx]) -> Idx | None:
        """The bus that is fewest branches from these, and among such the one whose fault is the most severe."""
        starts = [self._bus_places[bus] for bus in buses]
        hops = dijkstra(
            self._links(self._closed), directed=False, indices=starts, unweighted=True, min_only=True
        )
        for distance in np.unique(hops[np.isfinite(hops)]):
            ring = np.flatnonzero((hops == distance) & ~self._arrays.is_star).tolist()
            faults = {at: self._solid_fault(at) for at in ring}
            if usable := [at for at, (_, highest) in faults.items() if highest <= _BYPASSED_PU]:
                return self._case.buses[max(usable, key=faults.__getitem__)]
        return None

    def _solid_fault(self, bus: int) -> tuple[float, float]:
        """How fast a fault here begins to feed energy into the rotors' swings, and the highest voltage in it."""
        arrays, machines, sources = self._arrays, self._machines, self._sources
        if not len(machines):
            return 0.0, 0.0
        at, inertias = arrays.unit_buses[machines], arrays.inertias[machines]
        impedances = self._factors.solve((np.arange(self._size) == bus).astype(complex))
        sags = impedances * arrays.voltages[bus] / impedances[bus]
        internal = arrays.voltages[at] + (arrays.outputs[machines] / arrays.voltages[at]).conj() / sources
        accelerations = -(internal * (sources * sags[at]).conj()).real / inertias
        relative = accelerations - inertias @ accelerations / inertias.sum()
        return float(inertias @ relative**2), float(abs(arrays.voltages - sags).max())

    @cached_property
    def _factors(self) -> Any:
        """Of the admittance matrix, with each machine as a reactance and each load as an impedance."""
        arrays = self._arrays
        # A trace of admittance keeps an island with nothing to ground from making the matrix singular.
        shunts = arrays.shunts + arrays.loads.conj() / abs(arrays.voltages) ** 2 - 1e-9j
        np.add.at(shunts, arrays.unit_buses[self._machines], self._sources)
        rows, columns = np.repeat(arrays.ends, 2, axis=1), np.tile(arrays.ends, 2)
        links = csr_array((arrays.admittances.ravel(), (rows.ravel(), columns.ravel())), (self._size,) * 2)
        return splu((links + diags_array(shunts)).tocsc())

    def _cut_off(self, opened: list[int]) -> Ints:
        """The buses that leave the larger part of their island when these branches open."""
        closed = self._closed.copy()
        closed[opened] = False
        parts = self._parts(closed)
        if parts.max() == self.islands.max():
            return np.zeros(0, np.int64)
        sizes = np.bincount(parts)[parts]
        kept = [parts[np.argmax(sizes * (self.islands == island))] for island in np.unique(self.islands)]
        return np.flatnonzero(~np.isin(parts, kept))

    def _parts(self, closed: Bools) -> Ints:
        parts: Ints = connected_components(self._links(closed), directed=False)[1]
        return parts

    def _links(self, closed: Bools) -> Any:
        near, far = self._arrays.ends[closed].T
        return csr_array((np.ones(len(near)), (near, far)), (self._size,) * 2)
