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
from wam.grid.stabilisers.writing import tuned_suffix

MOST_OPERATING_POINTS = 100


@dataclass(frozen=True)
class OperatingPoint:
    name: str
    case: Case
    options: dict[str, Any]
    """The arguments of `load_case` that gave it."""

    def tuned(self, content: bytes, **options: Any) -> Case:
        """The same operating point, loaded from the file that tuning would write."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"tuned{tuned_suffix(self.case)}")
            path.write_bytes(content)
            files: dict[str, Any]
            files = {"case": self.case.files[0], "dyr": path} if self.options["dyr"] else {"case": path}
            return load_case(**self.options | files | options)


def load_operating_points(
    case: PathLike,
    transfers: Sequence[float],
    outages: Sequence[str],
    allow: Sequence[str],
    options: dict[str, Any],
    progress: Progress,
) -> tuple[list[OperatingPoint], list[str]]:
    """The operating points, and a note for each pair of a transfer and an outage that has no power flow."""
    pairs = list(product(dict.fromkeys(transfers) or [None], [None, *dict.fromkeys(outages)]))
    if len(pairs) > MOST_OPERATING_POINTS:
        raise SettingError(
            "outages",
            f"with the transfers these make {len(pairs)} operating points, and the most is {MOST_OPERATING_POINTS}. "
            "Keep those that `wam screen` finds least damped.",
        )
    load_case(case, **options, progress=progress).require_trust([*allow, "unstable"])
    points, notes = [], []
    for done, (transfer, outage) in enumerate(pairs):
        progress("Solving the operating points", done, len(pairs))
        parts = [f"{transfer:g} MW"] if transfer is not None else []
        name = ", ".join(parts + [f"{outage} out"] * bool(outage)) or "As given"
        own: dict[str, Any] = options | {"transfer": transfer, "outages": [outage] if outage else None}
        try:
            loaded = load_case(case, **own)
            loaded.require_trust([*allow, "unstable"])
        except CaseError as error:
            if outage is None:
                raise
            notes.append(
                f"The operating point with {name} is left out. {str(error).removeprefix(f'{case}: ')}"
            )
        else:
            points.append(OperatingPoint(name, loaded, own))
    progress("Solving the operating points", len(pairs), len(pairs))
    return points, notes
