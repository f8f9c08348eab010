"""The faults in which new settings are tried: those nearest to the units that changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from wam.core.arrays import Floats
from wam.grid.inventory import label, line_name
from wam.grid.screening import Contingency, Screener

_FASTEST_CLEARING, SLOWEST_CLEARING = 0.033, 0.5
"""Seconds. No breaker clears a fault in under two cycles, and even backup protection does within the second time."""


def nearest_faults(screener: Screener, units: Collection[str], most: int) -> dict[str, float]:
    """Faults at their worse end, with their critical clearing times, less those that no breaker could clear."""
    found: dict[str, float] = {}
    tried = 0
    for name in _outwards(screener, units):
        if limit := screener.critical_clearing(name, longest=SLOWEST_CLEARING):
            tried += 1
            if limit.seconds >= _FASTEST_CLEARING:
                found[name if name.startswith("bus ") else f"{name} at {label(limit.fault_bus)}"] = (
                    limit.seconds
                )
        if len(found) == most or tried == 2 * most:
            break
    return found


def _outwards(screener: Screener, units: Collection[str]) -> Iterator[str]:
    """The lines in order of their distance from the units, which take turns, and then the units themselves.

    Where a line's trip would split the network, the fault is at its far end and clears by itself.
    """
    at_bus = defaultdict(list)
    for line in screener.devices.lines:
        at_bus[line.from_bus].append((line, line.to_bus))
        at_bus[line.to_bus].append((line, line.from_bus))
    edge = list(dict.fromkeys(unit.bus for unit in screener.case.units if unit.name in units))
    reached, seen = set(edge), set()
    while edge:
        turns = sorted(
            ((turn, *pair) for bus in edge for turn, pair in enumerate(at_bus[bus])), key=lambda e: e[0]
        )
        edge = []
        for _, line, far in turns:
            if line not in seen:
                seen.add(line)
                if not screener.splits(line_name(line)):
                    yield line_name(line)
                elif far not in reached:
                    yield f"bus {label(far)}"
            if far not in reached:
                reached.add(far)
                edge.append(far)
    yield from (unit.name for unit in screener.case.units if unit.name in units)


def swings(screener: Screener, contingency: str, clearing: float) -> tuple[Floats, dict[str, Floats]]:
    """The times of a run, and the speed of each machine that stays, less the mean of all."""
    response, tripped = screener.response(replace(Contingency.parse(contingency), clearing=clearing))
    kept = [at for at in range(response.speeds.shape[1]) if at not in tripped]
    speeds = response.speeds[:, kept]
    speeds = speeds - speeds.mean(axis=1, keepdims=True) * (len(kept) > 1)
    return response.times, {
        screener.transients.machines[at].name: v for at, v in zip(kept, speeds.T, strict=True)
    }
