"""A grid case at an operating point, checked and ready to simulate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wam.core.errors import CaseError, Setting
from wam.core.late_imports import Figure, pd
from wam.core.mode import CaseMode
from wam.core.results import ShownAsTable
from wam.core.wide_area import WideAreaLoop
from wam.grid.inventory import Branch, Load, Unit
from wam.grid.records import Idx, Records, case_file, content_hash, read_records, setting
from wam.grid.small_signal.spectrum import LoopDamping, Spectrum
from wam.grid.validation.findings import CAN_BE_NETTED, NEEDS_DYR, Finding, check_allowances
from wam.grid.wide_area.storage import TABLE, loop_rows, read_loop

if TYPE_CHECKING:
    from wam.grid.small_signal.linear_model import LinearModel


@dataclass(frozen=True)
class PowerFlow:
    """A summary of a solved power flow.

    Attributes
    ----------
    generation_mw, load_mw : float
        The total generation and load.
    lowest_voltage, highest_voltage : float
        The extremes of the bus voltages, in pu.
    voltage_from_file, angle_from_file : float or None
        The largest differences, in pu and degrees, from the solution that a raw file holds. They are taken
        before any transfer is set.
    """

    generation_mw: float
    load_mw: float
    lowest_voltage: float
    highest_voltage: float
    voltage_from_file: float | None
    angle_from_file: float | None


@dataclass(frozen=True, repr=False)
class Case(ShownAsTable):
    """A grid model at a solved operating point, with the results of its validation. `load_case` makes one.

    Attributes
    ----------
    name : str
        The bundled case's name or the file's path.
    transfer_mw : float or None
        The power that the ties carry between `areas`.
    areas : tuple or None
        The sending and the receiving area.
    load_model : str
        How the loads vary with voltage in a simulation, in words.
    power_flow : PowerFlow
        The totals and the voltage range of the power flow.
    residual : float or None
        The largest residual of any equation after initialisation, or None if one is not a number.
    spectrum : Spectrum or None
        The result of the eigenvalue analysis, or None if the case does not start at rest.
    findings : tuple of Finding
        Everything that was dropped, changed or found wrong on loading.
    units, branches, buses, loads : tuple
        The generating units, the lines and transformers, the bus numbers and the loads.
    files : tuple of Path
        The files that were read.
    records : dict
        The parameters of every device by ANDES model, with the loads at this operating point.
    delay : float or None
        The delay of the wide-area loops in the modes, if one was chosen.
    wide_area_damping : tuple of LoopDamping
        With wide-area loops, the least damping at that delay, at both ends of their range, and with no signal.
    """

    name: str
    transfer_mw: float | None
    areas: tuple[Idx, Idx] | None
    load_model: str
    power_flow: PowerFlow
    residual: float | None
    spectrum: Spectrum | None
    findings: tuple[Finding, ...]
    units: tuple[Unit, ...]
    branches: tuple[Branch, ...]
    buses: tuple[Idx, ...]
    loads: tuple[Load, ...]
    files: tuple[Path, ...]
    records: Records
    delay: float | None = None
    wide_area_damping: tuple[LoopDamping, ...] = ()

    def __repr__(self) -> str:
        transfer = "" if self.transfer_mw is None else f", {self.transfer_mw:.0f} MW transfer"
        verdict = "trusted" if self.trusted else "not trusted"
        return (
            f"<Case {self.name}: {len(self.buses)} buses, {len(self.machines)} machines{transfer}, {verdict}>"
        )

    @property
    def machines(self) -> tuple[str, ...]:
        """The names of the units that are synchronous machines."""
        return tuple(unit.name for unit in self.units if unit.machine is not None)

    @property
    def wide_area(self) -> tuple[WideAreaLoop, ...]:
        """The wide-area damping loops, including any that an outage leaves idle."""
        return tuple(read_loop(row, self.name) for row in self.records.get(TABLE, ()))

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say what was substituted, changed or switched off on loading."""
        return tuple(finding.text for finding in self.findings if not finding.problem)

    @property
    def problems(self) -> tuple[Finding, ...]:
        """The findings that stop a simulation."""
        return tuple(finding for finding in self.findings if finding.problem)

    @property
    def trusted(self) -> bool:
        """Whether no finding stops a simulation."""
        return not self.problems

    @property
    def initialised(self) -> bool:
        """Whether every dynamic model starts at rest."""
        return all(finding.problem != "failed-initialisation" for finding in self.findings)

    @property
    def modes(self) -> tuple[CaseMode, ...]:
        """The electromechanical modes, slowest first, with any wide-area loops closed."""
        return self.spectrum.modes if self.spectrum else ()

    @property
    def stable(self) -> bool | None:
        """Whether no mode grows. It is None if the case does not start at rest, or has no machine to judge."""
        if self.spectrum and self.spectrum.growth:
            return False
        return True if self.spectrum and self.machines else None

    @property
    def hash(self) -> str:
        """A digest of the devices' data, which identifies the case and its operating point."""
        return content_hash(self.records)

    @property
    def is_two_area(self) -> bool:
        """Whether the network is the bundled one, whatever its loads and controllers."""
        bundled = read_records(case_file("kundur"))
        return all(self.records.get(model) == bundled[model] for model in ("Bus", "Line", "Shunt"))

    def require_trust(self, allow: Iterable[str] = ()) -> tuple[str, ...]:
        """Raise `CaseError` if a simulation of this case would mislead.

        Parameters
        ----------
        allow
            The names of the problems to accept, such as `"unstable"`.

        Returns
        -------
        tuple of str
            A sentence for each problem that was accepted.
        """
        allowed = check_allowances(allow)
        if stopping := [finding for finding in self.problems if finding.problem not in allowed]:
            causes = [finding.text for finding in stopping]
            cures = dict.fromkeys(sorted((finding.cure for finding in stopping), key=CAN_BE_NETTED.__eq__))
            raise CaseError(
                f"{self.name}: {' '.join([*causes, *cures])}",
                *((" Name that file with ", Setting("dyr"), ".") if NEEDS_DYR in cures else ()),
                *((" Ask for that with ", Setting("net_user_models"), ".") if CAN_BE_NETTED in cures else ()),
                " To simulate it regardless, set ",
                Setting("allow"),
                f" to {','.join(dict.fromkeys(str(finding.problem) for finding in stopping))}.",
                problems=causes,
            )
        return tuple(finding.text for finding in self.problems)

    def linearise(
        self,
        inputs: str | Iterable[str] | None = None,
        outputs: str | Iterable[str] | None = None,
        *,
        allow: Iterable[str] = (),
    ) -> LinearModel:
        """The state-space model of small deviations from this operating point, which may be unstable.

        It is the open loop: any wide-area loops are left out, although `modes` includes them.

        Parameters
        ----------
        inputs
            Names, or patterns with `*` and `?`, of `dvref_UNIT` (pu), `dpm_UNIT` (MW) and `dload_BUS` (MW).
            By default, the voltage reference of every exciter.
        outputs
            Names or patterns of the channels that `simulate` records, such as `v_7` or `p_7-8:*`. By default,
            the speed of every machine.
        allow
            The names of the problems to accept, such as `"dropped-models"`.

        Returns
        -------
        LinearModel
            A, B, C and D, with the names of the states, inputs and outputs.

        Examples
        --------
        >>> import wam
        >>> model = wam.load_case("kundur").linearise("dvref_G1", ["dw_*", "p_7-8:1"])
        >>> model.outputs
        ('dw_G1', 'dw_G2', 'dw_G3', 'dw_G4', 'p_7-8:1')
        """
        from wam.grid.small_signal.linearise import linearise

        self.require_trust([*check_allowances(allow), "unstable"])
        return linearise(self, inputs, outputs)

    def to_dict(self) -> dict[str, Any]:
        """The report of `wam check --json`, as plain values."""
        return {
            "case": self.name,
            "hash": self.hash,
            "trusted": self.trusted,
            "transfer_mw": self.transfer_mw,
            "areas": self.areas and list(self.areas),
            "load_model": self.load_model,
            "buses": len(self.buses),
            "machines": list(self.machines),
            "power_flow": asdict(self.power_flow),
            "initialised": self.initialised,
            "residual": self.residual,
            "findings": [asdict(finding) | {"devices": list(finding.devices)} for finding in self.findings],
            "stable": self.stable,
            "modes": [mode.to_dict() for mode in self.modes],
            "wide_area": loop_rows(self.wide_area),
            "wide_area_damping": [asdict(row) for row in self.wide_area_damping],
        }

    def to_pandas(self) -> pd.DataFrame:
        """A table of the modes, with the frequency and the damping ratio of each."""
        return pd.DataFrame([vars(mode) for mode in self.modes], columns=["frequency_hz", "damping_ratio"])

    def plot(self) -> Figure:
        """Draw the shapes of the least damped modes, and each machine's participation in them."""
        from wam.plot.mode_shapes import plot_mode_shapes

        if not self.modes:
            raise CaseError(f"{self.name}: there are no modes to draw.")
        return plot_mode_shapes(self.modes)


def system_mva(case: Case) -> float:
    return float(setting(case.records, "System", "mva") or 100)
