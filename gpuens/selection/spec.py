"""SPEC (Zhao and Liu 2007), for members as nominal features."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.consensus.methods.bipartite import cluster_gram
from gpuens.selection.pool import Pool
from gpuens.selection.quality import cluster_volumes, explained_squares
from gpuens.solvers.eigen import leading_eigenvectors


def spec_scores(pool: Pool) -> np.ndarray:
    """How well each member's indicators align with the co-association graph's eigenvectors.

    Over the K − 1 leading non-trivial eigenvectors, this sums the eigenvalue times the squared
    cosine between the eigenvector and the span of the member's centred indicators. A finer member
    spans more whatever it holds, so the sum is divided by √(k − 1).
    """
    ops = backend.active()
    xp = ops.xp
    table = pool.table
    sizes = table.cluster_sizes[:, None]
    weights = table.row_weights.astype(np.float32)[:, None]
    gram = cluster_gram(table, table.row_weights / table.sum_over_clusters(table.cluster_sizes))
    trivial = sizes / xp.sqrt(xp.square(sizes).sum())

    # Hᵀ D⁻¹ H has the spectrum of the normalised H Hᵀ, on the clusters' side.
    def multiply(block: Array) -> Array:
        return gram(block) - trivial * (trivial * block).sum(axis=0)

    values, vectors = leading_eigenvectors(
        multiply, table.n_clusters, pool.n_classes - 1, pool.new_rng()
    )
    # The samples' eigenvector is D^(-1/2) H u / √λ, so the weight λ cancels out.
    vectors = vectors * (values > 1e-6)
    sums = table.sum_over_rows(table.sum_over_clusters(vectors) * weights)
    aligned = explained_squares(table, sums, cluster_volumes(table))
    return aligned / np.sqrt(table.n_labels - 1)
