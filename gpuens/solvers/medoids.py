"""K-medoids (Kaufman and Rousseeuw 1990): k points with the least sum of distances to all."""

from collections.abc import Callable, Sequence

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import on_host_threads
from gpuens.solvers.copies import sorted_distinct_points
from gpuens.solvers.distances import all_distances, reach_of

# Distinct points must not come to lie at distance zero in the metric.
_CLOSEST = np.finfo(np.float32).tiny


def k_medoids(
    points: Array,
    metric: Callable[[np.ndarray], np.ndarray] | None,
    rows: Sequence[np.ndarray],
    ks: np.ndarray,
    seeds: np.ndarray,
) -> list[np.ndarray]:
    """For several runs, each on its own rows of the framed points: the rows that are medoids.

    Distances are Euclidean, unless a ``metric`` gives them from the squares, by a straight line.
    The runs share one matrix of them, which the back end makes and the host searches. A run has
    fewer than its k medoids if it has fewer distinct points.
    """
    from gpuens.backend.cpu.medoids import as_panels, find_medoids  # Numba is slow to import.

    ops = backend.active()
    point_of, firsts = sorted_distinct_points(points)
    # Candidates that came cluster by cluster would lead to many small swaps.
    order = np.random.default_rng(0).permutation(len(firsts))
    point_of, firsts = np.argsort(order)[point_of], firsts[order]
    distances = all_distances(points[ops.to_device(firsts)])
    if metric is not None and len(firsts) > 1:
        _measure_by(metric, distances, reach_of(points))
    panels = as_panels(ops.to_host(distances))
    del distances

    def run(number: int) -> np.ndarray:
        own, counts = np.unique(point_of[rows[number]], return_counts=True)
        uniforms = np.random.default_rng(seeds[number]).random(min(ks[number], len(own)))
        return firsts[find_medoids(panels, own, counts.astype(np.float32), uniforms)]

    return on_host_threads(run, range(len(ks)), len(ks) * panels.size)


def _measure_by(metric: Callable[[np.ndarray], np.ndarray], distances: Array, unit: float) -> None:
    """Put the metric's distances in place of Euclidean ones, through the two ends of its line.

    The line need not pass through zero, since an embedding may add a constant to every square.
    Left in, that would draw the medoids to the rows that have copies.
    """
    xp = backend.active().xp
    squares = xp.square(distances, out=distances)
    most = float(squares.max())
    xp.fill_diagonal(squares, most)
    least = float(squares.min())
    low, high = metric(np.array([least, most]) * unit**2)
    if high > low:
        squares -= least
        squares += low * (most - least) / (high - low)
    xp.maximum(squares, _CLOSEST, out=squares)
    xp.fill_diagonal(squares, 0)
