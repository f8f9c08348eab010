"""Reads a case's files into records: PSS/E raw and dyr, or ANDES JSON and Excel."""

import math
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from wam.core.errors import InputError, Place, Setting
from wam.grid.andes_adapter.system import empty_system, quiet_andes
from wam.grid.overrides import Overrides
from wam.grid.overrides.parts import dynamic_part
from wam.grid.overrides.tables import override_tables
from wam.grid.psse.dyr import add_dynamics
from wam.grid.psse.raw import read_raw
from wam.grid.records import Records, Row, check_size, read_records
from wam.grid.validation.findings import Finding
from wam.grid.wide_area.storage import TABLE, loop_rows, read_loop, rows_in_dyr


def read_case(
    path: Path,
    dyr: Path | None,
    net_user_models: bool = False,
    overrides: Overrides | None = None,
    units_out: Collection[str] = (),
) -> tuple[Records, list[Finding]]:
    """Read a case, with any overrides. The dyr file's records for the units in `units_out` are left out."""
    suffix = path.suffix.lower()
    if suffix == ".raw":
        records, findings = read_raw(path)
        if overrides:
            override_tables(records, overrides)
        if dyr:
            records, more = add_dynamics(records, dyr, net_user_models, overrides, units_out)
            findings += more
            records = _with_loops(records, rows_in_dyr(dyr), overrides)
        return records, findings
    if suffix == ".dyr":
        raise InputError(
            path, "this holds dynamic data alone. Name the raw file, and give this as ", Setting("dyr"), "."
        )
    if suffix not in (".json", ".xlsx"):
        raise InputError(path, "a case is a PSS/E .raw file, or an ANDES .xlsx or .json file.")
    if dyr:
        raise InputError(path, "a dyr file goes with a raw file. This case holds its own dynamic models.")
    records = read_records(path) if suffix == ".json" else _read_workbook(path)
    check_size(len(records["Bus"]), str(path))
    records = {model: [_filled(row) for row in rows] for model, rows in records.items()}
    if overrides:
        with quiet_andes():
            override_tables(records, overrides, empty_system(records))
    rows = (
        (row, Place(f"{path}, {TABLE}", n, word="row")) for n, row in enumerate(records.pop(TABLE, ()), 1)
    )
    return _with_loops(records, rows, overrides), []


def _with_loops(records: Records, rows: Iterable[tuple[Row, Place]], overrides: Overrides | None) -> Records:
    """Check the rows of the wide-area loops, override them, and add those that are in service to the records."""
    loops = []
    for given, place in rows:
        (row,) = loop_rows([read_loop(given, place)])
        numbers = {name: value for name, value in row.items() if isinstance(value, float)}
        part = dynamic_part("wide_area", "", numbers, row, row["unit"], ())
        with (overrides or Overrides()).checking(part):
            if row.pop("u", 1):
                loops.append(read_loop(row, place))
    return records | {TABLE: loop_rows(loops)} if loops else records


def _read_workbook(path: Path) -> Records:
    import openpyxl

    records: Records = {}
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book:
                sheet.reset_dimensions()
                rows = (row for row in sheet.values if any(cell is not None for cell in row))
                header = [str(name or "").strip() for name in next(rows, ())]
                records[sheet.title.strip()] = [
                    dict(zip(header, map(_whole, row), strict=False)) for row in rows
                ]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(path, f"not an Excel workbook that can be read ({error}).") from error
    if "Bus" not in records:
        raise InputError(path, "not a case in ANDES's Excel format, since it has no 'Bus' sheet.")
    return records


def _whole(cell: Any) -> Any:
    """Read a whole number stored as text as a number, since a spreadsheet shows 7 and "7" alike."""
    return int(cell) if isinstance(cell, str) and re.fullmatch(r"\s*(0|[1-9][0-9]{0,14})\s*", cell) else cell


def _filled(row: dict[str, Any]) -> dict[str, Any]:
    """Drop the empty cells of a row, and convert the others to JSON values."""
    cells = {key: _plain(value) for key, value in row.items() if key and key != "uid"}
    return {key: value for key, value in cells.items() if value is not None and value != ""}


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else math.copysign(1e8, value)  # ANDES's own infinity.
    return value if value is None or isinstance(value, int | float | list) else str(value).strip()
