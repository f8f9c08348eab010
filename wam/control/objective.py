"""What tuning seeks: the best worst-case damping, and how it changes with each setting."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from wam.control.compensator import SETTINGS, SearchSpace, encode, sensitivities, state_space
from wam.control.loops import Loop, damping_ratios, fixed_part
from wam.control.reduction import ReducedPlant
from wam.core.arrays import Complexes, Floats, Ints
from wam.core.blocks import StateSpace, in_series
from wam.core.plant import WASHOUT, Compensator

PLANNING_CRITERION = 0.05
"""The least damping that planners usually accept."""
_KEPT = 0.9
"""The share of their damping that the modes outside the band must keep, unless they are better than those in it."""
_GOOD, _LOSS_SCALE = 0.1, 0.03
"""In the band, the nth weakest mode must keep that share of what the nth weakest had, or of this good damping."""
_RELIEF = 0.3
"""What is added to the damping of such a mode that has lost none, so that it is not the worst."""
ENOUGH = 0.4
"""A swing with this damping shrinks 15-fold in each cycle. More is not worth the gain that it takes."""
WORTHWHILE = 0.01
"""A new loop, or new settings, must raise the soft minimum of the damping by about this share."""
_UNSEEN, _IDLE_SHARE = 5e-5, 0.01
SOFT, SHARP = 0.08, 0.01
"""The widths of the soft minimum, as shares of the damping: for a search, and for its last steps."""
_BROAD, _BROAD_SHARE = 5, 0.08
"""A minimum this many times as wide has this weight, to keep the next modes improving when the worst cannot."""
_LEAST_PRICE = 5e-4
"""The price of a change, as a share of the damping. This one only makes the mildest of equal designs win."""
_PRICED_AT = np.asarray(2j * np.pi * np.geomspace(0.03, 3, 7), complex)
"""From the grid's frequency excursions to its fastest swings, which are what a stabiliser sees after a fault."""
_GAIN_ERRORS = (0.97, 1.03)
"""The best settings for one exact model make eigenvalues meet, and the least error parts them. So all gains vary."""
_SMALL_CHANGE, _USUAL_GAIN = 0.1, 0.4
"""A change is measured against the present response, or this share of the gain allowed. A smaller one is cheap."""
_OVERHEAD = 5000


@dataclass(frozen=True, eq=False)
class Criterion:
    """Judges the modes in a band by their damping, and the slower and faster ones by what they had before."""

    band: tuple[float, float]
    """In Hz."""
    before: Floats
    """The least damping below the band, in it and above it."""
    drift: float
    """The rate, in 1/s, up to which a steady drift is passed over. The case has one, and a washout hides it."""

    @classmethod
    def of(cls, band: tuple[float, float], spectra: Iterable[Complexes]) -> "Criterion":
        values = np.concatenate(list(spectra))
        rates = values.real[(values.imag == 0) & (damping_ratios(values) < 0)]
        drift = rates[rates < 1 / WASHOUT].max(initial=0.0) / _KEPT
        sides, ratios = _sides(band, values), _ratios(values, drift)
        return cls(band, np.array([ratios[sides == side].min(initial=1.0) for side in range(3)]), drift)

    def least_damping(self, spectra: Iterable[Complexes]) -> float:
        """Of the modes in the band, and of any that grows."""
        values = np.concatenate(list(spectra))
        ratios = _ratios(values, self.drift)
        return float(ratios[(_sides(self.band, values) == 1) | (ratios < 0)].min(initial=1.0))

    def improves(self, before: Complexes, after: Complexes) -> bool:
        """Whether the weak modes gain enough to be worth new settings, and the weakest loses nothing."""
        old, new = (soft_minimum(self.scores(values)[0])[0] for values in (before, after))
        return (
            new - old >= WORTHWHILE and self.least_damping([after]) >= self.least_damping([before]) - _UNSEEN
        )

    def scores(self, values: Complexes) -> tuple[Floats, Floats]:
        """Each eigenvalue's damping ratio, raised where it is good enough, and the slope of that."""
        sides, ratios = _sides(self.band, values), _ratios(values, self.drift)
        before = self.before[sides].clip(PLANNING_CRITERION / 10)
        spare = np.where(sides == 1, 0.0, ratios / before - _KEPT).clip(0)
        return ratios + _RELIEF * spare / (1 - _KEPT), 1 + (spare > 0) * _RELIEF / (1 - _KEPT) / before


