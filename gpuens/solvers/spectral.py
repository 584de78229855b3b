"""Normalised cuts."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.solvers.eigen import leading_eigenvectors
from gpuens.solvers.kmeans import best_kmeans


def normalized_cut(similarity: Array, n_parts: int, rng: np.random.Generator) -> Array:
    """Cut a dense float32 graph by k-means on its generalised eigenvectors (Shi and Malik 2000)."""
    xp = backend.active().xp
    n_parts = min(n_parts, len(similarity))
    scale = 1 / xp.sqrt(similarity.sum(axis=1, keepdims=True))
    _, vectors = leading_eigenvectors(
        lambda block: scale * (similarity @ (scale * block)), len(similarity), n_parts, rng
    )
    return best_kmeans(vectors * scale, n_parts, rng)
