"""How strongly the ensemble ties each row to each final cluster."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.ensemble.table import LabelTable

# Between clusters within this ratio of size, k-means on the eigenvectors draws a fair border.
_UNEQUAL = 4


def vote(table: LabelTable, ballots: Array) -> Array:
    """For each row, the column of ``ballots`` (C × K) with the highest sum over its clusters."""
    xp = backend.active().xp
    winners = [
        part.sum_over_clusters(ballots).argmax(axis=1) for _, part in table.chunks(ballots.shape[1])
    ]
    return xp.concatenate(winners)


def coverage(table: LabelTable, labels: Array, n_clusters: int) -> Array:
    """C × K: the share of each final cluster that each of the ensemble's clusters holds.

    Summed over a row's clusters, it is m times the row's mean co-association with that cluster.
    """
    xp = backend.active().xp
    require_memory(
        12 * table.n_clusters * n_clusters,
        f"Comparing the ensemble's {table.n_clusters:,} clusters with {n_clusters:,} final ones",
        "Ask for fewer clusters, or leave out the finest members.",
    )
    sizes = xp.bincount(labels, table.row_weights.astype(np.float64), n_clusters)
    shares = table.crossed_with(labels, n_clusters).astype(np.float32)
    shares /= xp.maximum(sizes, 1).astype(np.float32)
    if table.member_weights is not None:
        shares *= table.cluster_trust[:, None]
    return shares


def memberships(table: LabelTable, shares: Array) -> Array:
    """Each row's mean co-association with each final cluster, scaled to sum to 1."""
    ties = table.sum_over_clusters(shares)
    ties /= backend.active().xp.maximum(ties.sum(axis=1, keepdims=True), 1e-30)
    return ties


def own_membership(table: LabelTable, labels: Array, shares: Array) -> Array:
    xp = backend.active().xp
    own = xp.empty(table.n_rows, np.float32)
    for rows, part in table.chunks(shares.shape[1]):
        own[rows] = memberships(part, shares)[xp.arange(part.n_rows), labels[rows]]
    return own


def confidence(table: LabelTable, labels: Array, n_clusters: int) -> Array:
    """Each row's membership of its own cluster."""
    return own_membership(table, labels, coverage(table, labels, n_clusters))


def settle_unequal_borders(table: LabelTable, labels: Array, n_clusters: int) -> Array:
    """Move each row to a far smaller or far larger cluster if it co-associates more with that."""
    xp = backend.active().xp
    sizes = xp.bincount(labels, table.row_weights.astype(np.float64), n_clusters)
    unequal = (sizes[:, None] > _UNEQUAL * sizes) | (sizes > _UNEQUAL * sizes[:, None])
    if not unequal.any():
        return labels
    xp.fill_diagonal(unequal, True)
    shares, settled = coverage(table, labels, n_clusters), xp.empty_like(labels)
    for rows, part in table.chunks(n_clusters):
        settled[rows] = (part.sum_over_clusters(shares) * unequal[labels[rows]]).argmax(axis=1)
    return settled
