"""Numbering a tree's nodes. Trees live on the host under either back end."""

import numpy as np

from gpuens.backend.cpu.runtime import leaf


def number_merges(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """SciPy's linkage matrix, less its heights, from a leaf on either side of each merge."""
    n = len(left) + 1
    matrix, parents = np.zeros((n - 1, 4)), np.arange(2 * n - 1)
    _number_merges(np.column_stack([left, right]).astype(np.int64), parents, matrix)
    return matrix


@leaf
def place_nodes(matrix: np.ndarray, starts: np.ndarray) -> None:
    """Where each node's leaves start in the dendrogram's order. ``starts`` comes in as zeros."""
    n = len(matrix) + 1
    for merge in range(n - 2, -1, -1):
        left, right = int(matrix[merge, 0]), int(matrix[merge, 1])
        starts[left] = starts[n + merge]
        starts[right] = starts[left] + (1 if left < n else int(matrix[left - n, 3]))


@leaf
def _number_merges(leaves: np.ndarray, parents: np.ndarray, matrix: np.ndarray) -> None:
    n = len(leaves) + 1
    for merge in range(n - 1):
        low, high = 2 * n, 0
        for node in leaves[merge, 0], leaves[merge, 1]:
            while node != n + merge:
                above, parents[node] = parents[node], n + merge
                if above == node:
                    break
                node = above
            low, high = min(low, node), max(high, node)
            matrix[merge, 3] += 1 if node < n else matrix[node - n, 3]
        matrix[merge, 0], matrix[merge, 1] = low, high
