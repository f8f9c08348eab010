"""Linearises a case between chosen inputs and outputs, which are wired exactly as in a simulation."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from wam.core.descriptor import Descriptor
from wam.core.errors import CaseError
from wam.core.linear_grid import Sparse
from wam.core.pencil import MOST_DENSE_STATES
from wam.core.progress import silent
from wam.core.results import ReadOnlyDict
from wam.grid.andes_adapter.system import quiet_andes
from wam.grid.case import Case
from wam.grid.simulation.channels import Meter
from wam.grid.simulation.engines.andes_engine import settle_empty_filters
from wam.grid.simulation.engines.wiring import Wiring, link_controls
from wam.grid.small_signal.equations import LinearEquations
from wam.grid.small_signal.linear_model import LinearModel
from wam.grid.small_signal.signals import Input, Names, choose_inputs, choose_outputs

_NUDGE = 1e-6


def linearise(case: Case, inputs: Names, outputs: Names) -> LinearModel:
    """The model that `Case.linearise` describes."""
    drives, meters = choose_inputs(case, inputs), choose_outputs(case, outputs)
    equations, descriptor = wired_equations(case, list(drives.values()), list(meters.values()))
    try:
        with threadpool_limits(1):
            a, b, c, d = descriptor.state_space()
    except RuntimeError as error:
        raise CaseError(
            f"{case.name}: its algebraic equations are singular, so it has no state-space form. "
            "Look for a block that differentiates with no lag, and give it a small time constant."
        ) from error
    if a.shape[0] <= MOST_DENSE_STATES:
        a, b, c, d = (matrix.toarray() for matrix in (a, b, c, d))
    units = {name: drive.unit for name, drive in drives.items()}
    return LinearModel(
        case=case.name,
        A=a,
        B=b,
        C=c,
        D=d,
        states=tuple(equations.names().values()),
        inputs=tuple(drives),
        outputs=tuple(meters),
        units=ReadOnlyDict(units | {name: meter.channel.unit for name, meter in meters.items()}),
        _descriptor=descriptor,
    )


def wired_equations(
    case: Case, drives: Sequence[Input], meters: Sequence[Meter]
) -> tuple[LinearEquations, Descriptor]:
    """The linearised equations with any meters added, and the same with these inputs and outputs."""
    controls = [control for drive in drives for control in drive.controls]
    measures = list(dict.fromkeys(measure for meter in meters for measure in meter.measures))
    with quiet_andes():
        wiring = Wiring(case.records, case.name, controls, measures, silent)
        settle_empty_filters(wiring.system)
        equations = LinearEquations(wiring.system, case.units)
        inputs, outputs = _input_matrix(equations, wiring, drives), _output_matrix(equations, wiring, meters)
    return equations, Descriptor(equations.mass, equations.jacobian, inputs, outputs)


def _input_matrix(equations: LinearEquations, wiring: Wiring, drives: Sequence[Input]) -> Sparse:
    """What a unit of each input adds to the equations, in a column each."""

    def at_rest(place: Any) -> float:
        return float(wiring.array(place).v[place.position])

    @cache
    def slopes(model: str, name: str) -> Sparse:
        return equations.of_parameter(wiring.system.models[model], name).T

    terms = []
    for column, drive in enumerate(drives):
        sites = [(wiring.places[c.kind, c.device], wiring.base(c.kind, c.device)) for c in drive.controls]
        for link in link_controls(drive.controls, sites, at_rest):
            gain = drive.gain * link.gain * (at_rest(link.place) if link.scales else 1)
            terms.append((column, gain, slopes(link.place.model, link.place.name), link.place.position))
    return _sum_of_rows(terms, (len(drives), len(equations.kept))).T.tocsr()


def _output_matrix(equations: LinearEquations, wiring: Wiring, meters: Sequence[Meter]) -> Sparse:
    """How each channel changes with the variables, in a row each."""

    @cache
    def slopes(model: str, name: str, of_equation: bool) -> Sparse:
        owner = wiring.system.models[model]
        if of_equation:
            return equations.of_term(owner, name)
        variable = getattr(owner, name)
        return equations.pick(variable.a + (wiring.system.dae.n if variable.v_code == "y" else 0))

    terms = []
    for row, meter in enumerate(meters):
        readouts = [wiring.readouts[measure] for measure in meter.measures]
        at_rest = [
            scale * getattr(wiring.array(place), "e" if of_equation else "v")[place.position] + offset
            for place, scale, offset, of_equation in readouts
        ]
        for gain, (place, scale, _, of_equation) in zip(_gradient(meter, at_rest), readouts, strict=True):
            terms.append((row, gain * scale, slopes(place.model, place.name, of_equation), place.position))
    return _sum_of_rows(terms, (len(meters), len(equations.kept)))


def _gradient(meter: Meter, at_rest: Sequence[float]) -> Any:
    """How a channel changes with each of its measures."""
    nudges = _NUDGE * np.kron(np.eye(len(at_rest)), [1, -1])
    values = meter.formula(*(np.array(at_rest)[:, None] + nudges))
    meter.convert(values)
    return (values[::2] - values[1::2]) / (2 * _NUDGE)


def _sum_of_rows(terms: Sequence[tuple[int, float, Sparse, int]], shape: tuple[int, int]) -> Sparse:
    """Build a matrix from terms, each of which adds to one of its rows a gain times a row of another."""
    whole = scipy.sparse.csr_array(shape)
    for source in {id(term[2]): term[2] for term in terms}.values():
        rows, gains, _, taken = zip(*(term for term in terms if term[2] is source), strict=True)
        whole += scipy.sparse.csr_array((gains, (rows, taken)), shape=(shape[0], source.shape[0])) @ source
    return whole
