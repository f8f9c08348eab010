"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

from wam.errors import WamError, listing, suggestion
from wam.tables.layout import HEAD_ROWS, HeaderTest, Row, filled, find_header, head_of, is_comment, transposed
from wam.tables.table import Table, cell_text

MOST_UNPACKED_BYTES = 2**30
_GLANCE_ROWS = 12


def read_workbook(path: Path, sheet: str | None, stacked: bool, is_header: HeaderTest | None = None) -> Table:
    """Read the named sheet, or else the first visible one with a table. Formulas give their saved values."""
    with _opened(path) as book:
        title, rows = _chosen_sheet(book, sheet, path)
        source = f"{path}, sheet '{title}'" if len(book.worksheets) > 1 else str(path)
        head = head_of(rows)
        header = find_header(head, source, "row", stacked, is_header)
        table = header.table(*transposed(header.body(chain(head, rows))))
    with _opened(path, values=False) as book:
        _refuse_unsaved_formulas(book[title], table, head, header.last_line)
    return table


def sheet_heads(path: Path) -> dict[str, list[list[str]]]:
    """The texts of every sheet's first rows, without comments and empty rows."""
    with _opened(path) as book:
        return {
            sheet.title: [
                [cell_text(cell) for cell in row.cells]
                for row in islice(
                    (row for row in _sheet_rows(sheet) if not is_comment(row.cells)), _GLANCE_ROWS
                )
            ]
            for sheet in book.worksheets
        }


@contextmanager
def _opened(path: Path, values: bool = True) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise WamError(f"{path}: it unpacks to over 1 GiB, the limit for a workbook. Save it as CSV.")
        # openpyxl warns of styles and extensions that it drops, and none of them holds a value.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            yield openpyxl.load_workbook(file, read_only=True, data_only=values)
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise WamError(
            f"{path}: this is not a whole Excel workbook. Save it again as .xlsx or CSV."
        ) from error


def _sheet_rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some programs state a smaller range than they fill
    return filled(Row(line, cells) for line, cells in enumerate(sheet.iter_rows(values_only=True), 1))


def _chosen_sheet(book: Any, name: str | None, path: Path) -> tuple[str, Any]:
    if name is not None:
        for sheet in book.worksheets:
            if sheet.title.casefold() == name.casefold():
                return sheet.title, _sheet_rows(sheet)
        raise WamError(f"{path}: no sheet named '{name}'. {suggestion(name, book.sheetnames)}")
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in visible:
        head = islice(_sheet_rows(sheet), HEAD_ROWS)
        # A cover sheet of notes has no figures.
        if len(visible) == 1 or sum(any(isinstance(c, int | float) for c in row.cells) for row in head) > 1:
            return sheet.title, _sheet_rows(sheet)
    raise WamError(f"{path}: no table of numbers on any of its sheets ({listing(book.sheetnames)}).")


def _refuse_unsaved_formulas(formulas: Any, table: Table, head: list[Row], header_line: int) -> None:
    """A formula that no spreadsheet program has worked out has no value, and would pass for a blank.

    Such a workbook was written by a script, so its first rows show the fault.
    """
    last = head[-1].line + (HEAD_ROWS if table.lines[-1] <= head[-1].line else 0)
    values = {row.line: row.cells for row in head}
    for line, cells in takewhile(lambda row: row.line <= last, _sheet_rows(formulas)):
        saved = values.get(line, ())
        for i, cell in enumerate(cells):
            if line > header_line and str(cell).startswith("=") and (i >= len(saved) or saved[i] is None):
                raise WamError(
                    f"{table.source}, row {line}: the formula {cell} has no saved value. "
                    "Open the workbook in a spreadsheet program and save it, or type the value in."
                )
