"""A grid case at an operating point, checked and ready to simulate."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from wam.errors import WamError
from wam.files import PathLike
from wam.grid.andes_system import System, build_system, initialise, quiet_andes
from wam.grid.operating_point import areas_of, hold_voltages, set_transfer, solve_power_flow, transfer_mw
from wam.grid.records import Records, case_file, content_hash, read_records, wam_settings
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
    machines: tuple[str, ...]
    spectrum: Spectrum = field(repr=False)
    records: Records = field(repr=False)
    """The devices, with the loads as they stand at this operating point."""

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

    def require_trust(self) -> None:
        """Refuse a case whose simulation would mislead."""
        if not self.stable:
            raise WamError(f"{self.name}: the operating point is unstable. `wam check` shows its modes.")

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


def load_case(case: PathLike, *, transfer: float | None = None, progress: Progress = silent) -> Case:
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
        areas = areas_of(system)
        if transfer is not None:
            if len(areas) != 2:
                raise WamError(f"{name}: a transfer needs two areas, and the case has {len(areas)}.")
            set_transfer(system, transfer, areas[0], areas[1], name)
            loads = zip(records["PQ"], system.PQ.p0.v.tolist(), strict=True)
            records = records | {"PQ": [row | {"p0": power} for row, power in loads]}
        carried = transfer_mw(system, *areas) if len(areas) == 2 else None
        initialise(system, name)
        speeds = speed_addresses(system)
        return Case(name, carried, tuple(speeds), find_spectrum(system, speeds), records)


def speed_addresses(system: System) -> dict[str, int]:
    """Where each machine's speed lies among the states."""
    models = system.SynGen.models.values()
    return {str(idx): int(at) for model in models for idx, at in zip(model.idx.v, model.omega.a, strict=True)}
