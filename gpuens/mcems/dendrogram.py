"""A tree as runs of its leaf order, so that a sum over a node is a difference of prefix sums."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens.backend.indexing import offsets_of


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """Node v, in merge order, holds ``order[starts[v]:stops[v]]`` and divides at ``splits[v]``."""

    order: np.ndarray
    starts: np.ndarray
    splits: np.ndarray
    stops: np.ndarray

    @classmethod
    def from_scipy(cls, linkage: np.ndarray) -> Self:
        n = len(linkage) + 1
        lefts, rights = linkage[:, :2].astype(np.int64).T
        sizes = np.concatenate([np.ones(n, np.int64), linkage[:, 3].astype(np.int64)])
        places = [0] * (2 * n - 1)
        merges = zip(lefts.tolist(), rights.tolist(), sizes[lefts].tolist(), strict=True)
        for node, (left, right, left_size) in reversed(list(enumerate(merges, n))):
            places[left], places[right] = places[node], places[node] + left_size
        starts = np.array(places)
        return cls(np.argsort(starts[:n]), starts[n:], starts[rights], starts[n:] + sizes[n:])

    def restricted(self, leaves: np.ndarray) -> tuple["Dendrogram", np.ndarray]:
        """The tree that some leaves span, numbered as listed; and which nodes are still merges."""
        numbers = np.full(len(self.order), -1)
        numbers[leaves] = np.arange(len(leaves))
        order = numbers[self.order]
        places = offsets_of(order >= 0)
        starts, splits, stops = places[self.starts], places[self.splits], places[self.stops]
        kept = (starts < splits) & (splits < stops)
        return Dendrogram(order[order >= 0], starts[kept], splits[kept], stops[kept]), kept

    def cut(self, n_clusters: int) -> np.ndarray:
        """Labels with the last merges undone: exactly that many, if there are as many leaves."""
        opens = np.zeros(len(self.order), np.int32)
        opens[self.splits[::-1][: n_clusters - 1]] = 1
        labels = np.empty_like(opens)
        labels[self.order] = np.cumsum(opens)
        return labels
