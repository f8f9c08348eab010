"""The oscillation modes of an operating point, from the linearised equations."""

from dataclasses import dataclass

import numpy as np

from wam.grid.andes_system import System

ELECTROMECHANICAL_HZ = (0.1, 2.5)
_NEUTRAL = 1e-4
"""Growth in 1/s that counts as none. Every grid has an eigenvalue at zero: its common angle."""
_LEAST_ROTOR_SHARE = 0.1
_NOTABLE_SWING = 0.25


@dataclass(frozen=True)
class Mode:
    """One way in which the rotors swing."""

    frequency_hz: float
    damping_ratio: float
    shape: dict[str, complex]
    """Each machine's speed, relative to the one that swings most."""

    def describe(self) -> str:
        """Who swings against whom, such as `G1, G2 against G3, G4`."""
        largest = sorted(self.shape, key=lambda machine: -abs(self.shape[machine]))
        swinging = [machine for machine in largest if abs(self.shape[machine]) > _NOTABLE_SWING]
        sides = [[m for m in swinging if (self.shape[m].real > 0) == along][:3] for along in (True, False)]
        return " against ".join(sorted(", ".join(sorted(side)) for side in sides if side))


@dataclass(frozen=True)
class Spectrum:
    modes: tuple[Mode, ...]
    """The electromechanical modes, slowest first."""
    least_stable: complex
    """The eigenvalue that lies furthest to the right, in 1/s."""

    @property
    def stable(self) -> bool:
        return self.least_stable.real < _NEUTRAL


def find_spectrum(system: System, speeds: dict[str, int]) -> Spectrum:
    """Solve the generalised problem. ANDES's own routine is silently wrong where a time constant is zero."""
    import scipy.linalg
    import scipy.sparse
    import scipy.sparse.linalg

    dae = system.dae
    system.j_update(system.exist.pflow_tds)
    fx, fy, gx, gy = (
        scipy.sparse.csc_array((np.ravel(m.V), (np.ravel(m.I), np.ravel(m.J))), shape=m.size)
        for m in (dae.fx, dae.fy, dae.gx, dae.gy)
    )
    reduced = fx.toarray() - fy @ scipy.sparse.linalg.splu(gy).solve(gx.toarray())
    values, left, right = scipy.linalg.eig(reduced, np.diag(dae.Tf), left=True)

    finite = np.abs(values) < 1e6
    values, left, right = values[finite], left[:, finite], right[:, finite]
    rows = list(speeds.values())
    participation = np.abs(left * right * dae.Tf[:, None])
    rotor_share = 2 * participation[rows].sum(axis=0) / participation.sum(axis=0)

    modes = []
    for i in np.argsort(values.imag):
        frequency = values[i].imag / (2 * np.pi)
        if (
            ELECTROMECHANICAL_HZ[0] <= frequency <= ELECTROMECHANICAL_HZ[1]
            and rotor_share[i] > _LEAST_ROTOR_SHARE
        ):
            swing = right[rows, i] / max(right[rows, i], key=abs)
            shape = dict(zip(speeds, swing.tolist(), strict=True))
            modes.append(Mode(float(frequency), float(-values[i].real / abs(values[i])), shape))
    return Spectrum(tuple(modes), complex(values[np.argmax(values.real)]))
