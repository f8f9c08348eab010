"""Stores a sweep's finished tasks, so that it can resume: cells and models in SQLite, and records in Parquet."""

import hashlib
import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wam.core.errors import OutputError, ShortageError
from wam.core.files import whole_file
from wam.core.result_folders import ResultFolder, file_digest
from wam.study.sweep.output_folder import partition_name
from wam.study.sweep.task import Task
from wam.study.sweep.worker import Failure, release

JOURNAL = "finished.sqlite"
PENDING = ".wam-pending"
"""New partitions wait here until the sweep ends, so that the dataset always goes with its table."""

_LIBRARIES = ("andes", "daqp", "numba", "numpy", "pyscipopt", "scipy")
_SCHEMA = "CREATE TABLE steps (key TEXT PRIMARY KEY, release TEXT, status TEXT, value BLOB)"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_READONLY)


def record_name(task: Task) -> str:
    """Name a partition as the dataset's column `record` does."""
    purpose = json.loads(task.arguments)["section"].removeprefix("grid.")
    return task.key.replace("partition", purpose)


@contextmanager
def open_store(folder: ResultFolder, folder_kind: str = "sweep") -> Iterator["Store"]:
    """Open the folder's journal for this process alone. A damaged one is started afresh."""
    folder.path.mkdir(parents=True, exist_ok=True)
    journal = folder.path / JOURNAL
    try:
        database = _open_journal(journal)
        if database is None and folder.exists:
            for ending in ("", "-wal", "-shm"):
                journal.with_name(JOURNAL + ending).unlink(missing_ok=True)
            database = _open_journal(journal)
        if database is None:
            raise OutputError(
                journal,
                f"this is not a {folder_kind}'s journal, and would be lost. Move it, or choose another folder.",
            )
        with closing(database):
            folder.mark()
            yield Store(folder, database)
    except sqlite3.Error as error:
        if _code(error) == sqlite3.SQLITE_BUSY:
            raise OutputError(
                folder.path, f"another {folder_kind} is using it. Wait, or choose another folder."
            ) from error
        if _code(error) == sqlite3.SQLITE_FULL:
            raise ShortageError(
                f"{journal}: the disk is full. Free some space and run the {folder_kind} again, and it will resume."
            ) from error
        raise OutputError(journal, f"{error}. Check that the disk has room, and run it again.") from error


def _code(error: Exception) -> int:
    """Return SQLite's primary result code. Text that cannot be decoded has no code, and counts as damage."""
    return int(getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)) & 0xFF


def _open_journal(path: Path) -> sqlite3.Connection | None:
    """Open and lock the journal. If it is damaged or is another database, leave it as it is and return None."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(sqlite3.connect(path, timeout=0, isolation_level=None)))
        try:
            database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -256;")
            tables = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'").fetchall()
            if tables and (_SCHEMA,) not in tables:
                return None
            if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                return None
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            database.executescript(f"BEGIN EXCLUSIVE; {'' if tables else _SCHEMA}; COMMIT;")
        except (sqlite3.Error, UnicodeError) as error:
            if _code(error) in _DAMAGE:
                return None
            raise
        stack.pop_all()
    return database


class Store:
    """The finished tasks of one folder. Results from other code, and damaged rows, are dropped on opening."""

    def __init__(self, folder: ResultFolder, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database
        self._release = " ".join([release(), *map(version, _LIBRARIES)]).encode()
        database.create_function("seal", 3, self._seal)
        # A crash says nothing of the settings, so that task is tried again.
        database.execute(
            "DELETE FROM steps WHERE status = 'crashed' "
            "OR release IS NOT seal(CAST(key AS BLOB), CAST(status AS BLOB), CAST(value AS BLOB))"
        )

    def has(self, task: Task) -> bool:
        if task.kind != "partition":
            return bool(self._database.execute("SELECT 1 FROM steps WHERE key = ?", [task.key]).fetchone())
        digest, pending = self.get(task), self._pending(task)
        if digest is None or isinstance(digest, Failure):
            return digest is not None
        return bool(digest == (file_digest(pending) if pending.is_file() else self._published(task)))

    def get(self, task: Task) -> Any:
        """Return the task's result, or None. For a partition, the result is its file's digest."""
        row = self._database.execute("SELECT status, value FROM steps WHERE key = ?", [task.key]).fetchone()
        if row is None or isinstance(row[1], bytes):
            return row and row[1]
        return json.loads(row[1]) if row[0] == "ok" else Failure(row[0], *json.loads(row[1]))

    def put(self, task: Task, value: Any) -> None:
        status = "ok"
        if isinstance(value, Failure):
            status, value = value.status, [value.reason, value.section]
        elif task.kind == "partition":
            with whole_file(self._pending(task)) as scratch:
                scratch.write_bytes(value)
            value = hashlib.sha256(value).hexdigest()
        stored = value if isinstance(value, bytes) else json.dumps(value)
        content = stored if isinstance(stored, bytes) else stored.encode()
        row = [task.key, self._seal(task.key.encode(), status.encode(), content), status, stored]
        self._database.execute("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?)", row)

    @contextmanager
    def publishing(self, tasks: Iterable[Task], source: str) -> Iterator[Path]:
        """Give a scratch folder for the table and report. They and these tasks' dataset replace the old ones."""
        parts = [s for s in tasks if s.kind == "partition" and not isinstance(self.get(s), Failure)]
        with self._folder.replacing({partition_name(record_name(task)) for task in parts}, source) as new:
            yield new
            for task in parts:
                if (pending := self._pending(task)).is_file():
                    (target := new / partition_name(record_name(task))).parent.mkdir(parents=True)
                    # The pending file stays until the end, so that a failure here costs no work.
                    with suppress(OSError):
                        target.hardlink_to(pending)
                    if not target.exists():
                        shutil.copyfile(pending, target)
        shutil.rmtree(self._folder.path / PENDING, ignore_errors=True)

    def _seal(self, *cells: bytes | None) -> str:
        """Make a checksum of the release and a row, which no longer matches if either changes."""
        return hashlib.sha256(b"\0".join([self._release, *(cell or b"" for cell in cells)])).hexdigest()

    def _pending(self, task: Task) -> Path:
        return self._folder.path / PENDING / f"{record_name(task)}.parquet"

    def _published(self, task: Task) -> str | None:
        return self._folder.files.get(partition_name(record_name(task)))
