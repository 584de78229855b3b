"""The matrices and weights that follow from a label table, left on the back end."""

from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.chunks import row_chunks
from gpuens.table import LabelTable

DEFAULT_DECAY = 0.8
DEFAULT_THETA = 0.4
DEFAULT_STEPS = 20
# Members with more clusters than this between them are tabulated by sorting, not densely.
_DENSE_CLUSTERS = 8192


def coassociation(
    table: LabelTable, member_weights: Array | None = None, cluster_weights: Array | None = None
) -> Array:
    """The n × n share of members that put two rows together, among those that label both."""
    ops = backend.active()
    xp = ops.xp
    weighting = None
    if member_weights is not None or cluster_weights is not None:
        votes = xp.ones(table.n_members) if member_weights is None else member_weights
        votes = (votes / votes.max()).astype(np.float32)
        gains = votes[table.owners] * (1 if cluster_weights is None else cluster_weights)
        weighting = table.look_up(gains.astype(np.float32), 0), votes
    n_labels = int(table.n_labels.max())
    matrix = ops.match_share(table.labels, table.labels, n_labels, table.has_holes, weighting)
    xp.fill_diagonal(matrix, 1)
    return matrix


def jaccard(table: LabelTable) -> Array:
    return backend.active().jaccard(table.labels, table.offsets, table.weights)


def wct(
    table: LabelTable, decay: float = DEFAULT_DECAY, member_weights: Array | None = None
) -> Array:
    """Similarity of clusters by weighted connected triples. Weights apply to the shared centres."""
    weights = None if member_weights is None else member_weights[table.owners]
    return wct_of(jaccard(table), decay, weights)


def wct_of(jaccard: Array, decay: float, centre_weights: Array | None = None) -> Array:
    ops = backend.active()
    xp = ops.xp
    weights = xp.ones(len(jaccard)) if centre_weights is None else centre_weights
    triples = ops.sum_triples(jaccard, weights.astype(np.float32))
    xp.fill_diagonal(triples, 0)
    triples *= decay / (float(triples.max()) or 1.0)
    xp.fill_diagonal(triples, 1)
    return triples


def trajectory_similarity(table: LabelTable, steps: int) -> Array:
    """The cosine between clusters' random-walk trajectories [P, P², …] on the Jaccard graph."""
    xp = backend.active().xp
    walk = jaccard(table)
    xp.fill_diagonal(walk, 0)
    walk /= xp.maximum(walk.sum(axis=1, keepdims=True), 1e-30)
    # With G(t) the sum of Pⁱ(Pⁱ)ᵀ up to t, G(2t) = G(t) + Pᵗ G(t) (Pᵗ)ᵀ: log(steps) products.
    power, gram = walk, walk @ walk.T
    digits = f"{steps:b}"[1:]
    for place, digit in enumerate(digits, 1):
        gram += power @ gram @ power.T
        if digit == "1" or place < len(digits):
            power = _without_subnormals(power @ power)
        if digit == "1":
            power = _without_subnormals(power @ walk)
            gram += power @ power.T
    scale = 1 / xp.sqrt(xp.maximum(gram.diagonal(), 1e-30))
    gram *= scale
    gram *= scale[:, None]
    xp.fill_diagonal(gram, 1)
    return gram


def _without_subnormals(matrix: Array) -> Array:
    """Products of these would be subnormal, which slows some processors a hundredfold."""
    matrix *= matrix > 1e-12
    return matrix


def _x_log_x(values: Array) -> Array:
    xp = backend.active().xp
    return values * xp.log(xp.maximum(values, 1.0))