def _ratios(values: Complexes, drift: float) -> Floats:
    return np.where((values.imag == 0) & (values.real <= drift), 1.0, damping_ratios(values))


def _sides(band: tuple[float, float], values: Complexes) -> Ints:
    return np.searchsorted(band, np.abs(values.imag) / (2 * np.pi))


def soft_minimum(scores: Floats, width: float = SOFT) -> tuple[float, Floats]:
    """A smooth stand-in for the least of the scores and `ENOUGH`, and its slope against each score.

    It is taken on a scale that is logarithmic above the planning criterion, so that its width is a share.
    """
    levels = np.arcsinh(np.append(scores, ENOUGH).clip(None, ENOUGH) / PLANNING_CRITERION)
    least, total, slopes = levels.min(), 0.0, np.zeros(len(scores))
    for wide, share in ((width, 1 - _BROAD_SHARE), (_BROAD * SOFT, _BROAD_SHARE)):
        weights = np.exp((least - levels) / wide)
        whole = (weights - weights[-1]).sum() + weights[-1]  # A mode that has enough adds nothing.
        total += share * (least - wide * np.log(whole))
        slopes += share * weights[:-1] / whole
    return float(total), slopes * (scores < ENOUGH) / np.hypot(scores, PLANNING_CRITERION)


