"""Hierarchical clustering of a similarity matrix, and cutting the tree."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array


class Runs(NamedTuple):
    """A tree as runs of its leaves, so that a sum over a node is a difference of prefix sums.

    The node made by merge v holds ``order[starts[v]:stops[v]]``, and divides at ``splits[v]``.
    """

    order: np.ndarray
    starts: np.ndarray
    splits: np.ndarray
    stops: np.ndarray


@dataclass(frozen=True, eq=False)
class Tree:
    """Merges in order, from the most similar. Each names one leaf from either side."""

    left: np.ndarray
    right: np.ndarray
    similarity: np.ndarray

    @classmethod
    def from_scipy(cls, linkage: np.ndarray) -> "Tree":
        leaf_in = list(range(len(linkage) + 1))
        for side in linkage[:, 0].astype(np.int64).tolist():
            leaf_in.append(leaf_in[side])
        left, right = np.array(leaf_in)[linkage[:, :2].astype(np.int64).T]
        return cls(left, right, 1 - linkage[:, 2])

    @property
    def n_leaves(self) -> int:
        return len(self.left) + 1

    @cached_property
    def runs(self) -> Runs:
        from gpuens.backend.cpu.trees import place_nodes  # Numba is slow to import

        n, matrix = self.n_leaves, self.to_scipy()
        starts = np.zeros(2 * n - 1, np.int64)
        place_nodes(matrix, starts)
        rights, sizes = matrix[:, [1, 3]].astype(np.int64).T
        return Runs(np.argsort(starts[:n]), starts[n:], starts[rights], starts[n:] + sizes)

    def cut(self, n_clusters: int) -> np.ndarray:
        """Labels with the last merges undone: exactly that many, if there are as many leaves.

        Clusters are numbered by their lowest leaves.
        """
        order, _, splits, _ = self.runs
        bounds = np.sort(np.concatenate([[0, len(order)], splits[::-1][: n_clusters - 1]]))
        numbers = np.minimum.reduceat(order, bounds[:-1]).argsort().argsort()
        labels = np.empty(len(order), np.int32)
        labels[order] = numbers.repeat(bounds[1:] - bounds[:-1])
        return labels

    def restricted(self, groups: np.ndarray) -> "Tree":
        """The tree that each group of leaves spans. The groups then join, in the last merges.

        Leaves in group -1 are dropped, and the numbering closes up.
        """
        order, _, splits, _ = self.runs
        places = np.argsort(groups[order], kind="stable")[np.count_nonzero(groups < 0) :]
        leaves, last = order[places], len(splits) - 1
        # Two leaves meet at the latest of the merges that divide at a place between them.
        merge_after = np.zeros(self.n_leaves, np.int64)
        merge_after[splits - 1] = np.arange(len(splits))
        meetings = np.maximum.reduceat(merge_after, places)[:-1]
        meetings[np.diff(groups[leaves]) != 0] = last + 1
        turns, numbers = np.argsort(meetings, kind="stable"), np.cumsum(groups >= 0) - 1
        similarity = self.similarity[np.minimum(meetings[turns], last)]
        return Tree(numbers[leaves[turns]], numbers[leaves[turns + 1]], similarity)

    def expanded(self, leaf_of: np.ndarray) -> "Tree":
        """The tree over items that leaves stand for. A leaf's items join first, at similarity 1.

        Items whose leaf is -1 join last, at similarity 0.
        """
        items = np.arange(len(leaf_of))
        heads = np.empty(self.n_leaves + 1, np.int64)
        heads[leaf_of] = items
        followers = items[(heads[leaf_of] != items) & (leaf_of >= 0)]
        strays = items[leaf_of < 0]
        return Tree(
            np.concatenate(
                [heads[leaf_of[followers]], heads[self.left], np.full_like(strays, heads[0])]
            ),
            np.concatenate([followers, heads[self.right], strays]),
            np.concatenate([np.ones(len(followers)), self.similarity, np.zeros(len(strays))]),
        )

    def to_scipy(self) -> np.ndarray:
        """SciPy's linkage matrix, with 1 − similarity as the height."""
        from gpuens.backend.cpu.trees import number_merges  # Numba is slow to import

        matrix = number_merges(self.left, self.right)
        matrix[:, 2] = np.maximum(1 - self.similarity.astype(np.float64), 0)
        return matrix


def agglomerate(similarity: Array, sizes: Array, rule: str = "average") -> Tree:
    """Link items that stand for ``sizes`` samples each. Overwrites the float32 ``similarity``."""
    left, right, levels = backend.active().agglomerate(similarity, sizes, rule)
    order = np.argsort(-levels, kind="stable")
    return Tree(left[order], right[order], levels[order])
