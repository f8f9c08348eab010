"""Normalises a case's records so that ANDES can build them, and reports every change made."""

import math
from typing import Any

from wam.core.errors import InputError, SettingError, suggestion
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.andes_adapter.system import System
from wam.grid.inventory import INFINITE_INERTIA
from wam.grid.records import Records, Row, setting, wam_settings
from wam.grid.validation.case_events import EVENT_MODELS
from wam.grid.validation.findings import Findings

LOAD_MODELS = {"impedance": "z", "current": "i", "power": "{}"}
_OWN_TABLES = ("_wam", "_circuits", "_dc_terminals", "_set_points", "_wide_area")
_SYSTEM_KEYS = ("mva", "freq")
_SHORTEST_FILTER = 0.005
_NO_LIMIT = 999
_FEEDBACK_GAINS = {"TF": ("KF",), "TF1": ("KF", "KF1")}
_NETWORK_ESSENTIALS = {"x", "p0"}
"""The network values whose absence is reported. Others, such as a line's tap, are routinely left out."""
_HARMLESS = ("Vn", "Vn1", "Vn2", "v0", "Vref1", "x", "Vdcn", "Vdcn1", "Vdcn2", "Idcn")
"""Parameters such as bases and initial guesses, for which zero only means "not given"."""


def normalise(
    records: Records, catalogue: System, load_model: str | None, findings: Findings, source: str
) -> Records:
    """Return the records with known models and valid values only. `catalogue` is an empty ANDES system."""
    normalised: Records = {name: records[name] for name in _OWN_TABLES if name in records}
    normalised["_config"] = _settings(records, catalogue, load_model, findings, source)
    if voltage := wam_settings(records).get("transfer_voltage"):
        normalised["_wam"] = [
            wam_settings(records) | {"transfer_voltage": _number(voltage, source, "transfer_voltage")}
        ]
    hertz = setting(normalised, "System", "freq")
    for name, rows in records.items():
        if name.startswith("_") or not rows:
            continue
        model = catalogue.models.get(name, catalogue.model_aliases.get(name))
        labels = [row.get("idx", f"row {number}") for number, row in enumerate(rows, 1)]
        if model is None and _is_notes(rows, catalogue):
            findings.add("switched off", "Tables that describe no device are passed over", name)
        elif model is None:
            cure = f"Replace each lost model by one that ANDES has. {suggestion(name, catalogue.models)}"
            for label in labels:
                findings.lose(f"ANDES has no {name}, so these are lost", label, cure)
        elif name.startswith(PREFIX):
            # A library model has judged its own values, and takes what it needs of its unit's.
            normalised[name] = [{key: row[key] for key in row if key in model.params} for row in rows]
            for device, label in zip(normalised[name], labels, strict=True):
                _mark_infinite_bus(model, device, label, findings)
        elif name not in EVENT_MODELS and model.group not in ("Information", "OutputSelect"):
            devices = normalised.setdefault(model.class_name, [])
            for row, label in zip(rows, labels, strict=True):
                device = _known_values(model, row, label, findings, source)
                if hertz and "fn" in model.params and model.group == "SynGen":
                    device.setdefault("fn", hertz)
                if model.group == "FreqMeasurement" and hertz and device.get("fn", hertz) != hertz:
                    device["fn"] = hertz
                    findings.add("changed", f"Frequency meters are given the system's {hertz:g} Hz", label)
                _mark_infinite_bus(model, device, label, findings)
                _replace_invalid_values(model, device, label, findings)
                devices.append(device)
    return normalised


def _is_notes(rows: list[Row], catalogue: System) -> bool:
    """Whether a sheet holds only notes. A table of devices has an index or link column, perhaps under a title."""
    links = {"idx", "uid"}.union(*(model.idx_params for model in catalogue.models.values()))
    words = {str(cell).lower() for row in rows for cell in (*row, *row.values())}
    return words.isdisjoint(link.lower() for link in links)


