"""Principal components."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.solvers.eigen import leading_eigenvectors

# Past this side, an iteration for the leading axes is cheaper than a whole decomposition.
_MAX_COVARIANCE = 512


def singular_pairs(matrix: Array) -> tuple[Array, Array]:
    """Singular values, falling, and right singular vectors, in float64 from the Gram matrix."""
    ops = backend.active()
    values, vectors = ops.eigh((matrix.T @ matrix).astype(np.float64, copy=False))
    return ops.xp.sqrt(ops.xp.maximum(values[::-1], 0)), vectors[:, ::-1]


def principal_axes(points: Array, count: int, rng: np.random.Generator) -> tuple[Array, np.ndarray]:
    """Up to ``count`` leading axes, float32 (d, r), and their shares of variance on the host."""
    ops = backend.active()
    xp = ops.xp
    n, d = points.shape
    centred = points - points.mean(axis=0)
    centred /= float(xp.sqrt(xp.square(centred).sum())) or 1.0
    if min(n, d) > _MAX_COVARIANCE:
        shares, axes = leading_eigenvectors(
            lambda block: centred.T @ (centred @ block), d, min(count, d), rng
        )
    else:
        lengths, axes = singular_pairs(centred if d <= n else centred.T)
        shares, axes = lengths[:count] ** 2, axes[:, :count].astype(np.float32)
        if d > n:
            axes = centred.T @ axes * xp.where(shares > 1e-7, xp.maximum(shares, 1e-7) ** -0.5, 0)
    return axes.astype(np.float32), ops.to_host(shares)
