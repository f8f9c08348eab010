import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from wam import WamError
from wam.grid import Experiment
from wam.grid.experiment.probing import REGISTER_BITS, TAPS, prbs


def power_of_x(exponent, modulus):
    """x^exponent modulo a polynomial over GF(2), with polynomials as bit patterns."""

    def times(a, b):
        product = 0
        while b:
            product ^= a * (b & 1)
            a, b = a << 1, b >> 1
            a ^= modulus * (a >> REGISTER_BITS)
        return product

    result = 1
    for bit in bin(exponent)[2:]:
        result = times(times(result, result), 2 if bit == "1" else 1)
    return result


def test_the_sequence_has_maximum_length():
    bits = (prbs(500, seed=3, machine=0) > 0).astype(int)
    feedback = sum(bits[tap : tap + 500 - REGISTER_BITS] for tap in (0, *TAPS)) % 2
    assert (bits[REGISTER_BITS:] == feedback).all()

    polynomial = sum(1 << power for power in (REGISTER_BITS, *TAPS, 0))
    period, primes = 2**64 - 1, (3, 5, 17, 257, 641, 65537, 6700417)
    assert np.prod(primes, dtype=object) == period
    assert power_of_x(period, polynomial) == 1
    assert all(power_of_x(period // prime, polynomial) != 1 for prime in primes)


def test_no_two_machines_or_seeds_share_a_stretch():
    signals = [prbs(3000, seed, machine) for seed in range(10) for machine in range(4)]
    windows = np.packbits(np.vstack([sliding_window_view(signal > 0, 64) for signal in signals]), axis=1)
    assert len(np.unique(windows, axis=0)) == len(windows)
    assert np.abs(np.corrcoef(signals) - np.eye(40)).max() < 0.09


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"duration": 0}, "duration: must be above 0"),
        ({"rate": float("nan")}, "rate: must be above 0"),
        ({"amplitude": -0.1}, "amplitude"),
        ({"bit": 0.25}, r"bit: 0\.25 s is not a whole number of samples.*Use 0\.3 s"),
        ({"duration": 1e12}, "over 2e.09 values"),
    ],
)
def test_impossible_settings_are_refused_by_name(settings, message):
    with pytest.raises(WamError, match=message):
        Experiment(**settings)
