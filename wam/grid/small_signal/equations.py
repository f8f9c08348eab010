"""The equations of an initialised system, linearised: E dx/dt = J x, with the time constants in E."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import numpy as np
import scipy.sparse

from wam.core.arrays import Ints
from wam.core.linear_grid import Sparse, selection
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.andes_adapter.system import System
from wam.grid.inventory import Unit
from wam.grid.records import Idx

_NUDGE = 1e-7


class LinearEquations:
    """The linearised equations, less the states that cannot move, such as those held on a limit.

    A variable and its own equation have the same position. `kept` holds each one's address in ANDES.
    """

    def __init__(self, system: System, units: Sequence[Unit]) -> None:
        self.system, self.units, dae = system, units, system.dae
        free = np.ones(dae.n + dae.m, dtype=bool)
        free[[at for unit in units if unit.infinite for at in rotor_addresses(system, unit)]] = False
        for limiter in system.antiwindups:
            for addresses, _, _ in limiter.x_set:
                free[addresses] = False
        for model in system.exist.tds.values():
            idle = np.flatnonzero(np.asarray(model.get_status()) == 0)
            for state in model.states.values():
                if len(state.a) == model.n:  # ANDES has already removed the others' idle devices.
                    free[state.a[idle]] = False
        self.kept = np.flatnonzero(free)
        self.jacobian = jacobian(system)[self.kept][:, self.kept]
        self.mass = np.concatenate([dae.Tf, np.zeros(dae.m)])[self.kept]
        self._added: Sequence[str] = ()

    def with_states(self, jacobian: Sparse, names: Sequence[str]) -> Self:
        """A copy with more states, which follow all the variables in this Jacobian and have no address."""
        extended = copy(self)
        extended.jacobian, extended._added = jacobian, names
        extended.mass = np.append(self.mass, np.ones(len(names)))
        return extended

    def names(self) -> dict[int, str]:
        """Each state's name, by its position."""
        known, kept = state_names(self.system), self.kept.tolist()
        return {
            at: known[kept[at]] if at < len(kept) else self._added[at - len(kept)]
            for at in np.flatnonzero(self.mass).tolist()
        }

    def pick(self, addresses: Any, gains: Any = 1.0) -> Sparse:
        """The matrix that reads the variables at these addresses. An address of −1 gives an empty row."""
        dae = self.system.dae
        return selection(np.array(addresses, dtype=np.int64), dae.n + dae.m, gains)[:, self.kept]

    def of_buses(self, name: str) -> Sparse:
        """Reads each bus's angle `a` or voltage `v`. Their equations sum the P and the Q that leave it."""
        return self.pick(getattr(self.system.Bus, name).a + self.system.dae.n)

    def of_units(self, name: str, gains: Any = 1.0) -> Sparse:
        """Reads a variable of each unit's machine or converter, where it has one of that name."""
        return self.pick([self._address(unit, name) for unit in self.units], gains)

    def shafts(self) -> tuple[Sparse, Sparse]:
        """Adds to each machine's mechanical power, in a column each, and reads it. Both are on the system base."""
        models = [self._part(unit) for unit in self.units]
        # The library's machines have `pm` on their own base, and ANDES's have `tm` on the system's.
        bases = [float(m.Sn.v[at]) / self.system.config.mva if hasattr(m, "pm") else 1.0 for m, at in models]
        addresses = [max(self._address(unit, name) for name in ("pm", "tm")) for unit in self.units]
        return self.pick(addresses, 1 / np.array(bases)).T, self.pick(addresses, bases)

    def of_parameter(self, model: Any, name: str) -> Sparse:
        """Adds to a parameter of a model, such as an exciter's `vref0`, in a column for each device."""
        dae = self.system.dae
        whole = scipy.sparse.csc_array((dae.n + dae.m, model.n))
        for (_, rows), slopes in zip(
            _places(model, dae.n), _slopes(model, getattr(model, name)), strict=True
        ):
            if len(rows) == model.n and slopes.any():
                whole += selection(rows, dae.n + dae.m, slopes).T
        return whole.tocsr()[self.kept].tocsc()

    def of_term(self, model: Any, name: str) -> Sparse:
        """Reads what each device adds to another's equation, such as a line's power in a bus's balance."""
        dae = self.system.dae
        places = _places(model, dae.n)
        term = [variable.name for variable, _ in places].index(name)
        whole = scipy.sparse.csr_array((model.n, len(self.kept)))
        for variable, columns in places:
            if len(columns) == model.n:
                whole += self.pick(columns, _slopes(model, variable)[term])
        return whole

    def inertias(self) -> list[float]:
        """Each unit's 2H on the system base, or 0 for one that has no rotor or is an infinite bus."""
        moving = (u.machine if not u.infinite else None for u in self.units)
        return [0.0 if idx is None else float(self.system.SynGen.get("M", idx, "v")) for idx in moving]

    def _part(self, unit: Unit) -> tuple[Any, int]:
        idx: Idx | None = unit.converter if unit.machine is None else unit.machine
        groups = (self.system.RenGen, self.system.DG) if unit.machine is None else (self.system.SynGen,)
        for group in groups:
            if idx in group.uid:
                return (model := group.idx2model(idx)), model.idx2uid(idx)
        return None, 0

    def _address(self, unit: Unit, name: str) -> int:
        model, at = self._part(unit)
        for variables, offset in ((model.states, 0), (model.algebs, self.system.dae.n)) if model else ():
            if name in variables:
                return int(variables[name].a[at]) + offset
        return -1


