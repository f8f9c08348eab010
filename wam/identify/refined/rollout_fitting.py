"""Fits a linear model and one network together, to the errors of their own predictions several steps ahead.

Each step of the optimiser reads a small random batch, so the cost does not grow with the training set.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.identify.dynamics import Dynamics
from wam.identify.refined.design import Design
from wam.identify.refined.soap import Soap
from wam.identify.srn_pso.simd import Singles

DECAY = 0.2
"""The weight decay for each unit of learning rate. It removes the random start from directions of no use."""

_SAMPLED_ROWS = 20_000
"""The rows from which the starting model and the whitening are found."""
_FLOOR = 1e-4
"""The least variance that whitening assumes, as a share of the mean. Below it a direction holds only noise."""
_MOST_COMPONENTS = 256
_ERROR_MEMORY = 0.1
"""How far each batch moves a record's running error. Ten batches average over its quiet and busy moments."""
_LEAST_ERROR = 5e-4
"""An NMSE under this counts as good enough, so that the most nearly linear records do not take all the effort."""
_CLIP = 2.0
"""A gradient is cut to this many times the usual size, since one diverging prediction can undo much training."""
_POWER = 0.85
"""A record counts as its error to the minus this. At 1 the fit would lower the geometric mean, and at 0 the mean."""
_HUBER = 10
"""Beyond this many times a record's usual squared error, a prediction's error counts only linearly."""
_WARMING_UPDATES = 50
"""The learning rate rises over these, while the optimiser has seen too few gradients to scale them."""


@dataclass(frozen=True)
class Stage:
    updates: int
    steps: int
    """How many samples ahead each prediction runs."""
    batch: int
    rate: float
    """The greatest learning rate. It falls to zero by the stage's end."""


