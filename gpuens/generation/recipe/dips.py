"""Whether the data thins out between two places, as no single cloud does.

A Gaussian, uniform or exponential cloud is log-concave. So is its part in any cylinder, and so is
that part's smoothed profile along the axis, which therefore has one peak. A dip disproves this.
"""

import numpy as np

from gpuens import backend
from gpuens.backend import Array

# Positions along the axis are 0 at the first place and 1 at the second.
_BIN_EDGES = np.linspace(-1.5, 2.5, 81)
_PROBES = np.linspace(-0.3, 1.3, 33)
# The cylinder is never fitted around fewer points than this.
_FEWEST_POINTS = 10


def dip_score(
    points: Array,
    masses: np.ndarray,
    places: np.ndarray,
    share: float,
    bandwidths: tuple[float, ...],
) -> float:
    """By how many standard errors the profile falls below a peak on either side.

    The cylinder runs through the two ``places``, and takes in the ``share`` of the points that lies
    nearest to the stretch between them. ``bandwidths`` are in units of that stretch.
    """
    ops, axis = backend.active(), places[1] - places[0]
    if not (square := float(axis @ axis)):
        return 0.0
    offsets = points - ops.to_device(places[0], np.float32)
    along = ops.to_host(offsets @ ops.to_device(axis / square, np.float32))
    across = ops.to_host(ops.xp.square(offsets).sum(axis=1)) - square * along**2
    beyond = np.maximum(np.abs(along - 0.5) - 0.5, 0)
    count = min(len(points), max(_FEWEST_POINTS, int(share * len(points))))
    nearest = np.argpartition(across + square * beyond**2, count - 1)[:count]
    inside = across <= across[nearest].max()
    counts = np.histogram(along[inside], _BIN_EDGES, weights=masses[inside])[0]
    return max(_deepest_dip(counts, bandwidth) for bandwidth in bandwidths)


def _deepest_dip(counts: np.ndarray, bandwidth: float) -> float:
    middles = (_BIN_EDGES[1:] + _BIN_EDGES[:-1]) / 2
    kernels = np.exp(-np.square((middles - _PROBES[:, None]) / bandwidth) / 2)
    heights, covariances = kernels @ counts, (kernels * counts) @ kernels.T
    variances = covariances.diagonal()
    errors = np.sqrt(variances[:, None] + variances - 2 * covariances + 1e-3)
    # Entry (i, j) says how far the profile at i rises above that at j.
    rises = (heights[:, None] - heights) / errors
    return float(np.minimum(np.triu(rises).max(axis=0), np.tril(rises).max(axis=0)).max())
