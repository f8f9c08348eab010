"""A network with no coordinates is laid out legibly, and the same way every time."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from wam.plot.graph_layout import lay_out, neighbourhood


def lattice(rows, columns):
    at = np.arange(rows * columns).reshape(rows, columns)
    pairs = (at[:, :-1], at[:, 1:]), (at[:-1], at[1:])
    return at.size, np.concatenate([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])


def nearest(places):
    return KDTree(places).query(places, 2)[0][:, 1].min()


@pytest.mark.parametrize("shape", [(1, 11), (5, 8), (40, 50)])
def test_a_lattice_unfolds_with_its_long_side_level(shape):
    count, ends = lattice(*shape)
    places = lay_out(count, ends)
    assert np.linalg.norm(places[ends[:, 0]] - places[ends[:, 1]], axis=1).max() < 2
    assert nearest(places) > 0.5
    assert np.ptp(places[:, 0]) > np.ptp(places[:, 1])
    np.testing.assert_array_equal(places, lay_out(count, ends))


@pytest.mark.parametrize(
    ("count", "ends"),
    [(2, []), (2, [(0, 1), (1, 0)]), (9, [(0, n) for n in range(1, 9)]), (7, [(0, 1), (1, 2), (4, 5)])],
    ids=["no branch", "parallel circuits", "star", "islands"],
)
def test_no_two_buses_share_a_place(count, ends):
    assert nearest(lay_out(count, np.array(ends, dtype=int).reshape(-1, 2))) > 0.3


def test_a_neighbourhood_holds_its_centres_and_the_nearest_buses():
    count, ends = lattice(1, 30)
    assert neighbourhood(count, ends, np.array([5, 20]), 6).tolist() == [4, 5, 6, 19, 20, 21]
    assert neighbourhood(count, ends, np.array([5, 20]), 1).tolist() == [5, 20]
    assert neighbourhood(count + 1, ends, np.array([count]), 6).tolist() == [count]
