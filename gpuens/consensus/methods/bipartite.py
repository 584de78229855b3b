"""Spectral methods on the graph between samples and clusters, solved on the cluster side.

With B = H diag(w), the samples' eigenvectors follow from those of the C × C matrix Bᵀ D⁻¹ B (the
transfer cut of Li, Wu and Chang 2012). So the cost is linear in n, and nothing is approximated.

K-means runs on the generalised eigenvectors as they are. The papers scale rows to unit length,
which lets the noise within a large cluster outweigh a small one. Unscaled, a small cluster lies far
out and loses its less certain rows, so those borders are settled by co-association afterwards.
"""

from collections.abc import Callable

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.consensus.cluster_graph import graph_clusters
from gpuens.consensus.registry import Cut, register
from gpuens.consensus.support import settle_unequal_borders
from gpuens.ensemble import entropy, matrices
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.eigen import leading_eigenvectors
from gpuens.solvers.kmeans import best_kmeans

# Past this many clusters, a product through H is cheaper than one with a dense matrix.
_MAX_DENSE_CLUSTERS = 4096


def cluster_gram(table: LabelTable, row_factors: Array) -> Callable[[Array], Array]:
    """Multiplication by Hᵀ diag(row_factors) H: as a matrix if that is cheaper, else through H."""
    ops = backend.active()
    if table.n_clusters > _MAX_DENSE_CLUSTERS or table.n_clusters**2 > 4 * table.labels.size:
        factors = row_factors.astype(np.float32)[:, None]
        return lambda block: table.sum_over_rows(table.sum_over_clusters(block) * factors)
    # Whole-number weights keep the sums exact, and these keep 24 bits of a typical one.
    unit = max(float(row_factors.min()) / 2**24, float(row_factors.sum()) / 2**62)
    whole = ops.xp.ceil(row_factors / unit).astype(np.int64)
    gram = ops.overlap(table.labels, table.offsets, table.labels, table.offsets, whole)
    gram = gram.astype(np.float32)
    return serial_blas()(lambda block: gram @ (block * unit).astype(np.float32))


class SpectralCut:
    """A `Cut` by the eigenvectors of S (Hᵀ D⁻¹ H + extra) S: D the row degrees, S the scales."""

    def __init__(
        self,
        table: LabelTable,
        row_degrees: Array,
        scales: Array,
        extra: Callable[[Array], Array] | None = None,
    ) -> None:
        self._table, self._scales, self._extra = table, scales[:, None], extra
        self._row_degrees = backend.active().xp.maximum(row_degrees, 1e-30)
        self._gram = cluster_gram(table, table.row_weights / self._row_degrees)

    def _multiply(self, block: Array) -> Array:
        block = block * self._scales
        image = self._gram(block)
        return self._scales * (image + self._extra(block) if self._extra else image)

    def spectrum(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return leading_eigenvectors(self._multiply, self._table.n_clusters, count, rng)

    def __call__(self, k: int, rng: np.random.Generator) -> Array:
        xp, table = backend.active().xp, self._table
        values, vectors = self.spectrum(k, rng)
        # Directions with no eigenvalue have no counterpart among the samples.
        transfer = xp.where(values > 1e-6, 1 / xp.sqrt(xp.maximum(values, 1e-6)), 0)
        embedding = table.sum_over_clusters(vectors * self._scales * transfer)
        embedding /= self._row_degrees[:, None]
        return settle_unequal_borders(table, best_kmeans(embedding, k, rng, table.weights), k)


def bipartite_cut(table: LabelTable, edge_weights: Array) -> SpectralCut:
    """For the graph that links each sample to its clusters, by each cluster's weight."""
    scales = backend.active().xp.sqrt(edge_weights / table.cluster_sizes)
    return SpectralCut(table, table.sum_over_clusters(edge_weights), scales)


@register()
def ncut(table: LabelTable, rng: np.random.Generator) -> Cut:
    """The normalised cut of the co-association graph H Hᵀ."""
    degrees = table.sum_over_clusters(table.cluster_sizes)
    return SpectralCut(table, degrees, backend.active().xp.ones(table.n_clusters))


@register()
def hbgf(table: LabelTable, rng: np.random.Generator) -> Cut:
    """HBGF (Fern and Brodley 2004): a spectral cut of the graph linking samples to clusters."""
    return bipartite_cut(table, backend.active().xp.ones(table.n_clusters))


@register()
def lwgp(
    table: LabelTable, rng: np.random.Generator, *, theta: float = entropy.DEFAULT_THETA
) -> Cut:
    """LWGP (Huang, Wang and Lai 2018): as HBGF, with each link weighted by its cluster's ECI."""
    return bipartite_cut(table, entropy.cluster_reliability(table, theta))


@register()
def gpmgla(table: LabelTable, rng: np.random.Generator, *, alpha: float = 0.5) -> Cut:
    """GP-MGLA (Huang, Lai and Wang 2015): the clusters also stand among the samples.

    A sample's links weigh ``alpha`` times their member's influence. A cluster's are its WCT
    similarities, with each shared centre weighted by that influence, and no decay.
    """
    xp = backend.active().xp
    influence = entropy.member_influence(table)
    table = graph_clusters(table)
    links = matrices.wct(table, 1.0, influence)
    link_degrees = links.sum(axis=1)
    weights = alpha * influence[table.owners]

    def among_clusters(block: Array) -> Array:
        block = (block / weights[:, None]).astype(np.float32)
        return links @ ((links @ block) / link_degrees[:, None]) / weights[:, None]

    scales = weights / xp.sqrt(weights * table.cluster_sizes + link_degrees)
    return SpectralCut(table, table.sum_over_clusters(weights), scales, among_clusters)
