"""A case's file with new settings for its controllers. Everything else in it stays as it was."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from wam.core.encoding import text_encoding
from wam.core.files import json_text
from wam.core.wide_area import WideAreaLoop
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.case import Case
from wam.grid.case_files import read_case
from wam.grid.inventory import Unit, label
from wam.grid.models import library
from wam.grid.psse.dyr import dyr_records
from wam.grid.psse.raw import unit_name
from wam.grid.psse.text import read_lines
from wam.grid.records import Records, Row
from wam.grid.stabilisers.settings import NEW_MODEL, Stabiliser
from wam.grid.wide_area.storage import TABLE, is_loop_line, loop_lines, loop_rows

Changes = Sequence[tuple[Stabiliser, Row]]
"""Stabilisers, each with its values that change."""


def tuned_suffix(case: Case) -> str:
    return ".dyr" if len(case.files) > 1 else ".json"


def tuned_file(case: Case, changes: Changes, loops: Sequence[WideAreaLoop] | None = None) -> bytes:
    """The dyr file of a PSS/E case, or else the whole case as ANDES JSON. `loops` replace those that it has."""
    units = {unit.name: unit for unit in case.units}
    if tuned_suffix(case) == ".dyr":
        return _dyr(case.files[1], units, changes, loops)
    records = read_case(case.files[0], None)[0]
    for stabiliser, values in changes:
        _set_values(records, units[stabiliser.unit], stabiliser, values)
    if loops is not None:
        records[TABLE] = loop_rows(loops)
    return (json_text(records) + "\n").encode()


def _dyr(
    path: Path, units: Mapping[str, Unit], changes: Changes, loops: Sequence[WideAreaLoop] | None
) -> bytes:
    encoding = text_encoding(path)
    whole = path.read_bytes().decode(encoding, "surrogateescape")
    text = whole.rstrip("\x1a")
    lines, ending = io.StringIO(text, newline="").readlines(), "\r\n" if "\r\n" in text else "\n"
    models = {stabiliser.model for stabiliser, _ in changes}
    present = {
        (unit_name(record.whole(0), record.text(2)), record.text(1).upper()): record
        for record in dyr_records(path)
        if record.text(1).upper() in models
    }
    read, added = list(read_lines(path)), []
    for stabiliser, values in changes:
        unit, names = units[stabiliser.unit], [n.lstrip("#@") for n in library()[stabiliser.model].typical()]
        if stabiliser.is_new:
            start = [label(unit.bus), NEW_MODEL, str(unit.static).partition("_")[2]]
            added.append(_record(start + [f"{(stabiliser.values | values)[name]:g}" for name in names]) + "/")
            continue
        record = present[str(unit.static), stabiliser.model]
        kept = zip(names, record.fields[3:], strict=True)
        fields = record.fields[:3] + [f"{values[name]:g}" if name in values else old for name, old in kept]
        last = next(line.line for line in read if line.line >= record.line and line.closed)
        comment = lines[last - 1].partition("/")[2]
        for line in read:
            if record.line <= line.line <= last:
                lines[line.line - 1] = ""
        lines[record.line - 1] = f"{_record(fields)}/{comment}"
    if loops is not None:
        lines = [line for line in lines if not is_loop_line(line)]
        added += loop_lines(loops)
    kept_text = "".join(lines)
    if added and not kept_text.endswith(("\n", "\r")):
        kept_text += ending
    new = kept_text + "".join(line + ending for line in added) + whole[len(text) :]
    return new.encode(encoding, "surrogateescape")


def _record(fields: Sequence[str]) -> str:
    bus, model, identifier, *values = fields
    identifier = identifier if identifier.isdigit() else f"'{identifier}'"
    return f"  {bus} '{model}' {identifier}  {'  '.join(values)}  "


def _set_values(records: Records, unit: Unit, stabiliser: Stabiliser, values: Row) -> None:
    if not stabiliser.is_new:
        for row in records[stabiliser.table]:
            if label(row.get("avr")) == label(unit.exciter) and row.get("u", 1):
                spelt = {name.lower(): name for name in row}
                row |= {spelt.get(name.lower(), name): value for name, value in values.items()}
        return
    new = {"idx": f"{NEW_MODEL}_{unit.name}", "avr": unit.exciter} | stabiliser.values | values
    of_library = (row for table, rows in records.items() if table.startswith(PREFIX) for row in rows)
    if exciter := next((row for row in of_library if row.get("idx") == unit.exciter), None):
        links = {name: exciter[name] for name in ("bus", "syn", "Sn")} | {"IB": exciter["bus"]}
        records.setdefault(PREFIX + NEW_MODEL, []).append(new | links)
    else:
        del new["IB"]
        new["MODE"] = new.pop("ICS")
        records.setdefault(NEW_MODEL, []).append(new)
