"""Finds channels that were joined into one mode only because they swing at the same frequency."""

from collections.abc import Sequence

import numpy as np
import scipy  # scipy.signal is slow to load, and so loads on first use.

from wam.core.arrays import Bools, Complexes, Floats
from wam.modes.poles import Pole

_NOTABLE = 0.2
"""A channel takes part in a mode if it swings this much, against its own movement, beside the one that swings most."""
_INCOHERENT = 0.3
"""Two channels that show one mode have a coherence near 1 around it. Unrelated ones have 1 over the bins."""
_FEWEST_BINS = 12
_BAND_BINS = (32, 128)
"""Narrow bands show a shared mode, and wide ones a faint shared background."""
_FALSE_LINKS = 1e-3
"""The chance that a channel is linked to an unrelated one."""


def unrelated_channels(channels: Floats, rate_hz: float, poles: Sequence[Pole]) -> Bools | None:
    """Mark the channels that have no link with a mode's leading one, if the mode gives one of them a swing."""
    if channels.shape[1] < 2 or not poles:
        return None
    steps = np.nan_to_num(np.diff(channels, axis=0))
    size = steps.std(axis=0) + 1e-300
    spectra = np.fft.rfft(steps / size * scipy.signal.windows.tukey(len(steps), 0.1)[:, None], axis=0)
    omega = 2 * np.pi * np.fft.rfftfreq(len(steps), 1 / rate_hz)
    for pole in poles:
        swings = np.nan_to_num(np.abs(pole.vector)) / size
        leader, distance = int(swings.argmax()), np.abs(omega - pole.value.imag)
        near = spectra[np.argsort(distance)[: max(_FEWEST_BINS, np.sum(distance < 2 * abs(pole.value.real)))]]
        powers = np.square(np.abs(near)).sum(axis=0) + 1e-300
        coherence = np.abs(near[:, leader].conj() @ near) ** 2 / (powers * powers[leader])
        if (suspect := (swings > _NOTABLE * swings[leader]) & (coherence < _INCOHERENT)).any():
            apart = ~_linked(spectra, coherence > 1 - _INCOHERENT)
            if (apart & suspect).any():
                return apart
    return None


def _linked(spectra: Complexes, group: Bools) -> Bools:
    """Grow a group by every channel whose phase follows a member's in some band."""
    phases = spectra / (np.abs(spectra) + 1e-300)
    waiting, group = np.flatnonzero(group).tolist(), group.copy()
    while waiting and not group.all():
        others = np.flatnonzero(~group)
        turns = phases[:, others] * phases[:, [waiting.pop()]].conj()
        sums = np.cumsum(turns, axis=0)
        # By chance, each band's score is exponential with a mean of 1.
        scores = [np.abs(sums[bins:] - sums[:-bins]) ** 2 / bins for bins in _BAND_BINS if bins < len(sums)]
        least = np.log(len(sums) * len(group) / _BAND_BINS[0] / _FALSE_LINKS)
        joined = others[np.vstack([np.zeros(len(others)), *scores]).max(axis=0) > least]
        group[joined] = True
        waiting += joined.tolist()
    return group
