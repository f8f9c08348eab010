"""Loads and validates a case, and caches the result so that the next load does not need ANDES."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, SupportsFloat

from wam.core.errors import SettingError, check_type, listing
from wam.core.files import PathLike, existing_file
from wam.core.mode import CaseMode
from wam.core.progress import Progress, silent
from wam.core.wide_area import check_delay
from wam.grid.cache import cache_entry, read_entry, write_entry
from wam.grid.case import Case, PowerFlow
from wam.grid.inventory import Branch, Load, Unit, line_name
from wam.grid.models import own_models
from wam.grid.overrides import GivenOverrides, Overrides, override_texts
from wam.grid.records import Idx, case_file, content_hash
from wam.grid.simulation.device_names import Devices
from wam.grid.small_signal.spectrum import Growth, LoopDamping, Oscillation, Spectrum
from wam.grid.validation.findings import Finding


def load_case(
    case: PathLike,
    *,
    dyr: PathLike | None = None,
    transfer: float | None = None,
    areas: tuple[Idx, Idx] | None = None,
    load_model: str | None = None,
    outages: Sequence[str] | None = None,
    overrides: GivenOverrides = None,
    delay: float | None = None,
    net_user_models: bool = False,
    progress: Progress = silent,
) -> Case:
    """Load a grid case, solve its power flow, initialise its dynamic models and find its modes.

    Parameters
    ----------
    case
        `"kundur"` for the bundled two-area system, or the path of a PSS/E raw file or an ANDES xlsx or json
        file.
    dyr
        The PSS/E dynamic data that go with a raw file.
    transfer
        The MW to carry between `areas`. Load is moved from the sending to the receiving area until the ties
        carry it. By default, the case keeps its own transfer.
    areas
        The sending and the receiving area, by number or name. A case with just two areas needs neither.
    load_model
        How loads vary with voltage in a simulation: constant `"impedance"`, `"current"` or `"power"`, or one
        for P and one for Q, as in `"current,impedance"`. By default, the case's own, or else impedance.
    outages
        Lines, transformers or units, as in `"7-8:1"` or `"G2"`, that are taken out of service before the
        transfer is set. The other units pick up a unit's power in proportion to their headroom. With a
        transfer or an outage, the generators are held within their reactive limits.
    overrides
        Parameters to change, as in `["G1.GENROU.H=4", "G*.exciter.KA=100", "7.load.P*=1.1"]` or
        `{"G1.H": 4}`. They act in order, and are checked as the file's own values are.
    delay
        The seconds by which the case's wide-area loops are delayed in its modes. By default, the middle of the
        range that each was designed for.
    net_user_models
        Whether each generator that has a user model in the dyr file becomes a negative load. Otherwise the
        user model is a dropped one, since its equations are not in the file.
    progress
        Called with a label, the work done and the total work.

    Returns
    -------
    Case
        The case, even if it cannot be trusted. See its `trusted` and `findings`.

    Examples
    --------
    >>> import wam
    >>> wam.load_case("kundur", transfer=450)
    <Case kundur: 11 buses, 4 machines, 450 MW transfer, trusted>
    """
    check_type(os.PathLike | str, case=case)
    check_type(SupportsFloat | None, transfer=transfer)
    check_type(Iterable | None, areas=areas, outages=outages)
    check_type(str | None, load_model=load_model)
    check_type(bool, net_user_models=net_user_models)
    check_delay(delay)
    name, delay = str(case), None if delay is None else float(delay)
    files = (case_file(case), *([] if dyr is None else [existing_file(dyr)]))
    if transfer is not None and not math.isfinite(transfer):
        raise SettingError("transfer", f"must be a number of MW, not {transfer}.")
    if areas is not None and (isinstance(areas, str) or len(areas) != 2):
        raise SettingError("areas", f"name the sending and the receiving area, as in (1, 2), not {areas!r}.")
    options = (
        None if transfer is None else float(transfer),
        None if areas is None else (str(areas[0]), str(areas[1])),
        load_model,
    )
    texts = override_texts(overrides)
    intact, lines_out, units_out = None, {}, []
    if outages:
        intact = load_case(
            case,
            dyr=dyr,
            areas=areas,
            load_model=load_model,
            overrides=texts,
            net_user_models=net_user_models,
            progress=progress,
        )
        found, lines = find_outages(intact, outages), len(intact.branches)
        lines_out = {place: line for place, line in found.items() if place < lines}
        units_out = [intact.units[place - lines] for place in found if place >= lines]
        _check_connected(intact, lines_out)
    contents = [(path.suffix.lower(), _digest(path.read_bytes())) for path in files]
    if own_models():
        from wam.grid.case_files import read_case

        # What the user's own models make of their records is in no file.
        as_read, _ = read_case(files[0], files[1] if dyr else None, net_user_models, Overrides(texts))
        contents.append(("records", content_hash(as_read)))
    entry = cache_entry(
        "cases",
        ".json",
        contents,
        options,
        lines_out,
        net_user_models,
        texts,
        [u.name for u in units_out],
        delay,
    )
    if kept := read_entry(entry):
        return _restore(json.loads(kept), name, files)

    from wam.grid.validation.validate import validate_case

    checked = validate_case(
        name, files, *options, progress, lines_out, net_user_models, texts, units_out, intact, delay
    )
    write_entry(entry, json.dumps(replace(checked, files=()), default=_plain).encode())
    return checked


def find_outages(case: Case, outages: Sequence[str]) -> dict[int, str]:
    """Find the lines and units that `outages` name.

    The result maps each one's position in `case.branches + case.units` to its name.
    """
    devices, found = Devices(case), {}
    texts = [outages] if isinstance(outages, str) else outages
    for name in (part.strip() for text in texts for part in str(text).split(",") if part.strip()):
        blame = partial(SettingError, "outages", f"'{name}': ")
        if "@" in name:
            raise blame(
                "name a line or a unit with no time, as in 7-8:1 or G2. For a timed event, use a trip."
            )
        if devices.names_a_line(name):
            line, _ = devices.line(name, blame)
            found[case.branches.index(line)] = line_name(line)
        else:
            unit = devices.unit(name, blame)
            found[len(case.branches) + case.units.index(unit)] = unit.name
    return dict(sorted(found.items()))


def _check_connected(case: Case, lines_out: dict[int, str]) -> None:
    if cut_off := Devices(case).cut_off({case.branches[place].idx for place in lines_out}):
        raise SettingError(
            "outages",
            f"opening {listing(lines_out.values())} splits the network, cutting off bus "
            f"{listing(cut_off)}. Keep a path to it in service.",
        )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _plain(value: Any) -> Any:
    """A complex number or a dataclass, as JSON can hold it."""
    return (value.real, value.imag) if isinstance(value, complex) else vars(value)


def _restore_mode(stored: dict[str, Any]) -> CaseMode:
    for name in ("shape", "state_participation", "observability", "residues"):
        stored[name] = {key: complex(*pair) for key, pair in stored[name].items()}
    return CaseMode(**stored)


def _with_oscillations(stored: dict[str, Any], *names: str) -> dict[str, Any]:
    return stored | {name: stored[name] and Oscillation(**stored[name]) for name in names}


def _restore(stored: dict[str, Any], name: str, files: tuple[Path, ...]) -> Case:
    if spectrum := stored["spectrum"]:
        spectrum["modes"] = tuple(map(_restore_mode, spectrum["modes"]))
        spectrum["growth"] = spectrum["growth"] and Growth(**spectrum["growth"])
        spectrum = Spectrum(**_with_oscillations(spectrum, "weakest"))
    parts = {
        "name": name,
        "files": files,
        "areas": stored["areas"] and tuple(stored["areas"]),
        "power_flow": PowerFlow(**stored["power_flow"]),
        "spectrum": spectrum,
        "findings": tuple(Finding(**row | {"devices": tuple(row["devices"])}) for row in stored["findings"]),
        "units": tuple(Unit(**row) for row in stored["units"]),
        "branches": tuple(Branch(**row) for row in stored["branches"]),
        "wide_area_damping": tuple(
            LoopDamping(**_with_oscillations(row, "rotor_mode", "any_mode"))
            for row in stored["wide_area_damping"]
        ),
        "buses": tuple(stored["buses"]),
        "loads": tuple(Load(**row) for row in stored["loads"]),
    }
    return Case(**stored | parts)
