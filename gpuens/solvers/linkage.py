"""Hierarchical clustering of a similarity matrix, and cutting the tree."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from gpuens import backend
from gpuens.backend import Array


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

    def cut(self, n_clusters: int) -> np.ndarray:
        """Labels after the first merges. Counting them gives exactly that many, ties or not."""
        n, merges = self.n_leaves, max(0, self.n_leaves - n_clusters)
        edges = np.ones(merges, bool), (self.left[:merges], self.right[:merges])
        return connected_components(scipy.sparse.coo_array(edges, (n, n)), directed=False)[1]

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
