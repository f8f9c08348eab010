"""The folder of saved events, in which no file is replaced and only wam's own are ever removed."""

import json
import os
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from wam.core.errors import SettingError
from wam.core.files import PathLike, check_folder, is_input
from wam.core.late_imports import pa
from wam.recording import CHECKSUM_KEY, PARQUET_KEY, Recording

QUOTA_GB = 5.0
"""Some fifty events of 100 PMUs at 60 frames a second, or thousands of a few PMUs."""
_NAME = re.compile(r".+_(disturbance|oscillation)_\d+(-\d+)?\.parquet")


class EventFolder:
    def __init__(self, path: PathLike, quota_gb: float, inputs: Iterable[PathLike] = ()) -> None:
        if not quota_gb > 0:
            raise SettingError("record_quota", f"must be above 0 GB, not {quota_gb:g}.")
        if path == "":
            raise SettingError("record", "is empty. Name a folder for the events.")
        check_folder(path)
        self.path, self._quota_gb, self._inputs = Path(path), quota_gb, tuple(inputs)
        self._verdicts: dict[tuple[str, int, int], bool] = {}
        """Whether each file is wam's, by its name, size and time, so that it is read only once."""

    def save(self, recording: Recording, stem: str) -> Path:
        """Write a recording whole, under a name that is free."""
        names = (self.path / f"{stem}{f'-{n}' * (n > 1)}.parquet" for n in count(1))
        target = next(name for name in names if not os.path.lexists(name))
        scratch = self.path / f".{secrets.token_hex(6)}.partial.parquet"
        try:
            replace(recording, origin={**recording.origin, "event_file": target.name}).save(scratch)
            try:
                os.link(scratch, target)  # Unlike a rename, this fails if the name has since been taken.
            except OSError:
                if os.path.lexists(target):
                    raise
                scratch.rename(target)  # Some file systems have no links.
        finally:
            with suppress(OSError):
                scratch.unlink()
        return target

    def keep_quota(self, newest: Path) -> tuple[list[Path], str]:
        """Remove the oldest events beyond the quota, but never the newest. Return them, and a note if any."""
        own = self._own_files()
        excess, removed = sum(size for _, size, _ in own) - self._quota_gb * 1e9, []
        for _, size, path in sorted(own):
            if excess > 0 and path != newest:
                with suppress(OSError):
                    path.unlink()
                    excess -= size
                    removed.append(path)
        quota, notes = f"the quota of {self._quota_gb:g} GB", []
        if removed:
            more = f" and {len(removed) - 1:,} more" * (len(removed) > 1)
            notes.append(f"Removed the oldest saved event, {removed[0].name}{more}, to keep to {quota}.")
        if excess > 0:
            notes.append(f"The events in {self.path} exceed {quota}, since the newest is always kept.")
        return removed, " ".join(notes)

    def _own_files(self) -> list[tuple[int, int, Path]]:
        own, known, self._verdicts = [], self._verdicts, {}
        for path in self.path.glob("*.parquet"):
            with suppress(OSError):
                if _NAME.fullmatch(path.name) and path.is_file() and not path.is_symlink():
                    status = path.stat()
                    key = path.name, status.st_size, status.st_mtime_ns
                    self._verdicts[key] = known[key] if key in known else _is_as_saved(path)
                    if self._verdicts[key] and not is_input(path, self._inputs):
                        own.append((status.st_mtime_ns, status.st_size, path))
        return own


def _is_as_saved(path: Path) -> bool:
    """Whether the recorder wrote this file under this name. One that was renamed or edited is the user's."""
    import pyarrow.parquet

    with suppress(pa.ArrowException, OSError, ValueError, LookupError, TypeError):
        footer = pyarrow.parquet.read_metadata(path).metadata
        return CHECKSUM_KEY in footer and json.loads(footer[PARQUET_KEY])["origin"]["event_file"] == path.name
    return False
