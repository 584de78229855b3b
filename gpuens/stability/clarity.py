"""How clear and how telling the members' clusters are. None of this needs a reference."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.criteria import moments_of
from gpuens.stability.misfit import neighbours_of

# Each member is judged on at most so many rows. Between them, the members see far more.
_MAX_HELD_OUT = 200


def size_entropy(table: LabelTable) -> float:
    """The entropy of a typical member's cluster sizes: log k if they are equal, and else less."""
    sizes = backend.to_host(table.cluster_sizes)
    owners = np.repeat(np.arange(table.n_members), table.n_labels)
    shares = sizes / np.maximum(np.bincount(owners, sizes), 1)[owners]
    return float(np.median(np.bincount(owners, entr(shares), table.n_members)))


def held_out_silhouette(points: Array, table: LabelTable, rng: np.random.Generator) -> float:
    """How much nearer the rows that a typical member left out are to one centre than to the next.

    It is 1 − a / b for those two distances. A cluster that was fitted to an outlier, or to a chance
    lump, earns nothing from rows that it has not seen. If none was left out, all rows count.
    """
    ops = backend.active()
    xp = ops.xp
    sums = table.sum_over_rows(moments_of(points))
    exists = np.arange(max(2, table.n_labels.max())) < table.n_labels[:, None]
    centres = xp.full((*exists.shape, points.shape[1]), np.nan)
    centres[ops.to_device(exists)] = sums[:, 2:] / xp.where(sums[:, :1] > 0, sums[:, :1], np.nan)
    rows = points[ops.to_device(_held_out_rows(table, rng))].astype(np.float64)
    squares = xp.square(rows).sum(axis=2)[:, :, None] - 2 * rows @ centres.transpose(0, 2, 1)
    squares += xp.square(centres).sum(axis=2)[:, None]
    # The NaN of a missing centre sorts last, so a member with one cluster gets 0.
    nearest, second = np.sort(ops.to_host(squares), axis=2).transpose(2, 0, 1)[:2].clip(0)
    ratios = np.divide(nearest, second, out=np.ones_like(nearest), where=second > 0)
    return float(np.median(1 - np.sqrt(ratios).mean(axis=1)))


def _held_out_rows(table: LabelTable, rng: np.random.Generator) -> np.ndarray:
    """Equally many for each member, in a random order, since files are often sorted by class."""
    order = rng.permutation(table.n_rows)
    is_seen = backend.to_host(table.labels >= 0)[:, order]
    count = min(table.n_rows - is_seen.sum(axis=1).max() or table.n_rows, _MAX_HELD_OUT)
    return order[is_seen.argsort(axis=1, kind="stable")[:, :count]]


def count_islands(points: Array) -> int:
    """How many groups of distinct points have all their nearest neighbours among themselves."""
    ops = backend.active()
    firsts = distinct_points(points)[1]
    if len(firsts) == 1:
        return 1
    neighbours = ops.to_host(neighbours_of(points[ops.to_device(firsts)]))
    n, each = neighbours.shape
    graph = csr_array((np.ones(n * each), neighbours.ravel(), np.arange(n + 1) * each), (n, n))
    return int(connected_components(graph, directed=False)[0])
