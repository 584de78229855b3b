"""K-medoids (Kaufman and Rousseeuw 1990): k points with the least sum of distances to all."""

from collections.abc import Sequence

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import on_host_threads
from gpuens.solvers.copies import sorted_distinct_points
from gpuens.solvers.distances import all_distances

# Distinct points must not come to lie at distance zero when their distance is squared.
_CLOSEST = np.finfo(np.float32).tiny


def k_medoids(
    points: Array, is_squared: bool, rows: Sequence[np.ndarray], ks: np.ndarray, seeds: np.ndarray
) -> list[np.ndarray]:
    """For several runs, each on its own rows of the framed points: the rows that are medoids.

    The distance is Euclidean, or its square. The runs share one matrix of them, which the back end
    makes and the host searches. A run has fewer than its k medoids if it has fewer distinct points.
    """
    from gpuens.backend.cpu.medoids import as_panels, find_medoids  # Numba is slow to import.

    ops = backend.active()
    point_of, firsts = sorted_distinct_points(points)
    # Candidates that came cluster by cluster would lead to many small swaps.
    order = np.random.default_rng(0).permutation(len(firsts))
    point_of, firsts = np.argsort(order)[point_of], firsts[order]
    distances = all_distances(points[ops.to_device(firsts)])
    if is_squared:
        ops.xp.maximum(ops.xp.square(distances, out=distances), _CLOSEST, out=distances)
        ops.xp.fill_diagonal(distances, 0)
    panels = as_panels(ops.to_host(distances))
    del distances

    def run(number: int) -> np.ndarray:
        own, counts = np.unique(point_of[rows[number]], return_counts=True)
        uniforms = np.random.default_rng(seeds[number]).random(min(ks[number], len(own)))
        return firsts[find_medoids(panels, own, counts.astype(np.float32), uniforms)]

    return on_host_threads(run, range(len(ks)), len(ks) * panels.size)
