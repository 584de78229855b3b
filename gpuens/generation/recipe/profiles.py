"""The size, centre and spread of every cluster of several partitions, on the host."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import owners_of
from gpuens.ensemble.table import LabelTable
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.landscape import Landscape, shared
from gpuens.solvers.criteria import moments_of
from gpuens.solvers.mixture import products_of, scatter_matrices

# Added to each covariance, as a share of the data's variance, so that a flat cluster has a volume.
_RIDGE = 1e-4


class Profiles:
    """From the nodes' labels, without gaps. Arrays have an entry for each cluster of the table."""

    def __init__(self, landscape: Landscape, labels: np.ndarray) -> None:
        ops, d = backend.active(), landscape.principal().shape[1]
        self.table = LabelTable(ops.to_device(labels), labels.max(axis=1).astype(np.int64) + 1)
        self._landscape, self._labels = landscape, labels
        self._owners = owners_of(self.table.n_labels)
        self._sums = sums = ops.to_host(self.table.sum_over_rows(weighted_moments(landscape)))
        self._squares, self.shares = sums[:, 1], sums[:, 0]
        """Each cluster's share of all the rows."""
        self._rows, self.means = (
            self.shares * landscape.counts.sum(),
            sums[:, 2 : 2 + d] / sums[:, :1],
        )
        self._scatter = np.maximum(
            self._squares - self.shares * np.square(self.means).sum(axis=1), 0
        )

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Over each partition's clusters."""
        return np.add.reduceat(values, self.table.offsets[:-1])

    def explained_variance(self) -> np.ndarray:
        return 1 - self.sum(self._scatter) / (self.sum(self._squares) + 1e-30)

    def judged_sizes(self) -> np.ndarray:
        """The shares, but a remote cluster counts as one of usual size, however rare it is."""
        is_remote = self._are_remote()
        is_usual = ~is_remote & (self._rows.round() >= tuning.SMALLEST_CLUSTER)
        count, total = self.sum(is_usual.astype(np.int64)), self.sum(self.shares * is_usual)
        usual = np.where(count, total / np.maximum(count, 1), 1 / self.table.n_labels)
        sizes = np.where(is_remote, usual[self._owners], self.shares)
        return sizes / self.sum(sizes)[self._owners]

    def _are_remote(self) -> np.ndarray:
        """Which clusters lie far from all others, for their own spread and the usual one."""
        tree = self._landscape.tree(1)
        ends = self._labels[:, tree.left], self._labels[:, tree.right]
        members, edges = np.nonzero(ends[0] != ends[1])
        lengths = self._landscape.tree_squares()[edges]
        gaps = np.full(len(self.shares), np.inf)
        for end in ends:
            np.minimum.at(gaps, self.table.offsets[members] + end[members, edges], lengths)
        spreads = np.maximum(self._scatter / self.shares, self.sum(self._scatter)[self._owners])
        return (gaps > tuning.REMOTE**2 * spreads) & (self._rows.round() >= tuning.SMALLEST_CLUSTER)

    def gaussian_fit(self) -> np.ndarray:
        """How much likelier a row is under its cluster's Gaussian than under one for all the rows.

        It is the log of that ratio, less the cost of naming the cluster. So it is negative for a
        cut through one Gaussian.
        """
        scatter = scatter_of(self._landscape, self._sums)
        pooled, total = self.sum(scatter)[self._owners], self.sum(self._sums)[0]
        return self.sum(gaussian_gains(self._landscape, self.shares, scatter, pooled, total))


@shared
def weighted_moments(landscape: Landscape) -> Array:
    """For each node, times its share of the rows: `moments_of`, and the leading axes' products."""
    ops, points = backend.active(), landscape.principal()
    leading = points[:, : tuning.AXES_FOR_FIT]
    terms = ops.xp.concatenate([moments_of(points), products_of(leading)], axis=1)
    terms *= ops.to_device(landscape.counts / landscape.counts.sum(), np.float32)[:, None]
    return terms


def scatter_of(landscape: Landscape, sums: np.ndarray) -> np.ndarray:
    """Clusters' scatter matrices in the leading axes, from their summed `weighted_moments`."""
    d = landscape.principal().shape[1]
    means = sums[:, 2 : 2 + min(d, tuning.AXES_FOR_FIT)] / sums[:, :1]
    return scatter_matrices(sums[:, 0], means, sums[:, 2 + d :])


def gaussian_gains(
    landscape: Landscape,
    shares: np.ndarray,
    scatter: np.ndarray,
    pooled: np.ndarray,
    total: np.ndarray,
) -> np.ndarray:
    """Each cluster's term of `Profiles.gaussian_fit`. ``total`` has the sums over all the rows."""
    whole, d = scatter_of(landscape, total[None])[0], scatter.shape[1]
    ridge = (_RIDGE * np.trace(whole) / d + 1e-30) * np.eye(d)
    # A small cluster's covariance leans on the pooled one, as if that were d + 2 more rows.
    lean = ((d + 2) / (shares * landscape.counts.sum() + d + 2))[:, None, None]
    covariances = (1 - lean) * scatter / shares[:, None, None] + lean * pooled + ridge
    gains = (np.linalg.slogdet(whole + ridge)[1] - np.linalg.slogdet(covariances)[1]) / 2
    return shares * (gains + np.log(shares))
