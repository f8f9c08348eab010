"""Tunes loops for every operating point, and adds new ones where they do most."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wam.control.compensator import partway, rounded
from wam.control.loops import Loop, PlantModes, close_loops
from wam.control.objective import WORTHWHILE, Criterion, DampingProblem
from wam.control.reduction import reduce_plant
from wam.control.results import Contributions
from wam.control.search import polish, search
from wam.control.siting import first_settings, ranked
from wam.core.arrays import Floats
from wam.core.plant import Compensator
from wam.core.progress import Progress

Candidates = Callable[[Sequence[PlantModes]], list[Loop]]
"""The loops that could be added, given the modes that remain."""

_SHORTLIST = 6
"""How many of the loops that the residues favour are tried."""
_TRIAL_STEPS, _PROPOSED = 40, 3
_MOST_SEARCHES, _LATER_WORK = 7, 0.1
_LEAST_RISE = 1.2
"""Where there is nothing to retune, loops are added for at least this rise, even if the damping is on target."""
_LAST_RESORTS = (0.5, 0.25)
"""The shares of the mildest change that are offered if every search's fails."""
_PRICES = (1.0, 10.0)
"""The price of changing a loop after its first blame and its second, against what its change could just pay."""


class Trial(NamedTuple):
    """A loop that was tried with the others as they were."""

    loop: Loop
    start: Floats
    settings: Floats
    gained: float
    damping_ratio: float


@dataclass(frozen=True, eq=False)
class Design:
    loops: tuple[Loop, ...]
    compensators: tuple[Compensator, ...]
    contributions: Contributions | None

    def without(self, *groups: str) -> "Design":
        """The same, with these groups of units left as they were."""
        kept = [at for at, loop in enumerate(self.loops) if loop.group not in groups]
        return Design(
            tuple(self.loops[at] for at in kept),
            tuple(self.compensators[at] for at in kept),
            self.contributions,
        )


class Designer:
    """Holds the loops so far and their settings. `modes` are of the plants with those loops open."""

    def __init__(
        self,
        modes: Sequence[PlantModes],
        loops: Sequence[Loop],
        criterion: Criterion,
        delays: Sequence[float],
    ) -> None:
        self._open, self._criterion, self._delays = modes, criterion, delays
        self._delay = float(np.mean(delays))
        self.loops = list(loops)
        self._blamed: list[str] = []
        self._restraints: Counter[str] = Counter()
        self._start = np.ravel([first_settings(modes, loop, criterion, self._delay) for loop in loops])
        self._settings = self._start

    def add_loops(
        self, candidates: Candidates, most: int, target: float, progress: Progress
    ) -> dict[str, float]:
        """Add the best loop until the damping reaches the target. Returns the damping after each, by its unit."""
        damping, added = self._settle(), {}
        if not self.loops:
            target = max(target, _LEAST_RISE * damping)
        for done in range(most):
            progress("Choosing sites", done, most)
            if damping >= target:
                break
            if not (trials := self._try_loops(candidates)):
                break
            self.loops.append(trials[0].loop)
            self._start = np.concatenate([self._start, trials[0].start])
            self._settings = np.concatenate([self._settings, trials[0].settings])
            damping = added[trials[0].loop.unit] = self._settle()
        progress("Choosing sites", most, most)
        return added

    def proposals(self, candidates: Candidates, above: float) -> dict[str, float]:
        """The units where one more loop would do most, with the damping that it would give, if that is above this."""
        best = {trial.loop.unit: trial.damping_ratio for trial in reversed(self._try_loops(candidates))}
        better = (item for item in best.items() if item[1] > above)
        return dict(sorted(better, key=lambda item: -item[1])[:_PROPOSED])

    def _try_loops(self, candidates: Candidates) -> list[Trial]:
        """The most promising new loops that are worth adding, each tuned alone, best first."""
        taken = {loop.unit for loop in self.loops}
        modes = self._open
        if self.loops:
            modes = [
                PlantModes.of(close_loops(m.plant, self.loops, self._settings, self._delay)) for m in modes
            ]
        free = [loop for loop in candidates(modes) if loop.unit not in taken]
        trials = []
        for loop in ranked(modes, free, self._criterion, self._delay)[:_SHORTLIST] if free else ():
            problem = self._problem(modes, [loop])
            start = first_settings(modes, loop, self._criterion, self._delay)
            settings = polish(problem, start, _TRIAL_STEPS)
            gained = problem.cost(problem.unchanged) - problem.cost(settings)
            trials.append(Trial(loop, start, settings, gained, problem.least_damping(settings)))
        return sorted((t for t in trials if t.gained >= WORTHWHILE), key=lambda trial: -trial.gained)

    def designs(self, seed: int, progress: Progress) -> Iterator[Design]:
        """Search the settings of all the loops together. Each design is the next choice if the last is rejected.

        Each further search puts a higher price on changing the loops that have been blamed since the last. When no
        change is worth its price, or after the last search, parts of the mildest change are offered.
        """
        if not self.loops:
            return
        problem, rng = self._problem(self._open, self.loops), np.random.default_rng(seed)
        label = "Searching with PSO-QI, and polishing"
        found, reached = search(problem, self._start, [self._settings], rng, progress, label)
        tried, first_prices = list[Floats](), problem.prices.copy()

        def offer(choices: Sequence[Floats]) -> Iterator[Design]:
            for settings in choices:
                idle = problem.idle_groups(settings)
                design = Design(tuple(self.loops), rounded(settings, problem.space), reached).without(*idle)
                if design.loops:
                    self._settings = problem.restored(settings, idle)
                    tried.append(self._settings)
                    yield design

        for number in range(1, _MOST_SEARCHES + 1):
            before = len(tried)
            yield from offer(found)
            if number == _MOST_SEARCHES or len(tried) == before:
                break
            self._restraints.update(set(self._blamed))
            for group in dict.fromkeys(self._blamed):
                price = _PRICES[self._restraints[group] - 1] * problem.break_even(found[0], group)
                problem.prices[problem.groups == group] = price
            self._blamed.clear()
            known = [found[0], problem.restored(found[0], list(self._restraints))]
            label = f"Searching again for settings that pass the faults ({number})"
            found, _ = search(problem, self._start, known, rng, progress, label, _LATER_WORK)
        if tried:
            mildest = min(tried, key=lambda settings: problem.price(settings)[0])
            problem.prices = first_prices  # At the raised ones, a smaller change would count as idle.
            yield from offer(
                [problem.space.admit(partway(problem.unchanged, mildest, s)) for s in _LAST_RESORTS]
            )

    def blame(self, suspects: Sequence[str]) -> None:
        """Have the next search change the first of these groups less, or the next if that one is held already."""
        self._blamed += [group for group in suspects if self._restraints[group] < len(_PRICES)][:1]

    def _settle(self) -> float:
        """Polish the settings a little, and return the damping that they give."""
        if not self.loops:
            return self._criterion.least_damping(each.values for each in self._open)
        problem = self._problem(self._open, self.loops)
        self._settings = polish(problem, self._settings, _TRIAL_STEPS)
        return problem.least_damping(self._settings)

    def _problem(self, modes: Sequence[PlantModes], loops: Sequence[Loop]) -> DampingProblem:
        return DampingProblem([reduce_plant(m, loops) for m in modes], loops, self._delays, self._criterion)
