"""The greedy selectors that rest on mutual information: mRMR and DISR."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from gpuens import backend
from gpuens.backend.indexing import owners_of
from gpuens.ensemble.contingency import nonzero_cells
from gpuens.selection.pool import Pool, best_first


class Dependence(NamedTuple):
    """Every member p against one member q and the class c, on the samples that p and q label."""

    redundancy: np.ndarray
    """I(p; q)"""
    relevance: np.ndarray
    """I(p, q; c)"""
    symmetric_relevance: np.ndarray
    """I(p, q; c) / H(p, q, c)"""


def dependence(pool: Pool, given: int | None) -> Dependence:
    """With no member ``given``, q is constant and so drops out."""
    ops = backend.active()
    xp = ops.xp
    table = pool.table
    labels = xp.zeros(table.n_rows, np.int32) if given is None else table.labels[given]
    keys = xp.where(labels >= 0, labels.astype(np.int64) * pool.n_classes + pool.classes, -1)
    keys, groups = xp.unique(keys, return_inverse=True)
    keys = ops.to_host(keys)
    if keys[0] < 0:
        keys, groups = keys[1:], groups - 1
    cells = zip(*nonzero_cells(table, pool.beside(groups, len(keys))), strict=True)
    rows, columns, counts = (ops.to_host(xp.concatenate(each)) for each in cells)
    given_labels, classes = np.divmod(keys[columns], pool.n_classes)
    cluster_owners, m = owners_of(table.n_labels), table.n_members
    owners = cluster_owners[rows]
    shared = np.maximum(np.bincount(owners, counts, m), 1)

    def entropy(sizes: np.ndarray, their_owners: np.ndarray) -> np.ndarray:
        return np.log(shared) - np.bincount(their_owners, xlogy(sizes, sizes), m) / shared

    def entropy_of(values: np.ndarray) -> np.ndarray:
        sizes = np.bincount(values * m + owners, counts)
        return entropy(sizes, np.arange(len(sizes)) % m)

    # The cells come in order, so those of one cluster of p and one of q are neighbours.
    opens = (np.diff(rows, prepend=-1) != 0) | (np.diff(given_labels, prepend=-1) != 0)
    h_pq = entropy(np.bincount(np.cumsum(opens) - 1, counts), owners[opens])
    h_p = entropy(np.bincount(rows, counts, table.n_clusters), cluster_owners)
    h_q, h_c, h_pqc = entropy_of(given_labels), entropy_of(classes), entropy(counts, owners)
    relevance = h_pq + h_c - h_pqc
    ratio = np.divide(relevance, h_pqc, out=np.zeros_like(h_pqc), where=h_pqc > 1e-12)
    return Dependence(h_p + h_q - h_pq, relevance, ratio)


def _greedily(
    pool: Pool,
    count: int,
    opening: np.ndarray,
    standing: np.ndarray | float,
    gain: Callable[[Dependence], np.ndarray],
) -> np.ndarray:
    """First the best ``opening`` score; then ``standing`` plus the mean gain with those chosen."""
    chosen = best_first(opening, 1).tolist()
    total = np.zeros(pool.table.n_members)
    while len(chosen) < count:
        total += gain(dependence(pool, chosen[-1]))
        scores = standing + total / len(chosen)
        scores[chosen] = -np.inf
        chosen.append(int(best_first(scores, 1)[0]))
    return np.array(chosen)


def mrmr(pool: Pool, count: int) -> np.ndarray:
    """Greedily, I(member; class) less the mean I(member; chosen) (Peng, Long and Ding 2005)."""
    relevance = pool.coverage * dependence(pool, None).relevance
    return _greedily(pool, count, relevance, relevance, lambda terms: -terms.redundancy)


def disr(pool: Pool, count: int) -> np.ndarray:
    """Greedily, Σ I(member, chosen; class) / H(member, chosen, class) (Meyer and Bontempi 2006)."""
    alone = pool.coverage * dependence(pool, None).symmetric_relevance
    return _greedily(pool, count, alone, 0, lambda terms: pool.coverage * terms.symmetric_relevance)
