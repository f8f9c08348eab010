"""A grid case at an operating point, checked and ready to simulate."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wam.errors import WamError
from wam.files import PathLike
from wam.grid.andes_system import System, build_system, initialise, quiet_andes
from wam.grid.findings import Finding, check_allowances
from wam.grid.inventory import Branch, Load, Unit, find_branches, find_loads, find_units, in_service
from wam.grid.operating_point import areas_of, hold_voltages, set_transfer, solve_power_flow, transfer_mw
from wam.grid.records import Idx, Records, case_file, content_hash, read_records, wam_settings
from wam.grid.small_signal import Mode, Spectrum, find_spectrum
from wam.progress import Progress, silent

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Case:
    """Made by `load_case`."""

    name: str
    transfer_mw: float | None
    """From the first area to the second, where the case has two."""
    units: tuple[Unit, ...] = field(repr=False)
    branches: tuple[Branch, ...] = field(repr=False)
    buses: tuple[Idx, ...] = field(repr=False)
    loads: tuple[Load, ...] = field(repr=False)
    files: tuple[Path, ...] = field(repr=False)
    findings: tuple[Finding, ...] = field(repr=False)
    spectrum: Spectrum = field(repr=False)
    records: Records = field(repr=False)
    """The devices, with the loads as they stand at this operating point."""

    @property
    def machines(self) -> tuple[str, ...]:
        """The units that are synchronous machines."""
        return tuple(unit.name for unit in self.units if unit.machine is not None)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was substituted, changed or switched off on loading."""
        return tuple(finding.text for finding in self.findings if not finding.problem)

    @property
    def modes(self) -> tuple[Mode, ...]:
        return self.spectrum.modes

    @property
    def stable(self) -> bool:
        return self.spectrum.stable

    @property
    def hash(self) -> str:
        return content_hash(self.records)

    @property
    def is_two_area(self) -> bool:
        """Whether the network is the bundled one, whatever its loads and controllers."""
        bundled = read_records(case_file("kundur"))
        return all(self.records.get(model) == bundled[model] for model in ("Bus", "Line", "Shunt"))

    def require_trust(self, allow: Iterable[str] = ()) -> tuple[str, ...]:
        """Refuse a case whose simulation would mislead. Returns the problems that `allow` waived."""
        allowed = check_allowances(allow)
        problems = [finding for finding in self.findings if finding.problem]
        if stopping := [finding for finding in problems if finding.problem not in allowed]:
            causes = " ".join(finding.text for finding in stopping)
            cures = " ".join(dict.fromkeys(finding.cure for finding in stopping))
            options = " ".join(dict.fromkeys(f"--allow {finding.problem}" for finding in stopping))
            raise WamError(f"{self.name}: {causes} {cures} To go on regardless, give {options}.")
        return tuple(finding.text for finding in problems)

    def to_dict(self) -> dict[str, Any]:
        modes = [
            {
                "frequency_hz": mode.frequency_hz,
                "damping_ratio": mode.damping_ratio,
                "shape": {
                    machine: {"magnitude": abs(swing), "angle_deg": math.degrees(cmath.phase(swing))}
                    for machine, swing in mode.shape.items()
                },
            }
            for mode in self.modes
        ]
        return {
            "case": self.name,
            "hash": self.hash,
            "transfer_mw": self.transfer_mw,
            "machines": list(self.machines),
            "stable": self.stable,
            "modes": modes,
        }

    def to_pandas(self) -> pd.DataFrame:
        """One row for each mode."""
        import pandas as pd

        return pd.DataFrame(self.to_dict()["modes"], columns=["frequency_hz", "damping_ratio"])

    def plot(self) -> Figure:
        from wam.plot.mode_shapes import plot_mode_shapes

        return plot_mode_shapes(self.modes)


def load_case(
    case: PathLike,
    *,
    dyr: PathLike | None = None,
    transfer: float | None = None,
    areas: tuple[Idx, Idx] | None = None,
    load_model: str | None = None,
    progress: Progress = silent,
) -> Case:
    """Load `kundur` or a case file, set the transfer (MW) from its first area to its second, and check it."""
    name = str(case)
    records = read_records(case_file(case))
    if transfer is not None and not math.isfinite(transfer):
        raise WamError(f"transfer: must be a number of MW, not {transfer}.")
    if transfer is not None and (voltage := wam_settings(records).get("transfer_voltage")):
        records = hold_voltages(records, voltage)
    with quiet_andes():
        system = build_system(records, name, progress)
        solve_power_flow(system, name)
        pair = areas_of(system)
        if transfer is not None:
            if len(pair) != 2:
                raise WamError(f"{name}: a transfer needs two areas, and the case has {len(pair)}.")
            set_transfer(system, transfer, pair[0], pair[1], name)
            loads = zip(records["PQ"], system.PQ.p0.v.tolist(), strict=True)
            records = records | {"PQ": [row | {"p0": power} for row, power in loads]}
        carried = transfer_mw(system, *pair) if len(pair) == 2 else None
        units = find_units(system, records)
        buses = tuple(idx for (idx,) in in_service(system.Bus))
        parts = (units, find_branches(system, records), buses, find_loads(system), (case_file(case),))
        initialise(system, name)
        spectrum = find_spectrum(system, speed_addresses(system))
        unstable = Finding("stability", "The operating point is unstable.", "unstable", "See `wam check`.")
        return Case(name, carried, *parts, () if spectrum.stable else (unstable,), spectrum, records)


def speed_addresses(system: System) -> dict[str, int]:
    """Where each machine's speed lies among the states."""
    models = system.SynGen.models.values()
    return {str(idx): int(at) for model in models for idx, at in zip(model.idx.v, model.omega.a, strict=True)}
