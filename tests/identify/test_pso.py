import numpy as np
import pytest

from wam.core.pso import minimise, offspring


def bowl(particles):
    return ((particles - 0.3) ** 2).sum(axis=1)


def fly(fitness, infusion, iterations=200):
    rng = np.random.default_rng(0)
    start = rng.uniform(-1, 1, (30, 5))
    return minimise(fitness, start, iterations=iterations, speed_limit=0.1, infusion=infusion, rng=rng)


@pytest.mark.parametrize("infusion", [False, True])
def test_finds_the_bottom_of_a_bowl(infusion):
    search = fly(bowl, infusion)
    assert search.best == pytest.approx(0.3, abs=1e-4)
    assert len(search.curve) == 201
    assert (np.diff(search.curve) <= 0).all()
    assert search.curve[-1] == bowl(search.best[None])[0]


def test_particles_keep_to_the_speed_limit():
    seen = []
    fly(lambda particles: (seen.append(particles), bowl(particles))[1], False, 20)
    assert np.abs(np.diff(seen, axis=0)).max() == pytest.approx(0.1)


@pytest.mark.parametrize(("score", "wins"), [(-1.0, True), (1e9, False)])
def test_the_offspring_replaces_the_best_only_if_better(score, wins):
    children = []

    def fitness(particles):
        children.extend(particles[30:])
        return np.r_[bowl(particles[:30]), [score] * len(particles[30:])]

    search = fly(fitness, True, 10)
    assert len(children) == 10
    expected = children[0] if wins else fly(bowl, False, 10).best
    np.testing.assert_array_equal(search.best, expected)


def test_offspring_follow_equation_8():
    ones = np.ones((3, 100_000))
    # With both bests at 2, J is 2; mbest is 2 and x is 5, so the jump is ±0.5·3·ln(1/u), of mean size 1.5.
    jumps = offspring(5 * ones, 2 * ones, 2 * ones[0], 0.5, np.random.default_rng(0)) - 2
    assert np.abs(jumps).mean() == pytest.approx(1.5, rel=0.02)
    assert (jumps > 0).mean() == pytest.approx(0.5, abs=0.01)
    # With x at mbest there is no jump, and J lies between the two bests.
    between = offspring(ones, ones, 3 * ones[0], 0.5, np.random.default_rng(0))
    assert 1 <= between.min() < between.max() <= 3
    assert between.mean() == pytest.approx(2, abs=0.01)
