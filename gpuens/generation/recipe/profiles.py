"""The size, centre and spread of every cluster of several partitions, on the host."""

import numpy as np

from gpuens import backend
from gpuens.backend.indexing import owners_of
from gpuens.ensemble.table import LabelTable
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.landscape import Landscape
from gpuens.solvers.criteria import moments_of
from gpuens.solvers.mixture import products_of, scatter_matrices

# Added to each covariance, as a share of the data's variance, so that a flat cluster has a volume.
_RIDGE = 1e-4


class Profiles:
    """From the nodes' labels, without gaps. Arrays have an entry for each cluster of the table."""

    def __init__(self, landscape: Landscape, labels: np.ndarray) -> None:
        ops, points = backend.active(), landscape.principal()
        self.table = LabelTable(ops.to_device(labels), labels.max(axis=1).astype(np.int64) + 1)
        self._landscape, self._labels, self._owners = (
            landscape,
            labels,
            owners_of(self.table.n_labels),
        )
        n_rows, leading, d = (
            landscape.counts.sum(),
            points[:, : tuning.AXES_FOR_FIT],
            points.shape[1],
        )
        terms = ops.xp.concatenate([moments_of(points), products_of(leading)], axis=1)
        terms *= ops.to_device(landscape.counts / n_rows, np.float32)[:, None]
        sums = ops.to_host(self.table.sum_over_rows(terms))
        self.shares = sums[:, 0]
        """Of all the rows."""
        self._rows, means = self.shares * n_rows, sums[:, 2 : 2 + d] / self.shares[:, None]
        self._squares = sums[:, 1]
        self._scatter = np.maximum(self._squares - self.shares * np.square(means).sum(axis=1), 0)
        self._means, self._products = means[:, : leading.shape[1]], sums[:, 2 + d :]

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
        ops, tree, points = backend.active(), self._landscape.tree(1), self._landscape.points
        ends = self._labels[:, tree.left], self._labels[:, tree.right]
        members, edges = np.nonzero(ends[0] != ends[1])
        steps = points[ops.to_device(tree.left)] - points[ops.to_device(tree.right)]
        lengths = ops.to_host(ops.xp.square(steps).sum(axis=1)).astype(np.float64)[edges]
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
        d = self._means.shape[1]
        scatter = scatter_matrices(self.shares, self._means, self._products)
        whole = scatter_matrices(np.ones(1), np.zeros((1, d)), self.sum(self._products)[:1])[0]
        ridge = (_RIDGE * np.trace(whole) / d + 1e-30) * np.eye(d)
        # A small cluster's covariance leans on the pooled one, as if that were d + 2 more rows.
        lean = ((d + 2) / (self._rows + d + 2))[:, None, None]
        own, pooled = scatter / self.shares[:, None, None], self.sum(scatter)[self._owners]
        covariances = (1 - lean) * own + lean * pooled + ridge
        gains = (np.linalg.slogdet(whole + ridge)[1] - np.linalg.slogdet(covariances)[1]) / 2
        return self.sum(self.shares * (gains + np.log(self.shares)))
