"""MATLAB files: matrices with or without cells of headers, separate vectors, and structs of either."""

import math
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wam.errors import WamError
from wam.pmu.clock import find_clock
from wam.pmu.frames import Frames, Hints, refuse_oversize
from wam.pmu.tabular import table_frames
from wam.tables import Table
from wam.tables.layout import Header, Row, filled, find_header, head_of, transposed

_RATE = re.compile(r"fs|(sampl(e|ing)_?|frame_?)?rate(_?hz)?", re.I)
_MOST_HEADER_ROWS = 12


def read_matlab(path: Path, hints: Hints) -> Frames:
    """The longest arrays of numbers are the channels. A scalar `fs` or `rate` may stand in for the time."""
    arrays = dict(_arrays(_variables(path), ()))
    numbers = {key: array for key, array in arrays.items() if array.dtype.kind in "biufc" and array.ndim <= 2}
    cells = [array for array in arrays.values() if array.dtype.kind in "OU" and 1 <= array.ndim <= 2]
    rates = [float(a.item().real) for key, a in numbers.items() if a.size == 1 and _RATE.fullmatch(key[-1])]
    if hints.rate is None and len(rates) == 1 and 0 < rates[0] < math.inf:
        hints = replace(hints, rate=rates[0])
    length = max((max(array.shape, default=1) for array in numbers.values()), default=0)
    if length < 2:
        return table_frames(_cell_table(cells, path), hints)
    series = {
        key: (array if len(array) == length else array.T).reshape(length, -1)
        for key, array in numbers.items()
        if length in array.shape
    }
    short = len({key[-1] for key in series}) == len(series)
    tables = [_table(key[-1] if short else ":".join(key), m, cells, path) for key, m in series.items()]
    names = tuple(name for table in tables for name in table.columns)
    table = replace(
        tables[0],
        columns=names,
        cells=[column for table in tables for column in table.cells],
        units=tuple(unit for table in tables for unit in table.units or [""] * len(table.columns)),
        labels=tables[0].labels if len(tables) == 1 else _first_labels(tables),
    )
    if names[0].endswith("_1") and find_clock(table) is None and _is_time(table, hints.rate):
        table = replace(table, columns=("time", *names[1:]))
    return table_frames(table, hints)


def _first_labels(tables: list[Table]) -> tuple[tuple[str, ...], ...]:
    return (tuple(text for t in tables for text in (t.labels[0] if t.labels else [""] * len(t.columns))),)


def _is_time(table: Table, rate: float | None) -> bool:
    """Whether an unnamed first column rises evenly. One that counts in ones may only number the rows."""
    steps = np.diff(table.numbers(0))
    step = np.median(steps)
    even = step > 0 and np.mean(np.abs(steps - step) < 0.4 * step) > 0.9
    return bool(even and (step != 1 if rate is None else abs(step * rate - 1) < 0.1))


def _table(name: str, matrix: Any, cells: list[Any], path: Path) -> Table:
    width, lines = matrix.shape[1], np.arange(1, len(matrix) + 1)
    names = [name] if width == 1 else [f"{name}_{i + 1}" for i in range(width)]
    header = Header(str(path), "row", tuple(names), (), 0)
    for block in cells if width > 1 else ():
        block = np.atleast_2d(block)
        rows = (block if block.shape[1] == width else block.T)[:_MOST_HEADER_ROWS]
        texts = [[cell.strip() if isinstance(cell, str) else "" for cell in row] for row in rows]
        if rows.shape[1] == width and any(texts[0]):
            figures = [["0.5"] * width] * (len(texts) + 2)
            head = list(filled(Row(i, row) for i, row in enumerate([*texts, *figures], 1)))
            header = find_header(head, str(path), "row", stacked=True)
            break
    table = header.table(list(matrix.T), lines)
    if matrix.dtype.kind != "c":
        return table
    return Table(
        str(path),
        tuple(f"{name}_{part}" for name in table.columns for part in ("mag", "ang")),
        [part for column in matrix.T for part in (np.abs(column), np.angle(column, deg=True))],
        lines,
        "row",
        units=("", "deg") * width,
    )


def _cell_table(cells: list[Any], path: Path) -> Table:
    """One cell array with the header and the figures, as `readcell` gives."""
    sheets = [block for block in cells if block.ndim == 2 and block.dtype.kind == "O"]
    if not sheets:
        raise WamError(
            f"{path}: it holds no array of samples. Tables, timetables and other objects can be read only by "
            "MATLAB: save them with writetable, or as plain arrays."
        )
    sheet = [[c if np.isscalar(c) else "" for c in row] for row in max(sheets, key=np.size)]
    rows = list(filled(Row(line, row) for line, row in enumerate(sheet, 1)))
    header = find_header(head_of(rows), str(path), "row", stacked=True)
    return header.table(*transposed(header.body(rows)))


def _arrays(value: Any, key: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        for name, field in value.items():
            if not name.startswith(("__", "#")):
                yield from _arrays(field, (*key, name))
    elif isinstance(value, list):  # an array of structs
        for i, item in enumerate(value, 1):
            yield from _arrays(item, (*key[:-1], f"{key[-1]}{i}"))
    else:
        yield key, np.asarray(value)


def _variables(path: Path) -> Any:
    from scipy.io import matlab

    try:
        if matlab.matfile_version(str(path))[0] < 2:
            refuse_oversize(sum(math.prod(shape) for _, shape, _ in matlab.whosmat(str(path))), path)
            return matlab.loadmat(str(path), simplify_cells=True)
        import h5py

        with h5py.File(path) as file:
            return _from_hdf5(file, path)
    except (matlab.MatReadError, OSError, ValueError, TypeError, LookupError, zlib.error) as error:
        raise WamError(f"{path}: this is not a whole MATLAB file. Copy or save it again.") from error


def _from_hdf5(node: Any, path: Path) -> Any:
    """Version 7.3 is HDF5, with every array transposed."""
    if isinstance(node, Mapping):
        return {name: _from_hdf5(node[name], path) for name in node if not name.startswith("#")}
    if node.attrs.get("MATLAB_empty") or node.attrs.get("MATLAB_object_decode"):
        return ""
    refuse_oversize(node.size, path)
    array, kind = node[()].T, node.attrs.get("MATLAB_class")
    if kind == b"char":
        lines = ["".join(map(chr, row)) for row in array]
        return lines[0] if len(lines) == 1 else np.array(lines)
    if array.dtype.kind == "O":
        array = np.frompyfunc(lambda reference: _from_hdf5(node.file[reference], path), 1, 1)(array)
    elif array.dtype.names:
        array = array["real"] + 1j * array["imag"]
    return array.item() if array.size == 1 else array.squeeze()
