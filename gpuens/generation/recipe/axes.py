"""The principal axes that the default recipe and its families see wide data through."""

import math
from contextlib import nullcontext

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.backend.interface import MAX_COORDINATE
from gpuens.generation.recipe import tuning
from gpuens.solvers.neighbour_graphs import (
    FEWEST_NEIGHBOURS,
    NeighbourGraphs,
    list_length,
    neighbour_means,
)
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.projection import principal_axes
from gpuens.solvers.separation import MIN_CLUSTER_ROWS

# Up to this many columns, the products are too small to repay the threads of BLAS.
_NARROW = 128
# Rows that lie more than this many times as far out as the rest would drown the rest's variance in
# the rounding of float32, and so leave the axes to chance.
_WILD_LENGTH = 10


def axes_for(points: Array, n_clusters: int | None, rng: np.random.Generator) -> Array | None:
    """What to multiply framed points by, so that they stay in the frame; None for narrow ones."""
    xp, (n, d) = backend.active().xp, points.shape
    count = int(np.clip(n_clusters or 0, *tuning.N_AXES))
    if d <= count:
        return None
    with serial_blas() if d <= _NARROW else nullcontext():
        tame = _pulled_in(points[:: -(-n // tuning.POINTS_FOR_AXES)])
        axes = principal_axes(tame, count, rng)[0]
        if FEWEST_NEIGHBOURS < n <= tuning.MOST_ROWS_FOR_WEIGHTING:
            weights = _column_weights(tame, tame @ axes, n_clusters or 1)
            axes = principal_axes(tame * weights, count, rng)[0] * weights[:, None]
        longest = float(xp.abs(points @ axes).max())
    return axes / 2 ** max(0, math.frexp(longest / MAX_COORDINATE)[1])


def _pulled_in(points: Array) -> Array:
    """Framed points, with the few that lie far beyond the rest moved towards the origin."""
    xp = backend.active().xp
    lengths = xp.sqrt(xp.square(points).sum(axis=1))
    n_wild = max(MIN_CLUSTER_ROWS, int(tuning.WILD_SHARE * len(points)))
    limit = _WILD_LENGTH * float(xp.sort(lengths)[-1 - min(n_wild, len(points) // 2)])
    if not 0 < limit < float(lengths.max()):
        return points
    return points * (limit / xp.maximum(lengths, limit))[:, None]


def _column_weights(points: Array, projected: Array, n_clusters: int) -> Array:
    """A column counts more if it is alike in neighbouring rows (after He, Cai and Niyogi 2005).

    Every column also gets the mean weight, so none is lost to a poor first guess of the neighbours.
    """
    xp = backend.active().xp
    lists = NeighbourGraphs(*nearest_neighbours(projected, list_length(len(points), n_clusters)))
    centred = points - points.mean(axis=0)
    around = neighbour_means(lists.graph(lists.self_tuned(15)), centred)
    variances = xp.square(centred).sum(axis=0) + 1e-20
    shared = xp.maximum((centred * around).sum(axis=0), 0)
    return xp.minimum(shared / variances, 1) + (float(shared.sum() / variances.sum()) + 1e-3)
