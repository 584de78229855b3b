"""Exact nearest-neighbour search."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.inputs.arguments import check_count

_CELL = 64


def nearest_neighbours(
    points: Array, n_neighbors: int, queries: Array | None = None
) -> tuple[Array, Array]:
    """Each query's nearest points: int32 indices and float32 squared distances, nearest first.

    ``points`` and ``queries`` are float32 in one `Frame`. Without ``queries`` the points ask, and
    none is its own neighbour. Of equally near points, the lower index comes first.
    """
    ops = backend.active()
    k = check_count("n_neighbors", n_neighbors)
    available = len(points) - (queries is None)
    if k > available:
        raise ValueError(f"n_neighbors={k} is more than the {available} points to choose from.")
    if queries is not None and queries.shape[1] != points.shape[1]:
        raise ValueError(
            f"The queries have {queries.shape[1]} features, and the points {points.shape[1]}."
        )
    n_queries = len(points if queries is None else queries)
    if not n_queries:
        return ops.xp.empty((0, k), np.int32), ops.xp.empty((0, k), np.float32)
    require_memory(
        16 * n_queries * k, f"Listing {k:,} neighbours of {n_queries:,} rows", "Lower n_neighbors."
    )
    return ops.nearest_neighbours(points, k, queries)


def local_order(points: Array) -> Array:
    """An order of framed points in which most lie near their neighbours, as caches like."""
    xp = backend.active().xp
    if len(points) <= _CELL:
        return xp.arange(len(points))
    seeds = points[::_CELL]
    return xp.argsort(
        nearest_neighbours(seeds[local_order(seeds)], 1, points)[0][:, 0], kind="stable"
    )
