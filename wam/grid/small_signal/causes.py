"""What takes part in each mode, where it shows best, and which exciters can move it.

For E dx/dt = J x + b u and y = c x, let x and w be a mode's right and left eigenvectors, with wᵀ E x = 1.
A state's participation factor is its term of that sum. The mode shows in y as c x, and the residue of the
transfer function from u to y is (c x)(wᵀ b). Feeding back u = k y moves the eigenvalue by k times the residue.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from wam.core.arrays import Complexes
from wam.core.linear_grid import Sparse
from wam.core.mode import CaseMode, Mode
from wam.grid.inventory import Branch, label, line_name
from wam.grid.small_signal.equations import LinearEquations

MOST_STATES, MOST_SIGNALS = 20, 10
"""How many of the largest are kept. A large grid has thousands, nearly all of them next to zero."""
_REPEATED = 1e-6
"""Eigenvalues that are closer than this, in 1/s, are one that is repeated, as those of identical units are."""


def explain_modes(
    equations: LinearEquations,
    branches: Sequence[Branch],
    modes: Sequence[Mode],
    values: Complexes,
    left: Complexes,
    right: Complexes,
) -> tuple[CaseMode, ...]:
    """Add the causes to each mode. The eigenvectors are in columns, with a row for every variable."""
    system, size, units = equations.system, len(equations.kept), equations.units
    speeds = equations.of_units("omega") @ right[:size]
    scales = speeds[np.abs(speeds).argmax(axis=0), np.arange(len(modes))]
    right, speeds, weighted = right / scales, speeds / scales, equations.mass[:, None] * right / scales
    # The vectors of a repeated eigenvalue are any in their space, and must be paired before they are scaled.
    left = left / np.linalg.norm(left, axis=0)
    products = (left.T @ weighted) * (np.abs(values[:, None] - values) < _REPEATED)
    left = left @ np.linalg.pinv(products).T
    factors = left * weighted
    of_machines = np.abs(equations.of_units("omega") @ factors[:size])
    of_machines /= of_machines.max(axis=0)
    residues = speeds * (_voltage_references(equations).T @ left[:size])

    angles = equations.of_buses("a") @ right[:size]
    meter = system.BusFreq
    to_hertz = values / (2 * np.pi * (1 + values * meter.Tf.default) * (1 + values * meter.Tw.default))
    flows = equations.of_term(system.Line, "a1") @ right[:size] * system.config.mva
    buses, lines, names = (
        list(map(label, system.Bus.idx.v)),
        list(map(line_name, branches)),
        equations.names(),
    )
    explained = []
    for at, mode in enumerate(modes):
        places = _largest(angles[:, at], MOST_SIGNALS)
        opposed = (angles[:, at] * angles[places[0], at].conjugate()).real
        places += [int(opposed.argmin())] * bool(opposed.min() < 0)
        seen = {f"f_{buses[i]}": complex(angles[i, at] * to_hertz[at]) for i in places}
        seen |= {f"theta_{buses[i]}": complex(angles[i, at] * np.degrees(1)) for i in places}
        seen |= {
            f"p_{lines[i]}": complex(flows[i, at]) for i in _largest(flows[: len(lines), at], MOST_SIGNALS)
        }
        machines = [i for i in _largest(of_machines[:, at]) if units[i].name in mode.shape]
        excited = [i for i in _largest(residues[:, at]) if units[i].exciter is not None]
        explained.append(
            CaseMode(
                **vars(mode),
                participation={units[i].name: float(of_machines[i, at]) for i in machines},
                state_participation={
                    names[i]: complex(factors[i, at])
                    for i in _largest(factors[:, at], MOST_STATES)
                    if i in names
                },
                observability=seen,
                residues={units[i].name: complex(residues[i, at]) for i in excited},
            )
        )
    return tuple(explained)


def _largest(values: np.ndarray, count: int | None = None) -> list[int]:
    return [int(i) for i in np.argsort(-np.abs(values), kind="stable")[:count]]


def _voltage_references(equations: LinearEquations) -> Sparse:
    """What a rise of each unit's Vref adds to the equations, in a column each."""
    places = {unit.exciter: at for at, unit in enumerate(equations.units) if unit.exciter is not None}
    whole = scipy.sparse.csr_array((len(equations.kept), len(equations.units)))
    for model in equations.system.Exciter.models.values():
        pairs = [(at, places[idx]) for at, idx in enumerate(model.idx.v) if idx in places]
        if pairs and hasattr(model, "vref0"):
            owners = scipy.sparse.csr_array(
                (np.ones(len(pairs)), tuple(np.array(pairs).T)), shape=(model.n, len(equations.units))
            )
            whole += equations.of_parameter(model, "vref0") @ owners
    return whole
