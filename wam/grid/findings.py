"""What loading did to a case, and which of those things make it untrustworthy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from wam.errors import WamError, suggestion

ALLOWANCES = ("unstable", "dropped-models", "failed-initialisation", "loss-of-synchronism")
"""The problems that stop a simulation unless they are allowed by name."""

Kind = Literal[
    "dropped", "substituted", "changed", "switched off", "power flow", "initialisation", "stability"
]


@dataclass(frozen=True)
class Finding:
    """One way in which the loaded case differs from its files, or cannot be relied on."""

    kind: Kind
    text: str
    """A sentence that names the devices and the cause."""
    problem: str | None = None
    """One of `ALLOWANCES`, if this stops a simulation."""
    cure: str = ""
    devices: tuple[str, ...] = ()
    """Every device concerned, where the sentence names only the first few."""


def check_allowances(allow: Iterable[str] | str) -> tuple[str, ...]:
    names = (allow,) if isinstance(allow, str) else tuple(allow)
    for name in names:
        if name not in ALLOWANCES:
            raise WamError(f"allow: there is no '{name}'. {suggestion(name, ALLOWANCES)}")
    return names
