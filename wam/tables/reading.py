"""From a path or a DataFrame to a `Table`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from wam.errors import WamError
from wam.files import PathLike, existing_file
from wam.tables.frames import frame_table
from wam.tables.layout import HeaderTest
from wam.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MOST_BYTES = 8 * 2**30
"""Ten hours of 200 channels at 30 Hz, written to 17 digits, take about half of this."""


def read_table(
    source: PathLike | pd.DataFrame,
    *,
    sheet: str | None = None,
    stacked: bool = False,
    is_header: HeaderTest | None = None,
) -> Table:
    """Read a CSV file, an Excel workbook or a DataFrame. `stacked` allows a header of several rows."""
    if not isinstance(source, str | os.PathLike):
        return frame_table(source)
    path = existing_file(source)
    try:
        return _read_file(path, sheet, stacked, is_header)
    except OSError as error:
        raise WamError(f"{path}: cannot be read ({error.strerror or error}).") from error
    except UnicodeError as error:
        raise WamError(f"{path}: it holds bytes that are not text. Save it again as CSV in UTF-8.") from error


def _read_file(path: Path, sheet: str | None, stacked: bool, is_header: HeaderTest | None) -> Table:
    if path.stat().st_size > MOST_BYTES:
        raise WamError(
            f"{path}: it is over the limit of {MOST_BYTES // 2**30} GiB. Split it into smaller files."
        )
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods"):
        raise WamError(f"{path}: {suffix} workbooks are not read. Save it as .xlsx or CSV.")
    if suffix in WORKBOOK_SUFFIXES:
        from wam.tables.workbook import read_workbook

        return read_workbook(path, sheet, stacked, is_header)
    from wam.tables.delimited import read_delimited

    return read_delimited(path, stacked, is_header)
