"""Ranks every trip, load step and fault by how well it explains a sudden change."""

from dataclasses import dataclass

import numpy as np
import scipy

from wam.core.arrays import Complexes, Floats, Ints
from wam.core.linear_grid import Sparse
from wam.locate.event_currents import drive, list_ways
from wam.locate.operating_point import OperatingPoint
from wam.locate.residuals import MODEL_ERRORS, Residuals, needed_error
from wam.locate.results import EventKind
from wam.locate.signatures import Signatures
from wam.locate.traces import Measurement

_MOST_BUSES = 300
"""Only elements at the buses where a free current explains the most are tried in full."""
_PRIORS = {"unit": 1.0, "line": 0.5, "load": 0.2, "fault": 1.0}
"""How often one element has such an event, beside a unit's trip."""
_PLAIN_ERROR, _PLAIN_WEIGHT = 0.3, 10.0
"""The plain fit lets each phasor be off by this share, and counts as twice this many independent channels."""


@dataclass(frozen=True, eq=False)
class EventFit:
    signatures: Signatures
    elements: list[tuple[EventKind, int]]
    scores: Floats
    """The log-likelihood of each."""
    powers: Complexes
    inputs: Sparse
    model_error: float
    evidence: float
    """By how much the best raises the log-likelihood, over noise and a wrong model alone."""


def fit_event(point: OperatingPoint, views: list[tuple[Signatures, Measurement]], is_fault: bool) -> EventFit:
    residuals = [Residuals(*view) for view in views]
    buses = _likely_buses(quickest := residuals[0])
    ways = [list_ways(signatures, point, buses, is_fault) for signatures, _ in views]
    driven = [drive(signatures, own) for (signatures, _), own in zip(views, ways, strict=True)]
    elements = [(way.kind, int(element)) for way in ways[0] for element in way.elements]
    priors = np.log([_PRIORS[kind] for kind, _ in elements])
    # The quickest view is the most nearly linear, and a plain fit to it makes the first guess.
    weights = 1 / (quickest.own_noise + (_PLAIN_ERROR * _local_sizes(quickest.measured)) ** 2)
    scores, sizes = _weigh(quickest.measured, driven[0][1], weights[None])
    # The model's errors are sized for a response like the one seen, and would excuse a candidate with none.
    misfits = (np.log(weights).sum() / 2 - scores[0]).clip(1)
    plain = -_PLAIN_WEIGHT * np.log(misfits / misfits.min())
    error, best = len(MODEL_ERRORS) // 3, int((scores[0] + priors).argmax())
    sizes = np.broadcast_to(sizes, (len(MODEL_ERRORS), *sizes.shape[1:]))
    for _ in range(2):
        columns = slice(3 * best, 3 * best + 3)
        for own, (inputs, responses) in zip(residuals, driven, strict=True):
            response = responses[:, columns] @ sizes[error, best]
            error = own.suited_error(response) if own is quickest else own.rescale(response, error)
            own.refine(inputs[:, columns] @ sizes[error, best], response, error, is_exact=True)
        measured = np.concatenate([own.basis @ own.measured for own in residuals])
        responses = np.vstack([own.basis @ each for own, (_, each) in zip(residuals, driven, strict=True)])
        weights = np.hstack([1 / own.variances for own in residuals])
        scores, sizes = _weigh(measured, responses, weights)
        error, best = map(int, np.unravel_index((scores + priors + plain).argmax(), scores.shape))
    evidence = scores[error, best] - _weigh(measured, np.zeros((len(measured), 3)), weights)[0].max()
    # A load step can be of any size, so its usual one must not pull the estimate down.
    freedom = np.array([[1, 10 if kind == "load" else 1, 1] for kind, _ in elements])
    likeliest = freedom * _weigh(measured, responses * freedom.ravel(), weights[[error]])[1][0]
    places = np.arange(3 * len(elements))
    return EventFit(
        signatures=quickest.signatures,
        elements=elements,
        scores=scipy.special.logsumexp(scores, axis=0) + priors + plain,
        powers=(np.concatenate([way.powers for way in ways[0]]) * likeliest).sum(axis=1),
        inputs=driven[0][0] @ scipy.sparse.csr_array((likeliest.ravel(), (places, places // 3))),
        model_error=needed_error(scores[:, best]),
        evidence=float(evidence),
    )


def _local_sizes(channels: Floats) -> Floats:
    """For each channel, the size of its whole phasor's change."""
    return np.repeat(np.hypot(channels[::2], channels[1::2]), 2)


def _likely_buses(residuals: Residuals) -> Ints:
    count = len(residuals.signatures.grid.network.buses)
    white = residuals.basis / np.sqrt(residuals.variances[len(MODEL_ERRORS) // 3])[:, None]
    pairs = (white @ residuals.signatures.all[:, : 2 * count]).T.reshape(count, 2, -1)
    products = pairs @ (white @ residuals.measured)
    gains = (products * (np.linalg.pinv(pairs @ pairs.mT) @ products[..., None])[..., 0]).sum(axis=1)
    return np.sort(np.argsort(-gains)[:_MOST_BUSES])


def _weigh(measured: Floats, responses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each event's log-likelihood, and the likeliest multiples of its columns, for each row of weights."""
    left, one, other = (
        measured[:, None] - responses[:, ::3],
        responses[:, 1::3].copy(),
        responses[:, 2::3].copy(),
    )
    # Each event's precision is [[a, b], [b, c]].
    a, b, c = 1 + weights @ one**2, weights @ (one * other), 1 + weights @ other**2
    first, second, determinant = weights @ (one * left), weights @ (other * left), (a * c - b**2).clip(1)
    sizes = (c * first - b * second) / determinant, (a * second - b * first) / determinant
    misfit = weights @ left**2 - sizes[0] * first - sizes[1] * second
    scores = (np.log(weights).sum(axis=1)[:, None] - misfit - np.log(determinant)) / 2
    return scores, np.stack([np.ones_like(scores), *sizes], axis=-1)