def rotor_addresses(system: System, unit: Unit) -> list[int]:
    """The addresses of a machine's speed and angle."""
    model = system.SynGen.idx2model(unit.machine)
    position = model.idx2uid(unit.machine)
    return [int(model.states[name].a[position]) for name in ("omega", "delta") if name in model.states]


def state_names(system: System) -> list[str]:
    """Each state's name, model and device, as in `omega GENROU G1`, by its address."""
    names = [str(name) for name in system.dae.x_name]
    for model in system.exist.tds.values():
        for name, state in model.states.items() if model.class_name.startswith(PREFIX) else ():
            for address, idx in zip(state.a, model.idx.v, strict=False):
                names[address] = f"{name} {idx.replace('_', ' ', 1)}"
    return names


def jacobian(system: System) -> Sparse:
    """The Jacobian. Its rows are the differential and then the algebraic equations, and states come first."""
    dae = system.dae
    system.j_update(system.exist.pflow_tds)
    blocks = [[_sparse(dae.fx), _sparse(dae.fy)], [_sparse(dae.gx), _sparse(dae.gy)]]
    whole = scipy.sparse.block_array(blocks, format="csr")
    terms = [term for model in system.exist.tds.values() for term in _service_terms(model, dae.n)]
    if not terms:
        return whole
    slopes, rows, columns = (np.concatenate(part) for part in zip(*terms, strict=True))
    return whole + scipy.sparse.csr_array((slopes, (rows, columns)), shape=whole.shape)


def _service_terms(model: Any, states: int) -> Iterator[tuple[Any, Ints, Ints]]:
    """ANDES's Jacobian takes a model's services as constant, and so opens the loops that run through them."""
    if not model.n or not model.services_var:
        return
    places = _places(model, states)
    for variable, columns in places:
        if len(columns) == model.n:
            model.s_update_var()
            at_rest = _residuals(model)
            with _nudged(variable, _NUDGE):
                model.s_update_var()
            for (_, rows), before, after in zip(places, at_rest, _residuals(model), strict=True):
                if len(rows) == model.n and (after != before).any():
                    yield (after - before) / _NUDGE, rows, columns
    model.s_update_var()


def _slopes(model: Any, array: Any) -> list[Any]:
    """How each of a model's equations changes with one of its arrays, in all its devices at once."""
    sides = []
    for nudge in (_NUDGE, -_NUDGE):
        with _nudged(array, nudge):
            model.s_update_var()
            sides.append(_residuals(model))
    model.s_update_var()
    return [(above - below) / (2 * _NUDGE) for above, below in zip(*sides, strict=True)]


@contextmanager
def _nudged(array: Any, nudge: float) -> Iterator[None]:
    kept = array.v.copy()
    array.v[:] = kept + nudge
    yield
    array.v[:] = kept


def _residuals(model: Any) -> list[Any]:
    """The value of each of a model's equations, in the order of `_places`."""
    groups = (model.cache.states_and_ext, model.cache.algebs_and_ext)
    calls = ((model.calls.f, model.f_args), (model.calls.g, model.g_args))
    return [
        np.array(value, dtype=float)
        for (call, arguments), group in zip(calls, groups, strict=True)
        for value in (call(*arguments) if callable(call) else [0] * len(group))
    ]


def _places(model: Any, states: int) -> list[tuple[Any, Ints]]:
    groups = ((model.cache.states_and_ext, 0), (model.cache.algebs_and_ext, states))
    return [(variable, variable.a + offset) for group, offset in groups for variable in group.values()]


def _sparse(matrix: Any) -> Sparse:
    places = (np.ravel(matrix.I).astype(int), np.ravel(matrix.J).astype(int))
    return scipy.sparse.csr_array((np.ravel(matrix.V), places), shape=matrix.size)