@serial_blas()
def _splits(table: LabelTable) -> tuple[Array, Array]:
    """How each member splits each cluster, as two C × m sums over the pieces' sizes s.

    They are Σ s and Σ s·log s, from which every entropy follows.
    """
    ops = backend.active()
    xp = ops.xp
    covered, spread = xp.zeros((2, table.n_clusters, table.n_members))
    by_size = np.argsort(table.n_labels, kind="stable")
    fits = np.cumsum(table.n_labels[by_size]) <= _DENSE_CLUSTERS
    small, large = np.sort(by_size[fits]), by_size[~fits]

    part = table if fits.all() else table.take_members(small)
    counts = ops.overlap(part.labels, part.offsets, part.labels, part.offsets, table.weights)
    clusters = ops.to_device(np.flatnonzero(np.isin(ops.to_host(table.owners), small)))
    belongs = (table.owners[clusters][:, None] == xp.arange(table.n_members)).astype(np.float64)
    for rows in row_chunks(len(counts), 8 * len(counts)):
        pieces = counts[rows].astype(np.float64)
        covered[clusters[rows]] = pieces @ belongs
        spread[clusters[rows]] = _x_log_x(pieces) @ belongs

    for done, p in enumerate(large.tolist()):
        for q in [*small.tolist(), *large[done:].tolist()]:
            for member, other, labels, sizes in _pieces(table, p, q):
                own = slice(table.offsets[member], table.offsets[member + 1])
                for total, terms in (covered, sizes), (spread, _x_log_x(sizes)):
                    total[own, other] = xp.bincount(labels, terms, int(table.n_labels[member]))
    return covered, spread


def _pieces(table: LabelTable, p: int, q: int) -> list[tuple[int, int, Array, Any]]:
    """The non-empty cells of two members' contingency table, seen from each side."""
    xp = backend.active().xp
    both = (table.labels[p] >= 0) & (table.labels[q] >= 0)
    if not both.any():
        return []
    width = int(table.n_labels[q])
    keys = table.labels[p][both].astype(np.int64) * width + table.labels[q][both]
    cells, inverse = xp.unique(keys, return_inverse=True)
    sizes = xp.bincount(inverse, table.row_weights[both].astype(np.float64))
    return [(p, q, cells // width, sizes), (q, p, cells % width, sizes)]


def agreement(table: LabelTable) -> Array:
    """NMI (geometric mean) of every two members, on the samples that both label."""
    ops = backend.active()
    xp = ops.xp
    covered, spread = _splits(table)
    stacked = ops.to_host(xp.stack([covered, spread, _x_log_x(covered), covered > 0]))
    # The sums are small, and NumPy adds runs of rows in one call.
    totals = np.zeros((4, table.n_members, table.n_members))
    present = table.n_labels > 0
    totals[:, present] = np.add.reduceat(stacked, table.offsets[:-1][present], axis=1)
    shared, cells, margins, used = totals
    n = np.maximum(shared, 1)
    entropy = np.where(used > 1, np.log(n) - margins / n, 0)
    information = entropy + entropy.T - (np.log(n) - (cells + cells.T) / (2 * n))
    scale = np.sqrt(entropy * entropy.T)
    nmi = np.divide(information, scale, out=np.zeros_like(scale), where=scale > 0).clip(0, 1)
    nmi[(used == 1) & (used.T == 1)] = 1
    np.fill_diagonal(nmi, 1)
    return ops.to_device(nmi)


def member_influence(table: LabelTable) -> Array:
    """(a / max a)², where a is a member's mean NMI with the others (Huang, Lai and Wang 2015)."""
    xp = backend.active().xp
    crowd = agreement(table).sum(axis=1) - 1
    highest = float(crowd.max())
    # The floor keeps the samples that only a dissenting member labels in the graph.
    return xp.maximum((crowd / highest) ** 2, 1e-6) if highest > 1e-9 else xp.ones_like(crowd)


def cluster_reliability(table: LabelTable, theta: float = DEFAULT_THETA) -> Array:
    """ECI: exp(−E / (θ m)), where E sums each member's entropy in bits within the cluster."""
    xp = backend.active().xp
    covered, spread = (total.sum(axis=1) for total in _splits(table))
    sizes = xp.maximum(table.cluster_sizes, 1)
    entropy = (covered * xp.log(sizes) - spread) / (sizes * np.log(2))
    return xp.maximum(xp.exp(-entropy / (theta * table.n_members)), 1e-30)
