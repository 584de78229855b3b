"""The greedy selectors that rest on mutual information: mRMR and DISR."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import xlogy

from gpuens import backend
from gpuens.backend.interface import owners_of
from gpuens.cells import nonzero_cells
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
    triples = csr_array((counts, (rows, columns)), (table.n_clusters, len(keys)))

    owners = owners_of(table.n_labels)
    members = np.arange(table.n_members)
    by_q, by_class = map(_merging, np.divmod(keys, pool.n_classes))
    without_p = _merging(owners).T.tocsr() @ triples
    shared = np.maximum(without_p.sum(axis=1), 1)

    def entropy(cells: csr_array, row_owners: np.ndarray) -> np.ndarray:
        cell_owners = np.repeat(row_owners, np.diff(cells.indptr))
        spread = np.bincount(cell_owners, cells.data * np.log(cells.data), table.n_members)
        return np.log(shared) - spread / shared

    sizes = triples.sum(axis=1)
    h_p = np.log(shared) - table.per_member(xlogy(sizes, sizes)) / shared
    h_q, h_c = entropy(without_p @ by_q, members), entropy(without_p @ by_class, members)
    h_pq, h_pqc = entropy(triples @ by_q, owners), entropy(triples, owners)
    relevance = h_pq + h_c - h_pqc
    ratio = np.divide(relevance, h_pqc, out=np.zeros_like(h_pqc), where=h_pqc > 1e-12)
    return Dependence(h_p + h_q - h_pq, relevance, ratio)


def _merging(targets: np.ndarray) -> csr_array:
    """The 0/1 matrix that adds up the columns with the same target."""
    return coo_array((np.ones(len(targets)), (np.arange(len(targets)), targets))).tocsr()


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