def report_blanks(records: Records, catalogue: System, findings: Findings) -> None:
    """Report empty cells in columns that are otherwise filled. ANDES would silently use its defaults for them."""
    for name, rows in records.items():
        model = catalogue.models.get(name)
        if model is None or name in EVENT_MODELS or name.startswith(PREFIX):
            continue
        filled = {key.lower() for row in rows for key in row} | ({"m"} if model.group == "SynGen" else set())
        for number, row in enumerate(rows, 1):
            blank = filled - {key.lower() for key in row} - {"u"}
            blank &= _NETWORK_ESSENTIALS if model.flags.pflow else filled
            for key, parameter in model.num_params.items() if blank and row.get("u", 1) else ():
                if key.lower() in blank and isinstance(parameter.default, int | float):
                    what = f"{name} has no value for {key}, which becomes {parameter.default:g}"
                    label = row.get("idx", f"row {number}")
                    if not parameter.default or (key in _HARMLESS and not model.flags.pflow):
                        findings.add("changed", what, label)
                    else:
                        findings.add("changed", what, label, "dropped-models", "Fill in the empty values.")


def describe_load_model(records: Records) -> str:
    """The load model in words, such as `P constant current, Q constant impedance`."""
    parts = []
    for power in "pq":
        shares = {name: setting(records, "PQ", key) for name, key in _share_keys(power).items()}
        kinds = [f"{'' if s == 1 else f'{s:.0%} '}constant {name}" for name, s in shares.items() if s]
        parts.append(f"{power.upper()} {' and '.join(kinds)}")
    own = {
        name.removeprefix(PREFIX): len(rows)
        for name, rows in records.items()
        if name.startswith(PREFIX) and name != PREFIX + "CONL" and "pq" in rows[0]
    }
    if not own:
        return ", ".join(parts)
    given = f"the dyr file's {' and '.join(own)}"
    if sum(own.values()) == len(records["PQ"]):
        return given
    return f"{given} for {sum(own.values())} of {len(records['PQ'])} loads, and otherwise {', '.join(parts)}"


def _share_keys(power: str) -> dict[str, str]:
    return {name: f"{power}2{letter.format(power)}" for name, letter in LOAD_MODELS.items()}


def _settings(
    records: Records, catalogue: System, load_model: str | None, findings: Findings, source: str
) -> list[Row]:
    """Keep the settings that describe the grid, and drop those for ANDES's solvers and outputs."""
    kept: dict[tuple[str, str], Any] = {}
    for row in records.get("_config", ()):
        section, key = str(row.get("section")), str(row.get("key"))
        defaults = catalogue.models[section].config.as_dict() if section in catalogue.models else {}
        value = row.get("value")
        if isinstance(defaults.get(key), str):
            if value not in catalogue.models:  # The only settings that are text name a model.
                raise InputError(source, f"the setting {section}.{key} must name a model, not '{value}'.")
            kept[section, key] = value
        elif key in (_SYSTEM_KEYS if section == "System" else defaults):
            kept[section, key] = _number(value, source, f"the setting {section}.{key}")
        else:
            findings.add("switched off", "The case's settings for ANDES's own routines", section)
    ratings = [row.get("fn") for name in catalogue.SynGen.models for row in records.get(name, ())]
    if (
        ratings
        and ratings[0] not in (None, catalogue.config.freq)
        and ratings.count(ratings[0]) == len(ratings)
    ):
        kept.setdefault(("System", "freq"), _number(ratings[0], source, "the machines' fn"))
    chosen = [name.strip().lower() for name in load_model.split(",")] if load_model is not None else []
    if len(chosen) > 2 or any(name not in LOAD_MODELS for name in chosen):
        raise SettingError(
            "load_model", f"'{load_model}' is not impedance, current or power, or two of those for P and Q."
        )
    for power, choice in zip("pq", (chosen[:1], chosen[-1:]), strict=True):
        keys = _share_keys(power)
        for name, key in keys.items():
            default = float(name == "impedance")
            kept["PQ", key] = float([name] == choice) if choice else kept.get(("PQ", key), default)
        if not math.isclose(sum(kept["PQ", key] for key in keys.values()), 1):
            raise InputError(source, f"the load settings {', '.join(keys.values())} must add up to 1.")
    return [{"section": section, "key": key, "value": value} for (section, key), value in kept.items()]


