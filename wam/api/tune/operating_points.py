"""The operating points that a design is for: each transfer, with no outage and with each outage."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from wam.core.errors import CaseError, SettingError
from wam.core.files import PathLike
from wam.core.progress import Progress
from wam.grid import Case, load_case
from wam.grid.overrides import override_texts
from wam.grid.overrides.parts import spelling
from wam.grid.stabilisers.writing import tuned_suffix

MOST_OPERATING_POINTS = 100


@dataclass(frozen=True)
class OperatingPoint:
    name: str
    case: Case
    options: dict[str, Any]
    """The arguments of `load_case` that gave it."""
    removing: tuple[str, ...]
    """The override that took out the file's wide-area loops, if it has any. They suit only its present settings."""

    def tuned(self, content: bytes, **options: Any) -> Case:
        """The same operating point, loaded from the file that tuning would write."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"tuned{tuned_suffix(self.case)}")
            path.write_bytes(content)
            files: dict[str, Any]
            files = {"case": self.case.files[0], "dyr": path} if self.options["dyr"] else {"case": path}
            return load_case(**self.options | files | options)

    def with_outage(self, outage: str) -> "OperatingPoint":
        """The same transfer with this line or unit out. Raises `CaseError` if there is no such steady state."""
        return _load(self.options | {"outages": [outage]}, self.removing)


def _name(options: dict[str, Any]) -> str:
    parts = [] if options["transfer"] is None else [f"{options['transfer']:g} MW"]
    return ", ".join(parts + [f"{outage} out" for outage in options["outages"]]) or "As given"


def _load(options: dict[str, Any], removing: tuple[str, ...]) -> OperatingPoint:
    changed: dict[str, Any] = options | {"overrides": [*options["overrides"], *removing]}
    return OperatingPoint(_name(options), load_case(**changed), options, removing)


def load_operating_points(
    case: PathLike,
    transfers: Sequence[float],
    outages: Sequence[str],
    allow: Sequence[str],
    options: dict[str, Any],
    progress: Progress,
) -> tuple[list[OperatingPoint], list[str]]:
    """The operating points, with no wide-area loops, and a note for each that has no power flow."""
    pairs = list(product(dict.fromkeys(transfers) or [None], [None, *dict.fromkeys(outages)]))
    if len(pairs) > MOST_OPERATING_POINTS:
        raise SettingError(
            "outages",
            f"with the transfers these make {len(pairs)} operating points, and the most is {MOST_OPERATING_POINTS}. "
            "Keep those that `wam screen` finds least damped.",
        )
    overrides = [text for text in override_texts(options["overrides"]) if "widearea" not in spelling(text)]
    options = options | {"case": case, "overrides": overrides}
    given = load_case(**options, progress=progress)
    given.require_trust([*allow, "unstable"])
    removing = ("wide_area.status=0",) if given.wide_area else ()
    points, notes = [], []
    for done, (transfer, outage) in enumerate(pairs):
        progress("Solving the operating points", done, len(pairs))
        own = options | {"transfer": transfer, "outages": [outage] if outage else []}
        try:
            point = _load(own, removing)
            point.case.require_trust([*allow, "unstable"])
        except CaseError as error:
            if outage is None:
                raise
            cause = str(error).removeprefix(f"{case}: ")
            notes.append(f"The operating point with {_name(own)} is left out. {cause}")
        else:
            points.append(point)
    progress("Solving the operating points", len(pairs), len(pairs))
    return points, notes
