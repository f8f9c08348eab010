"""The one reader of CSV and Excel tables, as people save them."""

from wam.tables.reading import read_table
from wam.tables.table import Table

__all__ = ["Table", "read_table"]
