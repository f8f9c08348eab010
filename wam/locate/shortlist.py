"""Turns the candidates' likelihoods into a shortlist, and finds the PMU that would shorten it."""

from typing import Any

import numpy as np

from wam.core.arrays import Floats, Numbers
from wam.core.linear_grid import real_form
from wam.locate.events import EventFit
from wam.locate.results import Bus, Candidate, Source
from wam.locate.signatures import Signatures
from wam.locate.sources import OscillationFit

_MARGIN = 6.0
"""A candidate is shortlisted within this log-likelihood of the best. With normal errors 4.6 would hold the truth
99 times in 100, and the model's errors have longer tails."""
_MARGIN_SHARE = 0.03
"""So much of the best one's own lead over having no source is added, since its signature is itself inexact."""
_TRUSTED_ERROR = 0.25
"""Errors beyond this no longer act linearly, and the margin grows with their variance."""
_MOST_SHORTLISTED, _RUNNERS_UP = 20, 3


def _listed(scores: Floats, evidence: float, model_error: float) -> list[tuple[int, bool, float]]:
    """The positions to list, whether each is shortlisted, and how far it lies behind."""
    order = np.argsort(-scores, kind="stable")
    behind = scores.max() - scores[order]
    margin = _MARGIN * max(1, model_error / _TRUSTED_ERROR) ** 2 + _MARGIN_SHARE * max(evidence, 0)
    count = min(int((behind <= margin).sum()), _MOST_SHORTLISTED)
    listed = zip(order[: count + _RUNNERS_UP].tolist(), behind.tolist(), strict=False)
    return [(at, rank < count, round(lag, 1)) for rank, (at, lag) in enumerate(listed) if np.isfinite(lag)]


def name_sources(fit: OscillationFit, more: Floats | float) -> dict[str, Any]:
    """An oscillation's sources, with `more` added to the first one's scores by device."""
    network, candidates = fit.signatures.grid.network, fit.candidates
    sources, parting = [], None
    for number, ranking in enumerate(fit.rankings, 1):
        scores, rivals = candidates.by_device(ranking.scores) + (more if number == 1 else 0), []
        for device, is_listed, behind in _listed(scores, fit.evidence if number == 1 else 0, fit.model_error):
            ways = np.flatnonzero(candidates.owners == device)
            ways = ways[np.argsort(-ranking.scores[ways])]
            (bus, kind), best = candidates.devices[device], ways[0]
            units = tuple(dict.fromkeys(network.units[unit] for unit in candidates.units[ways] if unit >= 0))
            unit = "pu" if kind == "exciter" else "Mvar" if candidates.is_reactive[best] else "MW"
            size = float(abs(ranking.amplitudes[best])) * (1 if unit == "pu" else network.mva)
            sources.append(Source(network.buses[bus], kind, units, is_listed, behind, size, unit, number))
            rivals += [best] * is_listed
        if parting is None:
            parting = _parting_bus(
                fit.signatures, candidates.inputs[:, rivals].toarray() * ranking.amplitudes[rivals]
            )
    sources.sort(key=lambda source: (source.behind > 0, not source.shortlisted, source.number, source.behind))
    return {"sources": tuple(sources), "next_pmu": parting}


def name_candidates(fit: EventFit) -> dict[str, Any]:
    network, best = fit.signatures.grid.network, dict[tuple[str, int], int]()
    for way in np.argsort(-fit.scores, kind="stable").tolist():
        best.setdefault(fit.elements[way], way)
    ways, candidates, rivals = list(best.values()), [], []
    for at, is_listed, behind in _listed(fit.scores[ways], fit.evidence, fit.model_error):
        (kind, element), power = fit.elements[ways[at]], fit.powers[ways[at]] * network.mva
        branch = element if kind == "line" else element - len(network.buses) if kind == "fault" else -1
        bus = int(network.unit_buses[element]) if kind == "unit" else element
        buses = tuple(network.buses[each] for each in (network.ends[branch] if branch >= 0 else [bus]))
        name = (
            network.branches[branch]
            if branch >= 0
            else network.units[element]
            if kind == "unit"
            else str(buses[0])
        )
        closes = kind == "line" and not network.closed[element]
        mw, mvar = (None, None) if kind == "fault" or closes else (float(power.real), float(power.imag))
        candidates.append(Candidate(kind, name, buses, is_listed, behind, mw, mvar, closes))
        rivals += [ways[at]] * is_listed
    # Units of one plant, or parallel circuits, differ only in the currents that a PMU there would measure.
    place, *others = {each.buses for each in candidates if each.shortlisted}
    parting = _parting_bus(fit.signatures, fit.inputs[:, rivals].toarray()) if others else None
    if parting is None and len(rivals) > 1:
        measured = {network.buses[bus] for bus in fit.signatures.buses}
        parting = next((bus for bus in place if bus not in measured and len(place) > 1), None)
    return {"candidates": tuple(candidates), "next_pmu": parting}


def _parting_bus(signatures: Signatures, inputs: Numbers) -> Bus | None:
    """The bus with no PMU at whose branches the best candidate's currents differ most from its rivals'."""
    if inputs.shape[1] < 2:
        return None
    grid, network = signatures.grid, signatures.grid.network
    currents = real_form(network.branch_currents()) @ (grid.voltages @ signatures.solve(inputs))
    squares = (np.abs(currents[:, 1:] - currents[:, :1]) ** 2).reshape(network.ends.size, 2, -1).sum(axis=1)
    at_buses = np.zeros((len(network.buses), squares.shape[1]))
    np.add.at(at_buses, network.ends.ravel(), squares)
    at_buses[signatures.buses] = 0
    # Each rival counts alike, so that the bus parts as many as it can.
    parted = np.sqrt(at_buses / (at_buses.max(axis=0) + 1e-30)).sum(axis=1)
    return network.buses[int(parted.argmax())] if parted.any() else None
