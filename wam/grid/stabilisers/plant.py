"""A case's linear model from where its stabilisers act to what they measure, with chosen loops opened."""

from collections.abc import Sequence
from typing import Any

import scipy.sparse

from wam.core.descriptor import Descriptor
from wam.core.linear_grid import Sparse
from wam.core.plant import Compensator, Plant
from wam.core.progress import silent
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.andes_adapter.system import quiet_andes
from wam.grid.case import Case
from wam.grid.inventory import label
from wam.grid.simulation.engines.andes_engine import settle_empty_filters
from wam.grid.simulation.engines.wiring import Wiring
from wam.grid.small_signal.equations import LinearEquations, rotor_addresses
from wam.grid.small_signal.linearise import wired_equations
from wam.grid.small_signal.signals import choose_inputs, choose_outputs
from wam.grid.stabilisers.settings import Stabiliser

_BYPASSED = Compensator(1.0, ((0.0, 0.0), (0.0, 0.0)))


def stabiliser_plant(case: Case, opened: Sequence[Stabiliser] = ()) -> Plant:
    """The model from each exciter's stabilising input to each speed, as `dw_UNIT`.

    Each opened stabiliser no longer acts. Its output with no gain or lead-lag is `vs_UNIT`, so whatever it
    measures, and its washouts and filters, stay as they are.
    """
    units = {unit.name: unit for unit in case.units if unit.exciter is not None and not unit.infinite}
    opened = [each for each in opened if each.unit in units]
    records = dict(case.records)
    for each in opened:
        records[each.table] = [
            row | each.changes(_BYPASSED) if row["avr"] == units[each.unit].exciter else row
            for row in records[each.table]
        ]
    with quiet_andes():
        system = Wiring(records, case.name, (), (), silent).system
        settle_empty_filters(system)
        equations = LinearEquations(system, case.units)
        inputs = equations.pick([_input_address(system, unit.exciter) for unit in units.values()]).T.tocsr()
        outputs = [equations.pick([rotor_addresses(system, unit)[0] for unit in units.values()])]
        terms = {table: _output_terms(equations, table) for table in {each.table for each in opened}}
        for each in opened:
            model = system.models[each.table]
            own = [at for at, avr in enumerate(model.avr.v) if avr == units[each.unit].exciter]
            outputs.append(scipy.sparse.csr_array(terms[each.table][own].sum(axis=0)[None]))
    signals = scipy.sparse.vstack(outputs, format="csr")
    acting = inputs[:, [list(units).index(each.unit) for each in opened]] @ signals[len(units) :]
    return Plant(
        Descriptor(equations.mass, equations.jacobian - acting, inputs, signals),
        tuple(units),
        (*(f"dw_{name}" for name in units), *(f"vs_{each.unit}" for each in opened)),
    )


def frequency_plant(case: Case) -> Plant:
    """The model from each exciter's Vref to the frequency of each machine's bus, as a PMU would measure it."""
    units = [unit for unit in case.units if unit.exciter is not None and not unit.infinite]
    buses = dict.fromkeys(f"f_{label(unit.bus)}" for unit in case.units if unit.machine is not None)
    drives = choose_inputs(case, [f"dvref_{unit.name}" for unit in units])
    meters = choose_outputs(case, buses)
    _, equations = wired_equations(case, list(drives.values()), list(meters.values()))
    return Plant(equations, tuple(unit.name for unit in units), tuple(meters))


def _input_address(system: Any, exciter: Any) -> int:
    """The equation to which a stabiliser adds its output."""
    model = system.Exciter.idx2model(exciter)
    variable = model.algebs.get("vs" if model.class_name.startswith(PREFIX) else "vi")
    return -1 if variable is None else int(variable.a[model.idx2uid(exciter)] + system.dae.n)


def _output_terms(equations: LinearEquations, table: str) -> Sparse:
    return equations.of_term(equations.system.models[table], "avr_vs" if table.startswith(PREFIX) else "vi")
