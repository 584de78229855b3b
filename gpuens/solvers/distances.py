"""All the distances among a few thousand points, and trees over them."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks, row_chunks
from gpuens.solvers.linkage import Tree, agglomerate

_CLOSEST = 1e-30


def reach_of(points: Array) -> float:
    """The largest distance from the origin, or 1 if all points lie on it."""
    xp = backend.active().xp
    return float(xp.square(points.astype(np.float64, copy=False)).sum(axis=1).max()) ** 0.5 or 1.0


def all_distances(points: Array) -> Array:
    """Euclidean, in float32, between distinct points near the origin.

    They are divided by `reach_of` the points, so that their unit leaves no trace.
    """
    xp = backend.active().xp
    n, points = len(points), points.astype(np.float64)
    points /= reach_of(points)
    norms = xp.square(points).sum(axis=1)
    distances = xp.empty((n, n), np.float32)

    def fill(rows: slice) -> None:
        upto = slice(rows.stop)
        squares = (-2 * points[rows]) @ points[upto].T
        squares += norms[rows, None] + norms[upto]
        block = xp.sqrt(xp.maximum(squares, _CLOSEST**2, out=squares)).astype(np.float32)
        # The linkage kernels need exact symmetry, which a product does not promise.
        block[:, rows] = xp.maximum(block[:, rows], block[:, rows].T)
        distances[rows, upto], distances[upto, rows] = block, block.T

    map_row_chunks(fill, n, 8 * n, min_rows=max(64, min(256, points.shape[1])))
    xp.fill_diagonal(distances, 0)
    return distances


def link_by_distance(distances: Array, counts: np.ndarray, rule: str) -> Tree:
    """The tree over points that each stand for ``counts`` copies. ``rule`` may be ``"ward"``."""
    ops = backend.active()
    sizes, similarity = ops.to_device(counts, np.float32), -distances
    if rule == "ward":
        similarity *= distances
        for rows in row_chunks(len(counts), 8 * len(counts)) if counts.max() > 1 else ():
            similarity[rows] *= 2 / (1 / sizes[rows, None] + 1 / sizes)
    return agglomerate(similarity, sizes, rule)
