"""A quick look at every number of clusters, along the merges of one fine partition.

Each cluster that the merges pass through is a run of the fine parts, so its size, moments and links
are differences of prefix sums. A figure for each k then follows from what each merge changes.
"""

from functools import cached_property

import numpy as np

from gpuens import backend
from gpuens.backend.blocks import row_chunks
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.profiles import gaussian_gains, scatter_of, weighted_moments
from gpuens.solvers.communities import Communities

# The radii of a cluster's rows are counted in this many steps of equal mass.
_RADIUS_STEPS = 32


class Scout:
    """Its figures have an entry for each k from 1 to the number of fine parts, on the host.

    The *groups* are the fine parts, followed by the cluster that each merge makes.
    """

    def __init__(self, landscape: Landscape, parts: Communities, balance: float) -> None:
        self._landscape, self._parts = landscape, parts
        self.count, self.balance = parts.count, balance
        self._tree = parts.tree(balance)
        self._order, starts, _, stops = self._tree.runs
        self._place = np.argsort(self._order)
        self._starts, self._stops = np.r_[self._place, starts], np.r_[self._place + 1, stops]
        self._sides = self._tree.to_scipy()[:, :2].astype(np.int64).T

    def labels(self, k: int) -> np.ndarray:
        return self._tree.cut(k)[self._parts.labels]

    def split(self, k: int) -> tuple[np.ndarray, float]:
        """The `principal` means of the two clusters that are one at k − 1, and their share."""
        sums = self._moments[self._sides[:, self.count - k]]
        means = sums[:, 2 : 2 + self._landscape.principal().shape[1]] / sums[:, :1]
        return means, float(sums[:, 0].sum())

    def _by_group(self, by_part: np.ndarray) -> np.ndarray:
        sums = np.cumsum(by_part[self._order], axis=0, dtype=np.float64)
        sums = np.concatenate([np.zeros_like(sums[:1]), sums])
        return np.concatenate([by_part, (sums[self._stops] - sums[self._starts])[len(by_part) :]])

    def _by_k(self, by_group: np.ndarray) -> np.ndarray:
        """The sum over the clusters at each k."""
        losses = by_group[self._sides].sum(axis=0) - by_group[self._parts.count :]
        return by_group[-1] + np.r_[0, np.cumsum(losses[::-1])]

    @cached_property
    def _moments(self) -> np.ndarray:
        ops, parts = backend.active(), self._parts
        labels, offsets = ops.to_device(parts.labels[None], np.int32), np.array([0, parts.count])
        sums = ops.sum_over_samples(labels, offsets, weighted_moments(self._landscape))
        return self._by_group(ops.to_host(sums).astype(np.float64))

    @cached_property
    def _volumes(self) -> np.ndarray:
        return self._by_group(self._parts.volumes)

    @cached_property
    def link(self) -> np.ndarray:
        """How strongly the two clusters are linked that are one at k − 1."""
        return np.r_[0, self._tree.similarity[::-1]] * self._volumes[-1] ** self.balance

    @cached_property
    def cut(self) -> np.ndarray:
        """The share of the graph's weight that runs between clusters."""
        lesser, greater = np.sort(self._volumes[self._sides], axis=0)
        links = self._tree.similarity * lesser * greater**self.balance
        return np.r_[0, np.cumsum(links[::-1])] * 2 / self._volumes[-1]

    @cached_property
    def cut_by_chance(self) -> np.ndarray:
        return np.maximum(1 - self._by_k(np.square(self._volumes / self._volumes[-1])), 1e-9)

    @cached_property
    def entropy(self) -> np.ndarray:
        """Of the clusters' sizes."""
        shares = self._moments[:, 0]
        return -self._by_k(shares * np.log(shares))

    @cached_property
    def gaussian_fit(self) -> np.ndarray:
        """As `Profiles.gaussian_fit`. Small clusters lean on the covariance of the fine parts."""
        landscape, sums = self._landscape, self._moments
        scatter = scatter_of(landscape, sums)
        pooled = scatter[: self._parts.count].sum(axis=0)
        return self._by_k(gaussian_gains(landscape, sums[:, 0], scatter, pooled, sums[-1]))

    @cached_property
    def excess_mass(self) -> np.ndarray:
        """The share of a cluster's mass above the densest spot on its border, summed over them."""
        landscape, labels, count = self._landscape, self._parts.labels, self._parts.count
        radii = backend.to_host(landscape.sparsity(tuning.ROWS_FOR_DENSITY)[0])
        bounds = np.quantile(radii, np.linspace(0, 1, 2 * _RADIUS_STEPS + 1))
        steps = np.searchsorted(bounds[2:-1:2], radii)
        masses = np.bincount(
            labels * _RADIUS_STEPS + steps, landscape.counts, count * _RADIUS_STEPS
        )
        masses = self._by_group(masses.reshape(count, -1))
        # In a plane, density goes as the inverse square of the radius.
        excess = 1 - np.exp(-2 * np.maximum(self._saddles()[:, None] - bounds[1::2], 0))
        shares = (excess * masses).sum(axis=1) / masses.sum(axis=1)
        shares[-1] = 1
        return self._by_k(shares)

    def _saddles(self) -> np.ndarray:
        """The lowest edge out of each group, which is always one of the spanning tree's."""
        tree, places = (
            self._landscape.tree(tuning.ROWS_FOR_DENSITY),
            self._place[self._parts.labels],
        )
        crossing = np.flatnonzero(places[tree.left] != places[tree.right])
        if not len(crossing):
            return np.full(1, np.inf)
        ends, firsts = places[np.array([tree.left[crossing], tree.right[crossing]])], []
        for groups in row_chunks(len(self._starts), 2 * len(crossing)):
            inside = (ends >= self._starts[groups, None, None]) & (
                ends < self._stops[groups, None, None]
            )
            firsts.append((inside[:, 0] != inside[:, 1]).argmax(axis=1))
        return tree.heights[crossing[np.concatenate(firsts)]]
