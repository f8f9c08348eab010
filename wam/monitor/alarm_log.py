"""The alarm log: a line of JSON for each alarm, written as soon as it is raised, updated or cleared."""

import json
import math
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from io import FileIO
from pathlib import Path

from wam.core.errors import OutputError, shortage
from wam.core.files import PathLike, check_output, write_error
from wam.monitor.alarms import Alarm

_MOST_UNWRITTEN = 10_000
"""Days of alarms, in a few megabytes."""
_RETRY_SECONDS = 2.0
_ID = re.compile(rb', "id": (\d{1,15})[,}]')


class AlarmLog:
    """Appends alarms to a file. Lines that the disk refuses are kept, and written when it takes them again."""

    def __init__(self, path: Path, last_id: int, is_cut: bool) -> None:
        self._path, self._last_id = path, last_id
        self._file: FileIO | None = None
        self._lines: deque[bytes] = deque(maxlen=_MOST_UNWRITTEN)
        self._rest = b"\n" * is_cut
        """What remains of the line that is being written."""
        self._tried, self._dropped = -math.inf, 0
        self.problem = ""
        """Why the log cannot be written, or nothing."""

    @property
    def lost(self) -> int:
        """The number of lines that are not in the file."""
        return self._dropped + len(self._lines) + bool(self._rest.strip())

    def add(self, alarm: Alarm) -> None:
        """Log an alarm. Its id follows on from those of earlier runs, and `number` is then its id in this run."""
        line = alarm.to_dict()
        line = {
            key: value for key, value in line.items() if not isinstance(value, float) or math.isfinite(value)
        }
        if self._last_id:
            line |= {"id": self._last_id + alarm.id, "number": alarm.id}
        if alarm.state != "raised":  # A reader that counts the lines of a kind then counts each alarm once.
            raised = line["time"]
            line |= {
                "time": line.pop("changed", raised),
                "kind": "status",
                "of": alarm.kind,
                "raised": raised,
            }
            with suppress(
                KeyError, OverflowError
            ):  # The source has no dates, or a clock beyond any calendar.
                then = datetime.fromisoformat(line["timestamp"]) + timedelta(
                    seconds=round(line["time"] - raised, 3)
                )
                line["timestamp"] = then.isoformat(timespec="milliseconds")
        self._dropped += len(self._lines) == self._lines.maxlen
        self._lines.append(json.dumps(line, allow_nan=False).encode() + b"\n")
        self.flush()

    def poll(self) -> None:
        """Try a failed disk again, now and then."""
        if self.problem and time.monotonic() - self._tried >= _RETRY_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Write what is waiting, or else set `problem`."""
        self._tried = time.monotonic()
        try:
            file = self.open()
            while self._rest or self._lines:
                self._rest = self._rest or self._lines.popleft()
                self._rest = self._rest[file.write(self._rest) :]
        except OSError as error:
            self.close()
            self.problem = f"The log {write_error(self._path, error)} Its lines are kept to be written later."
        else:
            self.problem = ""

    def open(self) -> FileIO:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(self._path, "a")
        return self._file

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.close()


@contextmanager
def open_log(path: PathLike, inputs: Iterable[PathLike | None]) -> Iterator[AlarmLog]:
    """Yield the log. An earlier log is appended to, and any other file is refused."""
    target, last_id, line = check_output(path, (), inputs), 0, b"\n"
    if target.is_file() and target.stat().st_size:
        with target.open("rb") as earlier:
            if earlier.read(7) != b'{"time"':
                raise OutputError(target, "this file exists and is not a log of alarms. Choose another name.")
            for line in earlier:
                last_id = max(last_id, int(found[1]) if (found := _ID.search(line)) else 0)
    log = AlarmLog(target, last_id, is_cut=not line.endswith(b"\n"))  # A crash may have cut the last line.
    try:
        log.open()
    except OSError as error:
        if not shortage(error):  # A full disk may be cleared while the monitor runs.
            raise write_error(target, error) from error
    try:
        log.flush()
        yield log
    finally:
        log.flush()
        log.close()
