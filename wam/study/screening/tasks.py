"""The tasks that a worker does for a screening. It compiles a case once, and keeps it for the next task."""

import pickle
import threading
import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from wam.grid import Case
from wam.grid.screening import Contingency, Screener, ScreenSettings
from wam.grid.screening.traces import trace

_DIGITS = 6
"""Significant digits in a result. Processors differ in the last ones."""
_latest = threading.local()


@dataclass(frozen=True)
class PackedCase:
    """A case as bytes, which cost little to send with every task. It is made by wam, and never read from a file."""

    hash: str
    content: bytes = field(repr=False, compare=False)

    @classmethod
    def of(cls, case: Case) -> Self:
        portable = replace(case, name=Path(case.name).name, files=(), findings=(), spectrum=None)
        return cls(case.hash, zlib.compress(pickle.dumps(portable), 1))


def screener_of(case: PackedCase, settings: ScreenSettings) -> Screener:
    """This thread's screener, which is made again only for another case or other settings."""
    if getattr(_latest, "key", None) != (case, settings):
        _latest.screener = Screener(pickle.loads(zlib.decompress(case.content)), settings)
        _latest.key = case, settings
    screener: Screener = _latest.screener
    return screener


def forget_screener() -> None:
    vars(_latest).clear()


def _outcome(
    _: object, case: PackedCase, contingency: dict[str, Any], critical_clearing: bool, **settings: Any
) -> dict[str, Any]:
    outcome = screener_of(case, ScreenSettings(**settings)).run(Contingency(**contingency), critical_clearing)
    return {
        key: float(f"{v:.{_DIGITS}g}") if isinstance(v, float) else v for key, v in asdict(outcome).items()
    }


def _traces(_: object, case: PackedCase, contingency: dict[str, Any], **settings: Any) -> list[Any]:
    return list(trace(screener_of(case, ScreenSettings(**settings)), Contingency(**contingency)))


TASKS: Mapping[str, Callable[..., Any]] = {"contingency": _outcome, "traces": _traces}
"""They are called as a study's stages are."""
