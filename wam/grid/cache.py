"""Where checked cases and compiled equations are kept, so that a repeated run need not import ANDES."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wam.resources import cache_folder, source_digest

_MOST_ENTRIES = 500


def cache_entry(kind: str, suffix: str, *key: Any) -> Path:
    """The file for what `key` leads to under this very code. It may be absent or damaged."""
    digest = hashlib.sha256(json.dumps([_code_digest(), key], sort_keys=True).encode()).hexdigest()
    entry = cache_folder() / kind / f"{digest[:32]}{suffix}"
    if not entry.exists():
        with suppress(OSError):  # Another process may be tidying too.
            newest_first = sorted(entry.parent.glob("[!.]*"), key=lambda file: -file.stat().st_mtime)
            for old in newest_first[_MOST_ENTRIES:]:
                old.unlink()
    return entry


@cache
def _code_digest() -> str:
    return f"{source_digest('grid', 'swing', 'arrays')} {version('andes')}"