def _known_values(model: Any, row: Row, label: object, findings: Findings, source: str) -> Row:
    device = {}
    for column, value in row.items():
        key = column
        if column not in model.params:
            alike = [name for name in model.params if name.lower() == column.lower() and name not in row]
            key = alike[0] if len(alike) == 1 else column
        if key not in model.params:
            findings.add("dropped", f"{model.class_name} has no such parameters, so it ignores", key)
        elif key in model.num_params and model.num_params[key].iconvert is None:
            device[key] = _number(value, source, f"{model.class_name} {label}: {key}")
        else:
            device[key] = value
    return device


def _number(value: Any, source: str, what: str) -> float:
    try:
        number = value if isinstance(value, int | float) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(source, f"{what} must be a number, not '{value}'.")
    return number


def _mark_infinite_bus(model: Any, device: Row, label: object, findings: Findings) -> None:
    if model.group == "SynGen" and device.get("M") == 0:
        device["M"] = INFINITE_INERTIA
        findings.add("changed", "Machines with H = 0 are infinite buses", label)


def _replace_invalid_values(model: Any, device: Row, label: object, findings: Findings) -> None:
    """Replace the values that one of ANDES's models cannot take, and report each. ANDES would replace them silently."""
    name = model.class_name
    if name in ("HYGOV", "HYGOVDB") and device.get("Tf") == 0:
        device["Tf"] = _SHORTEST_FILTER
        findings.add("changed", f"{name} needs a filter, so Tf = 0 becomes {_SHORTEST_FILTER} s", label)
    if name == "IEEEST" and not device.get("A4") and any(device.get(key) for key in ("A3", "A5", "A6")):
        _rearrange_filter(device, label, findings)
    if name.startswith("REECA1") and device.get("QFLAG") == 0 and device.get("VMIN", 0) > 0:
        # ANDES applies them to a deviation, and so finds the idle loop off its rest.
        device |= {"VMIN": -_NO_LIMIT, "VMAX": _NO_LIMIT}
        findings.add(
            "changed", f"{name}'s VMIN and VMAX have no effect with QFLAG = 0, and are lifted", label
        )
    for key, value in device.items():
        parameter = model.num_params.get(key)
        if parameter is None or not isinstance(value, int | float):
            continue
        rule = "non_zero" if value == 0 else "non_negative" if value < 0 else "non_positive"
        if not parameter.get_property(rule) or value == parameter.default:
            continue
        device[key] = parameter.default
        unused = any(device.get(gain) == 0 for gain in _FEEDBACK_GAINS.get(key, ()))
        what = f"{name} cannot take {key} = {value:g}, which becomes {parameter.default:g}"
        unused |= model.group == "Calculation"
        if unused or key in _HARMLESS or (value == 0 and key == "Sn") or not device.get("u", 1):
            findings.add("changed", what, label)
        else:
            findings.add(
                "changed", what, label, "dropped-models", f"Give {key} a value that {name} can take."
            )


def _rearrange_filter(device: Row, label: object, findings: Findings) -> None:
    """ANDES skips IEEEST's second filter, numerator and all, if A4 = 0. The two denominators commute."""
    a1, a2, a3 = (device.get(key, 0) for key in ("A1", "A2", "A3"))
    what = "IEEEST's denominators are rearranged, so that A4 = 0 does not lose part of the filter"
    if a2:
        device |= {"A1": a3, "A2": 0, "A3": a1, "A4": a2}
    else:
        what += "" if a1 and a3 else f", and a pole that is missing is put at {_SHORTEST_FILTER} s"
        a1, a3 = a1 or _SHORTEST_FILTER, a3 or _SHORTEST_FILTER
        device |= {"A1": 0, "A2": 0, "A3": a1 + a3, "A4": a1 * a3}
    findings.add("changed", what, label)
