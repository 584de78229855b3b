"""One method's work on one ensemble, and the guarantees that hold for every method."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import number_by_appearance, owners_of, spare_items
from gpuens.backend.memory import require_memory
from gpuens.consensus import support
from gpuens.consensus.count import count_clusters
from gpuens.consensus.methods.hierarchical import TreeCut
from gpuens.consensus.outliers import find_outliers
from gpuens.consensus.registry import METHODS, Cut
from gpuens.consensus.representatives import choose_representatives
from gpuens.ensemble import Ensemble
from gpuens.ensemble.canonical import distinct_rows
from gpuens.ensemble.table import LabelTable

# So many rows keep a quadratic method quick, and still describe most ensembles.
N_REPRESENTATIVES = 4_096
# The test of unanimity compares all the clusters in pairs, so it is skipped past this many.
_MAX_UNANIMOUS_CLUSTERS = 8_192
# So few rows are nearly always enough to show a dispute.
_DISPUTE_ROWS = 2_048


class _Run:
    """A method's work on one table of distinct rows, which serves every K."""

    def __init__(self, table: LabelTable, method: str, options: dict[str, Any], seed: int) -> None:
        self._table, self._method, self._options = table, METHODS[method], dict(options)
        self._max_exact, self._seed = self._options.pop("max_exact", self._method.max_exact), seed

    @cached_property
    def prepared(self) -> tuple[Cut, Array | None]:
        """The method's cut, and each row's representative if it was given those."""
        rng = np.random.default_rng([self._seed, 0])
        table, nearest = self._table, None
        if self._max_exact:
            is_exact = table.n_rows <= self._max_exact
            rows = table.n_rows if is_exact else min(self._max_exact, N_REPRESENTATIVES)
            require_memory(
                4 * rows**2,
                f"The similarity matrix of {rows:,} distinct rows",
                "Use method='lwgp', which needs none, or lower max_exact to use representatives.",
            )
            if not is_exact:
                table, nearest = choose_representatives(table, rows, rng)
        return self._method.prepare(table, rng, **self._options), nearest

    def labels(self, k: int) -> Array:
        """Exactly min(k, rows) clusters."""
        ops, table = backend.active(), self._table
        if k >= table.n_rows:
            return ops.xp.arange(table.n_rows)
        if k == 1:
            return ops.xp.zeros(table.n_rows, np.int64)
        if (labels := _unanimous_labels(table, k)) is not None:
            return labels
        cut, nearest = self.prepared
        labels = ops.to_device(cut(k, np.random.default_rng([self._seed, k])), np.int64)
        return _fill_empty_clusters(table, labels if nearest is None else labels[nearest], k)


class Solution:
    """It holds back-end arrays, so it must be used under the back end that made it."""

    def __init__(self, ensemble: Ensemble, method: str, options: dict[str, Any], seed: int) -> None:
        self.table, self.row_of = distinct_rows(ensemble.table.whole())
        self._seed, self._new_run = seed, partial(_Run, method=method, options=options, seed=seed)
        # The runs are on all the rows, or on all but some outliers. The row count tells them apart.
        self._runs = {self.table.n_rows: self._new_run(self.table)}
        # For each K: the run that answered, and each row's place in it if it left out outliers.
        self._answered: dict[int, tuple[_Run, Array | None]] = {}

    def natural_n_clusters(self) -> int:
        return count_clusters(self.table, np.random.default_rng([self._seed, 0]))

    def row_labels(self, k: int) -> Array:
        """Exactly min(k, rows) clusters of the distinct rows, numbered by first appearance."""
        run, places = self._runs[self.table.n_rows], None
        labels = run.labels(k)
        for outliers in find_outliers(self.table, k):
            if outliers.hold_a_cluster(labels, k):
                retry = self._run_on(outliers.rest)
                if outliers.give_way_to(others := retry.labels(k), k):
                    run, places = retry, outliers.stand_ins(others, k)
                    labels = others[places]
                    break
        self._answered[k] = run, places
        return number_by_appearance(labels, k)[0]

    def _run_on(self, rows: LabelTable) -> _Run:
        if rows.n_rows not in self._runs:
            table = distinct_rows(rows.keep_clusters(rows.cluster_sizes > 0))[0]
            self._runs[rows.n_rows] = self._new_run(table)
        return self._runs[rows.n_rows]

    def per_sample(self, per_row: Array, unlabelled: float) -> np.ndarray:
        """Values of the distinct rows, handed out to the samples on the host."""
        ops = backend.active()
        filler = ops.xp.full((1, *per_row.shape[1:]), unlabelled, per_row.dtype)
        return ops.to_host(ops.xp.concatenate([filler, per_row])[self.row_of + 1])

    def linkage(self, k: int) -> np.ndarray | None:
        """The tree over the samples that `row_labels` cuts into k, if the method builds one."""
        if k not in self._answered:
            self.row_labels(k)
        run, places = self._answered[k]
        cut, nearest = run.prepared
        if not isinstance(cut, TreeCut):
            return None
        places = backend.active().xp.arange(self.table.n_rows) if places is None else places
        leaves = places if nearest is None else nearest[places]
        return cut.tree.expanded(self.per_sample(leaves, -1)).to_scipy()


def _unanimous_labels(table: LabelTable, k: int) -> Array | None:
    """The k clusters, if all members agree on them wherever they do not abstain.

    With no labels missing, such a table has only k distinct rows, and never gets here.
    """
    if (
        not table.has_holes
        or table.n_labels.max() > k
        or table.n_clusters > _MAX_UNANIMOUS_CLUSTERS
    ):
        return None
    ops = backend.active()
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
    empty = np.flatnonzero(ops.to_host(ops.xp.bincount(labels, minlength=k)) == 0)
    if not len(empty):
        return labels
    certainty, labels = ops.to_host(support.confidence(table, labels, k)), ops.to_host(labels)
    labels[spare_items(labels, certainty, len(empty))] = empty[::-1]
    return ops.to_device(labels)