class RolloutFitter:
    """Holds the weights between stages. `records` has scaled samples by record, time and channel."""

    def __init__(self, records: Floats, outputs: int, lags: int, design: Design, seed: int) -> None:
        self._records, self._outputs, self._lags, self._design = (
            records.astype(np.float32),
            outputs,
            lags,
            design,
        )
        self._random = random = np.random.default_rng(seed)
        self._channels = channels = records.shape[2]
        self._inputs = inputs = channels - outputs
        self._warmup = max(lags, design.window + design.taps - 1)
        self._variances = records[:, :, inputs:].var(axis=1).mean(axis=1)

        which, rows = self._draw(_SAMPLED_ROWS, lags + 1)
        rows = rows.reshape(len(rows), -1) / np.sqrt(self._variances[which] / self._variances.mean())[:, None]
        past, targets = rows[:, :-outputs], rows[:, -outputs:]
        self._white = _whitener(past, past.shape[1])
        self._read = _whitener(past[:, (lags - design.window) * channels :], _MOST_COMPONENTS)
        white = past @ self._white
        start = np.linalg.solve(
            white.T @ white + 1e-3 * len(white) * np.eye(white.shape[1]), white.T @ targets
        )
        self._unit = float(np.std(targets - white @ start))
        """The size of the linear model's errors. The weights that make outputs are in this unit."""
        self._start = (self._white @ start).astype(np.float32)
        hidden, read = design.hidden, self._read.shape[1] + 1
        shapes = (
            (white.shape[1] + 1, outputs),
            (read, 2 * hidden),
            (hidden, hidden),
            (hidden, design.taps * outputs),
        )
        spreads = (0, 0.5 / np.sqrt(read), 0.3 / np.sqrt(hidden), 0.001)
        self._weights = [
            random.normal(0, s, shape).astype(np.float32) for s, shape in zip(spreads, shapes, strict=True)
        ]
        self._weights[1][-1, hidden:] += 1  # The gates start open.
        self._weights[1][-1, :hidden] = random.normal(0, 0.5, hidden)

    def _draw(self, count: int, length: int) -> tuple[Ints, Singles]:
        which = self._random.integers(len(self._records), size=count)
        starts = self._random.integers(self._records.shape[1] - length + 1, size=count)
        return which, self._records[which[:, None], starts[:, None] + np.arange(length)]

    def fit(self, stage: Stage, tick: Callable[[], None]) -> None:
        """Lower a mean over the records that lies between the plain and the geometric mean of their NMSE."""
        optimisers = [Soap(weights) for weights in self._weights]
        errors, shape, usual = np.full(len(self._records), 0.05), np.ones(stage.steps), np.inf
        for update in range(stage.updates):
            tick()
            which, rows = self._draw(stage.batch, self._warmup + stage.steps)
            misses, backward = self._roll_out(rows)
            # Each step ahead counts against the root of its usual error, so that the first ones stay exact.
            squares = np.square(misses).mean(axis=2) / self._variances[which]
            share = (errors[which] + _LEAST_ERROR) ** -_POWER
            own = (squares / shape[:, None]).mean(axis=0)
            share = share / np.sqrt(1 + own / (_HUBER * errors[which] + _LEAST_ERROR))
            by_step = squares @ share
            shape += 0.02 * ((by_step / by_step[-1]) ** 0.5 - shape)
            errors[which] += _ERROR_MEMORY * (np.minimum(own, 1) - errors[which])
            pulls = share / self._variances[which] / shape[:, None] / squares.size
            gradients = backward(misses * pulls[:, :, None].astype(np.float32))
            size = float(np.sqrt(sum(np.vdot(g, g) for g in gradients)))
            if not 0 < size < np.inf:
                continue
            kept = min(size, _CLIP * usual)
            usual = size if usual == np.inf else usual + 0.05 * (kept - usual)
            rate = stage.rate * min((update + 1) / _WARMING_UPDATES, 1, 1.5 * (1 - update / stage.updates))
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient * np.float32(kept / size), rate)
            for weights in self._weights[1:]:
                weights *= 1 - rate * DECAY

    def _plain_weights(self) -> tuple[Singles, Singles, Singles, Singles, Singles, Singles]:
        """Return the weights on the samples themselves: linear, its constant, first, its constant, recurrent, last."""
        linear, first, recurrent, last = self._weights
        plain = self._start + self._white @ linear[:-1] * self._unit
        return (
            plain,
            linear[-1] * self._unit,
            self._read @ first[:-1],
            first[-1],
            recurrent,
            last * self._unit,
        )

    def _roll_out(self, rows: Singles) -> tuple[Singles, Callable[[Singles], list[Singles]]]:
        """Predict the rows after the warm-up. Return the errors by step, and the map from their pull to gradients."""
        linear, constant, first, bias, recurrent, last = self._plain_weights()
        outputs, channels, warmup, (batch, length, _) = (
            self._outputs,
            self._channels,
            self._warmup,
            rows.shape,
        )
        hidden, taps, steps = self._design.hidden, self._design.taps, length - warmup
        flat, lead = rows.reshape(batch, -1).copy(), taps - 1
        ends = [(warmup - lead + i) * channels + self._inputs for i in range(lead + steps)]
        read, past = (
            np.empty((len(ends), batch, len(first)), np.float32),
            np.empty((steps, batch, len(linear)), np.float32),
        )
        early, late, gates, gated = np.empty((4, len(ends), batch, hidden), np.float32)
        terms = np.zeros((batch, (len(ends) + lead) * outputs), np.float32)
        misses = np.empty((steps, batch, outputs), np.float32)
        of_units, of_gates = first[:, :hidden].copy(), first[:, hidden:].copy()
        for i, end in enumerate(ends):
            read[i] = flat[:, end - len(first) : end]
            drive = read[i] @ of_units
            drive += bias[:hidden]
            drive += np.tanh(drive, out=early[i]) @ recurrent
            np.add(read[i] @ of_gates, bias[hidden:], out=gates[i])
            np.multiply(np.tanh(drive, out=late[i]), gates[i], out=gated[i])
            terms[:, i * outputs : (i + taps) * outputs] += gated[i] @ last
            if i >= lead:
                past[i - lead] = flat[:, end - len(linear) : end]
                predicted = past[i - lead] @ linear + constant + terms[:, i * outputs : (i + 1) * outputs]
                misses[i - lead] = predicted - flat[:, end : end + outputs]
                flat[:, end : end + outputs] = np.clip(predicted, -10, 10)

        def backward(pulls: Singles) -> list[Singles]:
            on_flat, on_terms = np.zeros_like(flat), np.zeros_like(terms)
            on_taps = np.empty((len(ends), batch, taps * outputs), np.float32)
            on_last, on_recurrent = last.T.copy(), recurrent.T.copy()
            for i, end in reversed(list(enumerate(ends))):
                if i >= lead:
                    pulls[i - lead] += on_flat[:, end : end + outputs]
                    on_terms[:, i * outputs : (i + 1) * outputs] = pulls[i - lead]
                    on_flat[:, end - len(linear) : end] += pulls[i - lead] @ linear.T
                on_taps[i] = on_terms[:, i * outputs : (i + taps) * outputs]
                pull = on_taps[i] @ on_last
                # From here `late` holds the pull on the gates, and `gates` that on the second recurrence.
                gates[i] *= pull * (1 - np.square(late[i]))
                late[i] *= pull
                drives[i] = gates[i] + (gates[i] @ on_recurrent) * (1 - np.square(early[i]))
                if i > lead:
                    on_flat[:, end - len(first) : end] += drives[i] @ of_units.T + late[i] @ of_gates.T
            on_linear = np.vstack([self._white.T @ _outer(past, pulls), pulls.sum(axis=(0, 1))]) * self._unit
            on_first = [
                np.vstack([self._read.T @ _outer(read, p), p.sum(axis=(0, 1))]) for p in (drives, late)
            ]
            return [on_linear, np.hstack(on_first), _outer(early, gates), _outer(gated, on_taps) * self._unit]

        drives = np.empty_like(early)
        return misses, backward

    def dynamics(self) -> Dynamics:
        """Return the model as it stands, with no leash yet, and no whitener for adapting."""
        linear, constant, first, bias, recurrent, last = self._plain_weights()
        design = self._design
        weights = np.hstack([linear.T, constant[:, None], np.tile(np.eye(self._outputs), design.taps)])
        model = Dynamics.linear(
            self._lags, self._inputs, np.ascontiguousarray(weights), np.eye(weights.shape[1])
        )
        networks = {"first": np.vstack([first, bias]), "recurrent": recurrent.copy(), "last": last.T.copy()}
        return model._replace(window=design.window, taps=design.taps, **networks)  # type: ignore[arg-type]


def _outer(left: Singles, right: Singles) -> Singles:
    return left.reshape(-1, left.shape[-1]).T @ right.reshape(-1, right.shape[-1])


def _whitener(rows: Floats, most: int) -> Singles:
    sizes, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    return np.asarray(
        (directions / np.sqrt(np.maximum(sizes, 0) + _FLOOR * sizes.mean()))[:, -most:], np.float32
    )
