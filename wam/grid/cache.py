"""The disk cache of validated cases and compiled equations, which spares a repeated run from importing ANDES."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wam.core.errors import WamError
from wam.core.files import whole_file
from wam.core.resources import cache_folder, source_digest
from wam.grid.models import own_models

_MOST_ENTRIES = 500


def cache_entry(kind: str, suffix: str, *key: Any) -> Path:
    """The cache file for a key under this version of the code. The file may be absent or damaged."""
    digest = hashlib.sha256(
        json.dumps([_code_digest(), _own_equations(), key], sort_keys=True).encode()
    ).hexdigest()
    entry = cache_folder() / kind / f"{digest[:32]}{suffix}"
    if not entry.exists():
        with suppress(OSError):  # Another process may be tidying too.
            newest_first = sorted(entry.parent.glob("[!.]*"), key=lambda file: -file.stat().st_mtime)
            for old in newest_first[_MOST_ENTRIES:]:
                old.unlink()
    return entry


def read_entry(entry: Path) -> bytes | None:
    """The content that `write_entry` stored, or None if it is absent or damaged."""
    with suppress(OSError):
        checksum, _, content = entry.read_bytes().partition(b"\n")
        if checksum == hashlib.sha256(content).hexdigest().encode():
            return content
    return None


def write_entry(entry: Path, content: bytes) -> None:
    # A full disk costs only the time to make it again.
    with suppress(WamError), whole_file(entry) as scratch:
        scratch.write_bytes(hashlib.sha256(content).hexdigest().encode() + b"\n" + content)


def _own_equations() -> dict[str, str]:
    """A digest of each model that the user has defined, since wam's source does not cover those."""
    if not (models := own_models()):
        return {}
    from wam.grid.andes_adapter.system import equation_digests

    return equation_digests(models)


@cache
def _code_digest() -> str:
    return f"{source_digest('grid', 'core/mode', 'core/wide_area', 'core/arrays')} {version('andes')}"
