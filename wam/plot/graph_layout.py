"""Places the buses of a network that has no coordinates, so that distance on paper follows distance in branches.

The method is stress majorisation. In a large network, each bus keeps its
distance only from its near neighbours and from a few pivots that stand for the rest, so the work is linear.
"""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from wam.core.arrays import Floats, Ints
from wam.core.linear_grid import Sparse

_PIVOTS = 100
_NEAR = 3
"""In branches."""
_ROUNDS = 150


def lay_out(count: int, ends: Ints) -> Floats:
    """The x and y of each bus, with branches about 1 long and the long side level. It is the same every time."""
    if count < 2:
        return np.zeros((count, 2))
    graph = _joined(_graph(count, ends))
    pivots, hops = _pivots(graph)
    rows, columns, lengths, weights = _springs(graph, pivots, hops)
    # Classical scaling gives the start. The jitter parts buses that have the same neighbours.
    squares = hops.T**2 - (hops**2).mean(axis=1)
    start = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), full_matrices=False)[0][:, :2]
    start *= np.where((np.arange(count) @ start) < 0, -1, 1)
    points = (start / np.ptp(start, axis=0).max() * hops.max()) @ [1, 1j]
    points += np.random.default_rng(0).normal(0, 0.1, (count, 2)) @ [1, 1j]
    means = scipy.sparse.csr_array((weights / np.bincount(rows, weights)[rows], (rows, np.arange(len(rows)))))
    for _ in range(_ROUNDS):
        others = points[columns]
        apart = points[rows] - others
        points += 0.9 * (means @ (others + apart * (lengths / (np.abs(apart) + 1e-9))) - points)
    points -= points.mean()
    points *= np.exp(-0.5j * np.angle((points**2).sum()))
    return np.column_stack([points.real, points.imag])


def neighbourhood(count: int, ends: Ints, centres: Ints, most: int) -> Ints:
    """These buses and those nearest to them, in order, up to `most` in all."""
    hops = dijkstra(_graph(count, ends), indices=centres, min_only=True)
    nearest = np.argsort(hops, kind="stable")[: max(most, len(set(centres)))]
    return np.sort(nearest[np.isfinite(hops[nearest])])


def _graph(count: int, ends: Ints) -> Sparse:
    links = scipy.sparse.csr_array((np.ones(len(ends)), tuple(ends.T.astype(np.int32))), shape=(count, count))
    return (links + links.T).sign()


def _joined(graph: Sparse) -> Sparse:
    """Chain the islands together by unseen links, so that they lie side by side."""
    count, island = connected_components(graph)
    fringe = np.lexsort((graph.sum(axis=1), island))
    firsts = np.searchsorted(island[fringe], np.arange(count))
    seconds = np.minimum(firsts + 1, np.r_[firsts[1:], len(fringe)] - 1)
    return graph + 1.5 * _graph(len(fringe), np.column_stack([fringe[seconds[:-1]], fringe[firsts[1:]]]))


def _pivots(graph: Sparse) -> tuple[Ints, Floats]:
    """Buses that are spread far apart, and a row of distances from each."""
    pivots, rows, nearest = [], [], np.full(graph.shape[0], np.inf)
    for _ in range(min(_PIVOTS, graph.shape[0])):
        pivots.append(int(nearest.argmax()))
        rows.append(dijkstra(graph, indices=pivots[-1]))
        nearest = np.minimum(nearest, rows[-1])
    return np.array(pivots), np.array(rows)


def _springs(graph: Sparse, pivots: Ints, hops: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """For each spring: the bus that it moves, the bus that it pulls towards, its length and its stiffness."""
    count = graph.shape[0]
    reach = within = scipy.sparse.eye_array(count, format="csr")
    for _ in range(_NEAR if count > len(pivots) else 0):
        reach = (reach + reach @ graph).sign()
        within = within + reach
    near = scipy.sparse.coo_array(within - scipy.sparse.diags_array(within.diagonal()))
    near.eliminate_zeros()
    which, far = np.nonzero(hops > (_NEAR if near.nnz else 0))
    stands_for = np.bincount(hops.argmin(axis=0), minlength=len(pivots))
    lengths = np.r_[_NEAR + 1 - near.data, hops[which, far]]
    weights = np.r_[np.ones(near.nnz), stands_for[which]] / lengths**2
    return np.r_[near.row, far], np.r_[near.col, pivots[which]], lengths, weights
