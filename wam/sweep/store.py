"""What a sweep has finished, kept in its folder: JSON and model files in SQLite, and the dataset's partitions."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wam.errors import WamError
from wam.files import whole_file
from wam.sweep.plan import Step
from wam.sweep.steps import Failure, release

JOURNAL = "finished.sqlite"
DATASET = "dataset"

_LIBRARIES = ("andes", "daqp", "numba", "numpy", "pyscipopt", "scipy")
_PARTITION = re.compile(r"record=(training|testing|modes)-[0-9a-f]{20}")
_PART = "part-0.parquet"


def record_name(step: Step) -> str:
    """What the dataset's column `record` holds for a partition."""
    purpose = json.loads(step.arguments)["section"].removeprefix("grid.")
    return step.key.replace("partition", purpose)


@contextmanager
def open_store(folder: Path) -> Iterator["Store"]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / JOURNAL, timeout=0, isolation_level=None)) as database:
            yield Store(folder, database)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise WamError(f"{folder}: another sweep is using it. Wait, or choose another folder.") from error
        raise WamError(
            f"{folder / JOURNAL}: {error}. If the disk has room, delete this file to start afresh."
        ) from error


class Store:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._dataset, self._database = folder / DATASET, database
        self._release = " ".join([release(), *map(version, _LIBRARIES)])
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA cache_size = -256;"
            "CREATE TABLE IF NOT EXISTS steps (key TEXT PRIMARY KEY, release TEXT, status TEXT, value BLOB);"
        )
        # A crash says nothing of the settings, so that step is tried again.
        database.execute("DELETE FROM steps WHERE release != ? OR status = 'crashed'", [self._release])

    def has(self, step: Step) -> bool:
        if step.kind != "partition":
            return bool(self._database.execute("SELECT 1 FROM steps WHERE key = ?", [step.key]).fetchone())
        size, part = self.get(step), self._part(step)
        return isinstance(size, Failure) or (part.is_file() and part.stat().st_size == size)

    def get(self, step: Step) -> Any:
        """The step's result, or None. That of a partition is its size."""
        row = self._database.execute("SELECT status, value FROM steps WHERE key = ?", [step.key]).fetchone()
        if row is None or isinstance(row[1], bytes):
            return row and row[1]
        return json.loads(row[1]) if row[0] == "ok" else Failure(row[0], *json.loads(row[1]))

    def put(self, step: Step, value: Any) -> None:
        status = "ok"
        if isinstance(value, Failure):
            status, value = value.status, [value.reason, value.section]
        elif step.kind == "partition":
            with whole_file(self._part(step)) as scratch:
                value = scratch.write_bytes(value)
        row = [step.key, self._release, status, value if isinstance(value, bytes) else json.dumps(value)]
        self._database.execute("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?)", row)

    def drop_stale_partitions(self, wanted: Iterable[Step]) -> None:
        """Remove all but the finished ones that are wanted. Files that no sweep wrote are left alone."""
        kept = {self._part(step) for step in wanted if step.kind == "partition" and self.has(step)}
        for folder in self._dataset.glob("record=*"):
            if _PARTITION.fullmatch(folder.name):
                for file in {folder / _PART, *folder.glob(".*.partial.parquet")} - kept:
                    file.unlink(missing_ok=True)
                with suppress(OSError):  # It is not empty.
                    folder.rmdir()

    def _part(self, step: Step) -> Path:
        return self._dataset / f"record={record_name(step)}" / _PART
