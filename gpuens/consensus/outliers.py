"""Keeping a few odd rows from taking one of the K clusters from a real one."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import first_appearances, offsets_of
from gpuens.consensus import support
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.separation import MIN_CLUSTER_ROWS

# A cluster is tiny below the first size. The second is tried next, to spare a real cluster of a
# few rows while single rows are still set aside.
_SIZE_LIMITS = (MIN_CLUSTER_ROWS, 2)
# Among few samples, a tiny cluster must also be below this share of the mean final one.
_TINY_SHARE = 0.25
# Past this share of the samples, tiny clusters are the members' habit and mark no outliers.
_MAX_SHARE = 0.1
# This keeps an even split of the members from being decided by rounding.
_SLACK = 0.01


def _usual_labels(table: LabelTable) -> float:
    """How many members label a sample, on average."""
    return float(table.cluster_sizes.sum()) / table.n_samples


def _masses(table: LabelTable) -> Array:
    """Each cluster's size, with a sample counting as far as it has the usual number of labels.

    They are scaled up for the labels that are usually missing, as under subsampling.
    """
    if not table.has_holes:
        return table.cluster_sizes
    scale = table.n_members / _usual_labels(table) ** 2
    # Each row has a label, so this lower bound usually shows at no cost that none is tiny.
    if float(table.cluster_sizes.min()) * scale >= MIN_CLUSTER_ROWS:
        return table.cluster_sizes * scale
    return scale * table.sum_over_rows((table.labels_per_row * table.row_weights)[:, None])[:, 0]


class Outliers:
    """A few rows that have most of their labels in tiny clusters, and the table of the rest."""

    def __init__(self, table: LabelTable, mask: Array, size_limit: float) -> None:
        self._table, self._mask, self._size_limit = table, mask, size_limit
        kept = backend.active().xp.flatnonzero(~mask)
        self.rest = table.take_rows(kept, table.row_weights[kept])

    def hold_a_cluster(self, labels: Array, k: int) -> bool:
        """Whether they are most of some cluster of the whole table, or it is tiny without them."""
        xp, weights = backend.active().xp, self._table.row_weights.astype(np.float64)
        own, others = (xp.bincount(labels, weights * side, k) for side in (self._mask, ~self._mask))
        return bool(((own > 0) & (others < xp.maximum(own, self._size_limit))).any())

    def give_way_to(self, labels: Array, k: int) -> bool:
        """Whether all k clusters of the rest deserve their places more than the outliers do.

        None may be tiny. And the share of members that tell any two of them apart, which is about
        one minus their cosine in H, must be at least half the share that label an outlier.
        """
        xp, table = backend.active().xp, self._table
        sizes = xp.bincount(labels, self.rest.row_weights.astype(np.float64), k)
        if float(sizes.min()) < self._size_limit:
            return False
        shares = support.coverage(self.rest, labels, k)
        shares /= xp.sqrt(xp.square(shares).sum(axis=0))
        cosine = float(xp.triu(shares.T @ shares, 1).max())
        labelling = min(1.0, float(table.labels_per_row[self._mask].max()) / _usual_labels(table))
        return 1 - cosine >= labelling / 2 - _SLACK

    def stand_ins(self, labels: Array, k: int) -> Array:
        """Each row's place in the rest. An outlier gets a row of the cluster most like it."""
        xp = backend.active().xp
        outliers = self._table.take_rows(xp.flatnonzero(self._mask))
        homes = support.vote(outliers, support.coverage(self.rest, labels, k))
        places = xp.cumsum(~self._mask) - 1
        places[self._mask] = first_appearances(labels[None], offsets_of([k]))[homes]
        return places


def find_outliers(table: LabelTable, k: int) -> list[Outliers]:
    """The sets of rows to try leaving out, the larger first. Most tables have none."""
    if not 1 < k < table.n_rows:
        return []
    masses, by_count = _masses(table), {}
    for size in _SIZE_LIMITS:
        limit = min(size, _TINY_SHARE * table.n_samples / k)
        if float(masses.min()) < limit:
            in_tiny = table.sum_over_clusters((masses < limit).astype(np.float32))
            mask = 2 * in_tiny > table.labels_per_row
            count = int(table.row_weights[mask].sum())
            if 0 < count <= _MAX_SHARE * table.n_samples and int((~mask).sum()) >= k:
                by_count[count] = Outliers(table, mask, limit)
    return list(by_count.values())
