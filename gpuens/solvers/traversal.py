"""Picking the rows that lie farthest from all picked so far (Gonzalez 1985)."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import array_module
from gpuens.solvers.neighbours import nearest_neighbours

# A larger pool gives more picks for each pass over the data, and makes each pick dearer.
_POOL = 512


def squares_to_nearest(chosen: Array, points: Array) -> np.ndarray:
    """Each point's squared distance to the nearest of ``chosen``, on the host."""
    return backend.active().to_host(nearest_neighbours(chosen, 1, points)[1])[:, 0]


def farthest_first(points: Array, squares: Array, count: int, floor: float = 0.0) -> np.ndarray:
    """Up to ``count`` points, each the farthest from all that were chosen before it.

    Parameters
    ----------
    points
        float32 in a `Frame`, on the back end.
    squares
        Each point's squared distance to the nearest of those already chosen, on the host or the
        back end. It is not changed.
    floor
        The traversal ends early once no squared distance is above this. So copies are never picked.

    Returns
    -------
    The picks in order, as indices on the host.
    """
    ops = backend.active()
    squares = ops.to_host(ops.to_device(squares))
    floor = float(np.float32(floor))  # so that it compares alike in either precision
    picks: list[int] = []
    while len(picks) < count and squares.max(initial=floor) > floor:
        # Distances only shrink, so the farthest in the pool is the farthest of all for as long as
        # it is no nearer than the farthest that was left out.
        pool, left_out = np.arange(len(squares)), 0.0
        if len(squares) > _POOL:
            order = np.argpartition(-squares, _POOL)
            pool, left_out = np.sort(order[:_POOL]), squares[order[_POOL]]
        candidates = ops.to_host(points[ops.to_device(pool)]).astype(np.float64)
        remaining = squares[pool]
        batch: list[int] = []
        while len(picks) + len(batch) < count:
            best = remaining.argmax()
            if remaining[best] < left_out or remaining[best] <= floor:
                break
            batch.append(pool[best])
            remaining = np.minimum(
                remaining, cdist(candidates[[best]], candidates, "sqeuclidean")[0]
            )
        picks += batch
        if len(picks) == count or left_out <= floor:
            break
        chosen = points[ops.to_device(np.array(batch))]
        squares = np.minimum(squares, squares_to_nearest(chosen, points))
    return np.array(picks, np.int64)


def add_farthest(
    rows: Array,
    search: Callable[[Array], tuple[Array, Array]],
    pick: Callable[[Array], Array],
    n_rounds: int = 1,
) -> tuple[Array, Array]:
    """Representatives drawn at random, then the rows that they serve worst; and each row's nearest.

    The far rows are where a small cluster that the draw missed will be. ``search`` gives every
    row's nearest among some rows, and how far it is. ``pick`` chooses rows from those distances.
    """
    xp = array_module(rows)
    nearest, distances = search(rows)
    for _ in range(n_rounds):
        extra = pick(distances)
        if len(extra):
            candidates, closer = search(extra)
            nearest = xp.where(closer < distances, candidates + len(rows), nearest)
            distances, rows = xp.minimum(distances, closer), xp.concatenate([rows, extra])
    return rows, nearest
