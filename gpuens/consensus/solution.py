"""One method's work on one ensemble, and the guarantees that hold for every method."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import number_by_appearance, owners_of
from gpuens.backend.memory import require_memory
from gpuens.consensus import support
from gpuens.consensus.count import count_clusters
from gpuens.consensus.methods.hierarchical import TreeCut
from gpuens.consensus.registry import METHODS, Cut
from gpuens.consensus.representatives import choose_representatives
from gpuens.ensemble import Ensemble
from gpuens.ensemble.canonical import distinct_rows
from gpuens.ensemble.table import LabelTable

N_REPRESENTATIVES = 4_096
_MAX_UNANIMOUS_CLUSTERS = 8_192
_DISPUTE_ROWS = 2_048


class Solution:
    """Holds back-end arrays, so it must be used under the back end that made it."""

    def __init__(self, ensemble: Ensemble, method: str, options: dict[str, Any], seed: int) -> None:
        self.table, self.row_of = distinct_rows(ensemble.table.whole())
        self._method, self._options, self._seed = METHODS[method], dict(options), seed
        self._max_exact = self._options.pop("max_exact", self._method.max_exact)
        self._is_exact = not self._max_exact or self.table.n_rows <= self._max_exact

    @cached_property
    def _prepared(self) -> tuple[Cut, Array | None]:
        """The method's cut, and each row's representative if it was given those."""
        rng = np.random.default_rng([self._seed, 0])
        table, nearest = self.table, None
        if self._max_exact:
            rows = table.n_rows if self._is_exact else min(self._max_exact, N_REPRESENTATIVES)
            require_memory(
                4 * rows**2,
                f"The similarity matrix of {rows:,} distinct rows",
                "Use method='lwgp', which needs none, or lower max_exact to use representatives.",
            )
            if not self._is_exact:
                table, nearest = choose_representatives(table, rows, rng)
        return self._method.prepare(table, rng, **self._options), nearest

    def natural_n_clusters(self) -> int:
        return count_clusters(self.table, np.random.default_rng([self._seed, 0]))

    def row_labels(self, k: int) -> Array:
        """Exactly min(k, rows) clusters of the distinct rows, numbered by first appearance."""
        ops = backend.active()
        if k >= self.table.n_rows:
            return ops.xp.arange(self.table.n_rows)
        if k == 1:
            return ops.xp.zeros(self.table.n_rows, np.int64)
        labels = _unanimous_labels(self.table, k)
        if labels is None:
            cut, nearest = self._prepared
            labels = ops.to_device(cut(k, np.random.default_rng([self._seed, k])), np.int64)
            labels = _fill_empty_clusters(
                self.table, labels if nearest is None else labels[nearest], k
            )
        return number_by_appearance(labels, k)[0]

    def per_sample(self, per_row: Array, unlabelled: float) -> np.ndarray:
        """Values of the distinct rows, handed out to the samples on the host."""
        ops = backend.active()
        filler = ops.xp.full((1, *per_row.shape[1:]), unlabelled, per_row.dtype)
        return ops.to_host(ops.xp.concatenate([filler, per_row])[self.row_of + 1])

    def linkage(self) -> np.ndarray | None:
        cut, nearest = self._prepared
        if not isinstance(cut, TreeCut):
            return None
        leaves = backend.active().xp.arange(self.table.n_rows) if nearest is None else nearest
        return cut.tree.expanded(self.per_sample(leaves, -1)).to_scipy()


def _unanimous_labels(table: LabelTable, k: int) -> Array | None:
    """The k clusters, if all members agree on them wherever they do not abstain.

    Without holes such a table has only k distinct rows, and never gets here.
    """
    if (
        not table.has_holes
        or table.n_labels.max() > k
        or table.n_clusters > _MAX_UNANIMOUS_CLUSTERS
    ):
        return None
    ops = backend.active()
    # A few rows are nearly always enough to show a dispute.
    for rows in dict.fromkeys([min(table.n_rows, _DISPUTE_ROWS), table.n_rows]):
        labels = ops.xp.ascontiguousarray(table.labels[:, :rows])
        touching = ops.to_host(ops.jaccard(labels, table.offsets, None) > 0)
        count, groups = connected_components(scipy.sparse.csr_array(touching), directed=False)
        if len(np.unique(owners_of(table.n_labels) * count + groups)) < table.n_clusters:
            return None
    if count != k:
        return None
    return table.look_up(ops.to_device(groups), -1).max(axis=0).astype(np.int64)


def _fill_empty_clusters(table: LabelTable, labels: Array, k: int) -> Array:
    """Give each cluster that won no row the least certain row that another can spare."""
    ops = backend.active()
    counts = ops.to_host(ops.xp.bincount(labels, minlength=k))
    empty = np.flatnonzero(counts == 0).tolist()
    if not empty:
        return labels
    doubts = np.argsort(ops.to_host(support.confidence(table, labels, k)), kind="stable")
    labels = ops.to_host(labels)
    for row in doubts:
        if counts[labels[row]] > 1:
            counts[labels[row]] -= 1
            labels[row] = empty.pop()
            if not empty:
                break
    return ops.to_device(labels)
