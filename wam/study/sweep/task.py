"""A piece of work whose key is a digest of all that it depends on."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """A stage as a worker gets it. A task of the kind `given` holds an input, such as a file or a probe."""

    key: str
    kind: str
    arguments: Any
    """The stage's settings as JSON, or the value of a `given` task."""
    needs: tuple[Task, ...] = ()

    @classmethod
    def of(cls, kind: str, settings: dict[str, Any], *needs: Task) -> Task:
        arguments = json.dumps(settings, sort_keys=True, separators=(",", ":"))
        return cls.keyed(
            kind, " ".join([arguments, *(need.key for need in needs)]).encode(), arguments, needs
        )

    @classmethod
    def keyed(cls, kind: str, identity: bytes, arguments: Any, needs: tuple[Task, ...] = ()) -> Task:
        return cls(f"{kind}-{hashlib.sha256(identity).hexdigest()[:20]}", kind, arguments, needs)
