"""How good a partition each member is, on the data or on the ensemble's co-association."""

from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.ensemble.contingency import nonzero_cells
from gpuens.ensemble.table import LabelTable
from gpuens.selection.pool import Pool
from gpuens.solvers.criteria import moments_of, within_scatter
from gpuens.solvers.frame import Frame


class Scatter(NamedTuple):
    """Each member's sums of squared distances, over the samples that it labels."""

    within: np.ndarray
    """From samples to their clusters' centres."""
    between: np.ndarray
    """From those centres to their mean, once for each sample."""
    n_samples: np.ndarray
    n_labels: np.ndarray


def explained_squares(table: LabelTable, sums: Array, masses: Array) -> np.ndarray:
    """Each member's between-cluster sum of squares, from its clusters' vector sums and masses."""
    ops = backend.active()
    sums, masses = ops.to_host(sums), ops.to_host(masses)
    totals = np.add.reduceat(sums, table.offsets[:-1], axis=0)
    means = totals / table.per_member(masses)[:, None]
    deviations = sums / masses[:, None] - np.repeat(means, table.n_labels, axis=0)
    return table.per_member(masses * np.square(deviations).sum(axis=1))


def data_scatter(table: LabelTable, points: Array) -> Scatter:
    """The scatter of float32 points near the origin, one for each row of the table."""
    weights = table.row_weights.astype(np.float32)[:, None]
    within, between = np.zeros((2, table.n_members))
    # Sums of squares add up over the columns. A block of 14 has 16 moments, which fill a vector.
    for columns in row_chunks(points.shape[1], table.n_rows + table.n_clusters, min_rows=14):
        sums = table.sum_over_rows(moments_of(points[:, columns]) * weights)
        within += within_scatter(table, sums)
        between += explained_squares(table, sums[:, 2:], table.cluster_sizes)
    n_samples = table.per_member(table.cluster_sizes)
    return Scatter(np.maximum(within, 0), between, n_samples, table.n_labels)


def label_scatter(table: LabelTable) -> Scatter:
    """The scatter of the rows of H, whose squared distance counts disagreements."""
    ops = backend.active()
    sizes = ops.to_host(table.cluster_sizes)
    n_samples = table.per_member(sizes)
    labelled = (table.labels >= 0).astype(np.int32) - 1
    wholes = LabelTable(labelled, np.ones_like(table.n_labels), table.weights)
    of_mean = _squared_overlaps(wholes, table) / n_samples
    of_centres = table.per_member(_squared_overlaps(table, table) / sizes)
    squares = table.per_member(_summed(table, table.sum_over_clusters(ops.xp.ones(len(sizes)))))
    within, between = np.maximum(squares - of_centres, 0), np.maximum(of_centres - of_mean, 0)
    return Scatter(within, between, n_samples, table.n_labels)


def scatter_of(pool: Pool, X: Array | None) -> Scatter:
    """The scatter on the data if there is any, else on the labels."""
    if X is None:
        return label_scatter(pool.table)
    samples = pool.labelled_samples
    points = Frame.around(X, len(X)).enter(X)
    if len(samples) < len(X):
        points = points[samples]
    counts = None if pool.counts is None else pool.counts[samples]
    return data_scatter(pool.table.take_rows(pool.row_of[samples], counts), points)


def _squared_overlaps(left: LabelTable, right: LabelTable) -> np.ndarray:
    """Σ over b of |a ∩ b|², which is the co-association summed over the pairs in a."""
    total, to_host = np.zeros(left.n_clusters), backend.active().to_host
    for cells in nonzero_cells(left, right):
        clusters, counts = to_host(cells.left), to_host(cells.sizes)
        total += np.bincount(clusters, np.square(counts), left.n_clusters)
    return total


def _summed(table: LabelTable, per_row: Array) -> Array:
    return table.sum_over_rows((per_row * table.row_weights)[:, None])[:, 0]


def cluster_volumes(table: LabelTable) -> Array:
    """The summed degree of each cluster's samples in the graph H Hᵀ."""
    return _summed(table, table.sum_over_clusters(table.cluster_sizes))


def compactness(scatter: Scatter) -> np.ndarray:
    """The variance within clusters over the whole variance. Chance gives 1, and lower is better."""
    freedom, total = scatter.n_samples - scatter.n_labels, scatter.within + scatter.between
    known = (freedom > 0) & (total > 0)
    unexplained = scatter.within * (scatter.n_samples - 1)
    return np.divide(unexplained, total * freedom, out=np.ones_like(total), where=known)


def separation(table: LabelTable) -> np.ndarray:
    """The normalised cut of H Hᵀ over k − 1. Chance gives about 1, and lower is better.

    Links to the samples that a member leaves out count as cut.
    """
    volumes = backend.active().to_host(cluster_volumes(table))
    cuts = table.per_member(np.maximum(1 - _squared_overlaps(table, table) / volumes, 0))
    return cuts / (table.n_labels - 1)