class DampingProblem:
    """The cost of the loops' settings, over every operating point and delay, on reduced plants."""

    def __init__(
        self,
        plants: Sequence[ReducedPlant],
        loops: Sequence[Loop],
        delays: Sequence[float],
        criterion: Criterion,
    ) -> None:
        self.groups, self._criterion = np.array([loop.group for loop in loops]), criterion
        self.space = SearchSpace([loop.limits for loop in loops], self.groups.tolist())
        self._exact = [
            in_series(plant.model, fixed_part(loops, delay)) for plant in plants for delay in delays
        ]
        self._models = [(a, error * b, c, d) for a, b, c, d in self._exact for error in _GAIN_ERRORS]
        self._fixed = np.tile(np.concatenate([p.fixed for p in plants]), len(delays) * len(_GAIN_ERRORS))
        self.prices = np.full(len(loops), _LEAST_PRICE)
        self.unchanged = encode([loop.present or Compensator(0.0, ((0.0, 0.0),) * 2) for loop in loops])
        self._present = sensitivities(self.unchanged, _PRICED_AT)[..., 0]
        self._sizes = np.maximum(np.abs(self._present), [_USUAL_GAIN * loop.limits.gain for loop in loops])
        self.work = sum(_OVERHEAD + (len(a) + 2 * len(loops)) ** 2.5 for a, *_ in self._models)
        """In proportion to the time that one cost takes, which for such matrices grows more slowly than n³."""
        present, _ = criterion.scores(self._eigenvalues(self._models, self.unchanged))
        self._floors = _KEPT * np.sort(present[present < _GOOD]).clip(0)

    def _eigenvalues(self, models: Sequence[StateSpace], settings: Floats) -> Complexes:
        control = state_space(settings)
        values = np.concatenate([np.linalg.eigvals(_closed(model, control)) for model in models])
        return np.concatenate([values[values.imag >= 0], self._fixed])

    def eigenvalues(self, settings: Floats) -> Complexes:
        """Those of every plant with the loops closed, one of each conjugate pair."""
        return self._eigenvalues(self._exact, settings)

    def least_damping(self, settings: Floats) -> float:
        return self._criterion.least_damping([self.eigenvalues(settings)])

    def restored(self, settings: Floats, groups: Sequence[str]) -> Floats:
        """The settings, with these groups as they are at present."""
        return np.where(np.repeat(np.isin(self.groups, groups), SETTINGS), self.unchanged, settings)

    def idle_groups(self, settings: Floats) -> list[str]:
        """The groups whose new settings together give so little of the gain that they are better left alone."""

        def cost(groups: list[str]) -> float:
            return self.cost(self.restored(settings, groups), SHARP)

        groups, idle, best = list(dict.fromkeys(self.groups.tolist())), list[str](), cost([])
        allowed = best + _IDLE_SHARE * (cost(groups) - best)
        for group in sorted(groups, key=lambda each: cost([each])):
            if cost([*idle, group]) <= allowed:
                idle.append(group)
        return idle

    def break_even(self, settings: Floats, group: str) -> float:
        """The price of changing a group's loops at which its new settings would be no better than its present ones."""
        restored = self.restored(settings, [group])
        gained = min(self.cost(restored), self.cost(self.unchanged)) - self.cost(settings)
        paid = self.price(settings)[0] - self.price(restored)[0]
        return float(self.prices[self.groups == group][0] * (1 + max(gained, 0) / max(paid, 1e-9)))

    def cost(self, settings: Floats, width: float = SOFT) -> float:
        scores, _ = self._criterion.scores(self._eigenvalues(self._models, settings))
        return self.price(settings)[0] - self._merit(scores, width)[0]

    def _merit(self, scores: Floats, width: float) -> tuple[float, Floats]:
        """The soft minimum, less what the other modes lose of what they must keep, and its slopes.

        Without that loss, a stubborn mode is best damped by a new, weak one at its frequency, like a tuned mass.
        """
        least, slopes = soft_minimum(scores, width)
        floors, weakest = np.full(len(scores), _KEPT * _GOOD), np.argsort(scores)[: len(self._floors)]
        floors[weakest] = self._floors[: len(weakest)]
        lost, weight = (floors - scores).clip(0), 1 / (len(self._models) * _LOSS_SCALE**2)
        return least - weight * float(lost @ lost), slopes + 2 * weight * lost

    def cost_and_slopes(self, settings: Floats, width: float = SOFT) -> tuple[float, Floats]:
        """The cost, and its gradient. A change ΔK(s) in a loop moves an eigenvalue λ by its residue × ΔK(λ)."""
        control, found, residues = state_space(settings), [], []
        for model in self._models:
            (_, b, c, _), matrix = model, _closed(model, control)
            values, right = np.linalg.eig(matrix)
            inputs = np.vstack([b, np.zeros((len(matrix) - len(b), b.shape[1]))])
            driven = scipy.linalg.lu_solve(scipy.linalg.lu_factor(right, check_finite=False), inputs)
            found.append(values[upper := values.imag >= 0])
            residues.append(((c @ right[: len(b)]).T * driven)[upper])
        values = np.concatenate(found).astype(complex)
        scores, steepness = self._criterion.scores(np.concatenate([values, self._fixed]))
        least, weights = self._merit(scores, width)
        weights = (weights * steepness)[: len(values)]
        near = weights > 1e-9
        moves = np.vstack(residues)[near, :, None] * sensitivities(settings, values[near])
        moves, values, nudge = moves.reshape(-1, len(settings)), values[near], 1e-7
        # The slopes of the damping ratio along the real and the imaginary axis.
        along, across = (
            (damping_ratios(values + step) - damping_ratios(values)) / nudge for step in (nudge, 1j * nudge)
        )
        slopes = -(
            weights[near] * along @ moves.real + weights[near] * across * (values.imag > 0) @ moves.imag
        )
        price, price_slopes = self.price(settings)
        return price - least, slopes + price_slopes

    def price(self, settings: Floats) -> tuple[float, Floats]:
        """What the change in the loops' responses costs, and its gradient."""
        slopes = sensitivities(settings, _PRICED_AT) / self._sizes[..., None]
        changes = (
            slopes[..., 0] - self._present / self._sizes
        )  # A response is its own slope against the gain.
        distances = np.sqrt((np.abs(changes) ** 2).mean(axis=0) + _SMALL_CHANGE**2)
        along = (changes.conj()[..., None] * slopes).real.mean(axis=0) / distances[:, None]
        return float(self.prices @ distances), (self.prices[:, None] * along).ravel()


def _closed(plant: StateSpace, control: StateSpace) -> Floats:
    (a, b, c, _), (ak, bk, ck, dk), n = plant, control, len(plant[0])
    matrix = np.empty((n + len(ak),) * 2)
    matrix[:n, :n], matrix[:n, n:], matrix[n:, :n], matrix[n:, n:] = a + b @ dk @ c, b @ ck, bk @ c, ak
    return matrix
