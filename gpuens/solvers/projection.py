"""Principal components."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.solvers.eigen import leading_eigenvectors

_MAX_COVARIANCE = 512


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
        gram = centred.T @ centred if d <= n else centred @ centred.T
        shares, axes = ops.eigh(gram.astype(np.float64))
        shares, axes = shares[::-1][:count], axes[:, ::-1][:, :count].astype(np.float32)
        if d > n:
            axes = centred.T @ axes * xp.where(shares > 1e-7, xp.maximum(shares, 1e-7) ** -0.5, 0)
    return axes.astype(np.float32), ops.to_host(shares)
