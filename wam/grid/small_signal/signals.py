"""The inputs and outputs that a linear model can have, chosen by the names of a simulation's channels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wam.core.errors import SettingError, check_type, listing, suggestion
from wam.grid.case import Case
from wam.grid.inventory import label, line_name
from wam.grid.simulation.channels import QUANTITIES, Meter, plan_meters
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.engines import Control
from wam.grid.simulation.experiment import Experiment

Names = str | Iterable[str] | None


class Input(NamedTuple):
    """An input, of which one unit sets each of its controls to `gain`."""

    unit: str
    controls: tuple[Control, ...]
    gain: float = 1.0


def choose_inputs(case: Case, wanted: Names) -> dict[str, Input]:
    """The inputs with these names or patterns, or else every voltage reference."""
    known = {
        f"dvref_{unit.name}": Input("pu", (Control("vref", unit.exciter),))
        for unit in case.units
        if unit.exciter is not None
    }
    if wanted is None:
        return known
    for unit in case.units:
        if unit.machine is not None and not unit.infinite:
            known[f"dpm_{unit.name}"] = Input("MW", (Control("pm", unit.machine),))
    at_buses = defaultdict(list)
    for load in case.loads:
        at_buses[load.bus].append(load)
    for bus, loads in at_buses.items():
        if mw := sum(load.mw for load in loads):
            known[f"dload_{label(bus)}"] = Input("MW", tuple(Control("load", d.idx) for d in loads), 1 / mw)
    return {name: known[name] for name in choose("inputs", wanted, known)}


def choose_outputs(case: Case, wanted: Names) -> dict[str, Meter]:
    """The channels with these names or patterns, or else every speed."""
    devices = Devices(case)

    def meters(*record: str) -> dict[str, Meter]:
        planned = plan_meters(Experiment(amplitude=0, record=record), devices, probed=False)
        return {meter.channel.name: meter for meter in planned}

    known = meters(*QUANTITIES)
    if wanted is None:
        return {name: meter for name, meter in known.items() if name.startswith("dw_")}
    listed_as = {line_name(line, reverse=True): line_name(line) for line in devices.lines}
    far_ends = meters(f"flow,current:{','.join(listed_as)}") if listed_as else {}
    twins = {name: f"{name.partition('_')[0]}_{listed_as[name.partition('_')[2]]}" for name in far_ends}
    twins = {far: near for far, near in twins.items() if far not in known}
    known |= {name: far_ends[name] for name in twins}
    return {name: known[name] for name in choose("outputs", wanted, known, twins)}


def choose(
    setting: str, wanted: str | Iterable[str], known: Iterable[str], twins: Mapping[str, str] | None = None
) -> list[str]:
    """The names that match, ignoring case, in the order asked for and each once.

    A pattern that matches both a name and its twin, as it may the two ends of a line, gives only the twin.
    """
    check_type(Iterable, **{setting: wanted})
    names, chosen = dict.fromkeys(known), []
    for text in [wanted] if isinstance(wanted, str) else wanted:
        check_type(str, **{setting: text})
        if text in names:
            chosen.append(text)
            continue
        pattern = re.compile(re.escape(text.strip()).replace(r"\*", ".*").replace(r"\?", "."), re.IGNORECASE)
        if not (found := dict.fromkeys(filter(pattern.fullmatch, names))):
            raise SettingError(setting, f"nothing is named '{text}'. {_hint(text, names)}")
        chosen += [name for name in found if (twins or {}).get(name) not in found]
    return list(dict.fromkeys(chosen))


def _hint(wrong: str, names: Iterable[str]) -> str:
    """The nearest name of the same kind, or else the kinds."""
    kinds = defaultdict(list)
    for name in names:
        kinds[name.partition("_")[0]].append(name)
    kind, _, device = wrong.partition("_")
    if alike := kinds.get(kind.strip().lower()):
        return suggestion(wrong, alike)
    same_device = [name for name in names if name.partition("_")[2].lower() == device.lower()]
    if same_device:
        return suggestion(wrong, same_device)
    return f"Choose from: {listing(f'{kind}_*' for kind in kinds)}." if kinds else "There are none."
