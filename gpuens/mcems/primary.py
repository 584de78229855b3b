"""Primary clusters, the nodes of the kept trees, and the similarities that they define."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks, row_chunks
from gpuens.backend.indexing import offsets_of
from gpuens.mcems.blocks import within_blocks
from gpuens.solvers.linkage import Runs, Tree

# Gains are whole multiples of this, so their running sums are exact and end where they began.
_GAIN_GRID = 2.0**-36
# f is rounded to this before it is summed over clusters, which keeps the sums exact.
_SIMILARITY_GRID = 2.0**-30


@dataclass(frozen=True, eq=False)
class PrimaryClusters:
    """Cluster c holds the points ``orders[trees[c], starts[c]:stops[c]]``. Trees come in turn."""

    orders: np.ndarray
    trees: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    blocks: np.ndarray

    def __len__(self) -> int:
        return len(self.trees)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.stops - self.starts

    def points(self, cluster: int) -> np.ndarray:
        return self.orders[self.trees[cluster], self.starts[cluster] : self.stops[cluster]]

    def profiles(self, groups: np.ndarray) -> np.ndarray:
        """For each group of clusters and each point, the mean of [point in c] / |c| over them."""
        n_groups, n = int(groups.max()) + 1, self.orders.shape[1]
        shares = 1 / (self.sizes * np.bincount(groups)[groups])
        total = np.zeros((n_groups, n))
        for tree, order in enumerate(self.orders):
            own = self.trees == tree
            steps = np.zeros((n_groups, n + 1))
            np.add.at(steps, (groups[own], self.starts[own]), shares[own])
            np.subtract.at(steps, (groups[own], self.stops[own]), shares[own])
            total += np.cumsum(steps, axis=1).take(np.argsort(order), axis=1)
        return total


def primary_clusters(trees: list[Tree], blocks: np.ndarray) -> PrimaryClusters:
    """The distinct merge nodes within blocks, and the blocks of one point, which have no node."""
    in_order = [own[tree.runs.order] for tree, own in zip(trees, blocks, strict=True)]
    lone = np.flatnonzero(np.bincount(blocks.ravel())[in_order[0]] == len(trees))
    parts = [(np.zeros_like(lone), lone, lone + 1, in_order[0][lone])]
    counted = [within_blocks(tree, own) for tree, own in zip(trees, blocks, strict=True)]
    for index, tree in enumerate(trees):
        fresh = counted[index].copy()
        for earlier in range(index):
            fresh &= ~_also_in(tree.runs, trees[earlier].runs, counted[earlier])
        starts, stops = tree.runs.starts[fresh], tree.runs.stops[fresh]
        parts.append((np.full_like(starts, index), starts, stops, in_order[index][starts]))
    orders = np.stack([tree.runs.order for tree in trees])
    return PrimaryClusters(orders, *map(np.concatenate, zip(*parts, strict=True)))


def _also_in(tree: Runs, other: Runs, among: np.ndarray) -> np.ndarray:
    """Which nodes are also among some nodes of the other tree.

    Of all sets of s places, only consecutive ones reach the least possible variance.
    """
    n = len(tree.order)
    places = np.argsort(other.order)[tree.order]
    sizes = tree.stops - tree.starts
    sums, squares = (
        running[tree.stops] - running[tree.starts]
        for running in (offsets_of(places), offsets_of(places**2))
    )
    starts = (sums - sizes * (sizes - 1) // 2) // sizes
    running = offsets_of(np.arange(n) ** 2)
    consecutive = (sums == sizes * starts + sizes * (sizes - 1) // 2) & (
        squares == running[starts + sizes] - running[starts]
    )
    theirs = (other.starts * n + other.stops - other.starts)[among]
    return consecutive & np.isin(starts * n + sizes, theirs)


def point_similarity(trees: list[Tree], blocks: np.ndarray, beta: float) -> Array:
    """f(i, j) = Σ β^|c| over the nodes c that hold both, over the largest; f(i, i) = 1."""
    ops = backend.active()
    xp = ops.xp
    n = trees[0].n_leaves
    similarity = xp.zeros((n, n), np.float32)
    for tree, own in zip(trees, blocks, strict=True):
        order, starts, _, stops = tree.runs
        gains = np.round(beta ** (stops - starts - 2.0) / _GAIN_GRID) * within_blocks(tree, own)
        steps = np.bincount(starts, gains, n) - np.bincount(stops - 1, gains, n)
        # Two leaves share the nodes that span every gap between them: the least spanned gap's.
        gaps = shared = np.cumsum(steps)[:-1]
        order = ops.to_device(order)
        for distance in range(1, n):
            shared = np.minimum(shared[: n - distance], gaps[distance - 1 :])
            if not shared.any():
                break
            left, right = order[:-distance], order[distance:]
            terms = ops.to_device(shared, np.float32)
            similarity[left, right] += terms
            similarity[right, left] += terms
    similarity /= float(similarity.max())
    xp.fill_diagonal(similarity, 1)
    return similarity


def cluster_similarity(clusters: PrimaryClusters, similarity: Array) -> Array:
    """The mean f over the pairs of points of every two clusters of a block, by prefix sums."""
    ops = backend.active()
    xp = ops.xp
    n_trees, n = clusters.orders.shape
    orders = ops.to_device(clusters.orders)
    scales = ops.to_device(_SIMILARITY_GRID**0.5 / clusters.sizes)
    starts, stops = ops.to_device(clusters.starts), ops.to_device(clusters.stops)
    blocks, is_divided = ops.to_device(clusters.blocks), np.ptp(clusters.blocks) > 0
    # One running sum passes through all the trees' orders in turn.
    shifts = ops.to_device(clusters.trees * n)
    befores, lasts = starts + shifts, stops + shifts
    walk = xp.concatenate([orders[0, :1], orders.ravel()])
    out = xp.empty((len(clusters), len(clusters)), np.float32)
    running = xp.zeros((n + 1, n), np.int64)
    bounds = np.searchsorted(clusters.trees, np.arange(n_trees + 1)).tolist()

    def fill(first: int, chunk: slice) -> None:
        rows = slice(first + chunk.start, first + chunk.stop)
        to_points = running[stops[rows]] - running[starts[rows]]
        totals = xp.cumsum(to_points.take(walk, axis=1), axis=1)
        sums = totals.take(lasts, axis=1)
        sums -= totals.take(befores, axis=1)
        out[rows] = sums * (scales[rows, None] * scales)
        if is_divided:
            out[rows] *= blocks[rows, None] == blocks

    for tree, (first, last) in enumerate(pairwise(bounds)):
        for rows in row_chunks(n, 32 * n):
            whole = xp.rint(similarity[orders[tree, rows]] / _SIMILARITY_GRID).astype(np.int64)
            running[rows.start + 1 : rows.stop + 1] = xp.cumsum(whole, axis=0) + running[rows.start]
        map_row_chunks(partial(fill, first), last - first, 8 * n * n_trees)
    return out
