"""Weighted graphs over one set of neighbour lists, each a different view of what is close."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from gpuens import backend
from gpuens.backend import Array
from gpuens.chunks import row_chunks
from gpuens.solvers.neighbours import nearest_neighbours

MOST_NEIGHBOURS = 30
_FAINT = 1e-4  # keeps an outlier tied to its neighbours
_ONE_SIDED = 0.02  # what a mutual graph keeps of an edge that only one end lists


class NeighbourGraphs:
    """Symmetric host graphs over at least two framed points.

    Each method takes a number of neighbours, which shrinks in proportion on very few points.
    """

    def __init__(self, points: Array) -> None:
        self._most = min(MOST_NEIGHBOURS, len(points) - 1)
        self._indices, squared = nearest_neighbours(points, self._most)
        self._distances = np.sqrt(backend.active().to_host(squared), dtype=np.float64)

    @cached_property
    def _host_indices(self) -> np.ndarray:
        return backend.active().to_host(self._indices)

    def _count(self, k: int) -> int:
        return max(min(k, self._most, 5), k * self._most // MOST_NEIGHBOURS)

    def _near(self, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Distances to the neighbours; each point's mean distance; and its neighbours' means."""
        k = self._count(k)
        distances = self._distances[:, :k]
        widths = np.maximum(distances.mean(axis=1), 1e-3 * distances.mean() + 1e-30)
        return distances, widths[:, None], widths[self._host_indices[:, :k]]

    def _graph(self, weights: np.ndarray, mutual: bool) -> csr_array:
        n, k = weights.shape
        edges = np.maximum(weights, 1e-12).ravel(), self._host_indices[:, :k].flatten()
        listed = csr_array((*edges, np.arange(0, n * k + 1, k)), (n, n))
        listed.sort_indices()
        reverse = listed.T.tocsr()
        if mutual:
            return listed.minimum(reverse) + _ONE_SIDED * listed.maximum(reverse)
        return listed + reverse

    def self_tuned(self, k: int, mutual: bool = False) -> csr_array:
        """A Gaussian whose width follows each end's own scale (Zelnik-Manor and Perona 2004)."""
        distances, own, other = self._near(k)
        return self._graph(np.exp(-(distances**2) / (own * other)), mutual)

    def density_aware(self, k: int) -> csr_array:
        """As `self_tuned`, but weak wherever the density changes from one end to the other."""
        distances, own, other = self._near(k)
        evenness = np.minimum(own, other) / np.maximum(own, other)
        return self._graph(np.exp(-(distances**2) / (own * other)) * evenness**4, False)

    def fixed_width(self, k: int) -> csr_array:
        """One Gaussian for all, so that sparse noise links little."""
        distances, own, _ = self._near(k)
        return self._graph(np.exp(-(distances**2) / (2 * np.median(own) ** 2)) + _FAINT, False)

    def shared(self, k: int, mutual: bool = False) -> csr_array:
        """The cube of the share of neighbours in common (after Jarvis and Patrick 1973)."""
        ops = backend.active()
        xp = ops.xp
        n, k = len(self._indices), self._count(k)
        circles = xp.concatenate([xp.arange(n, dtype=np.int32)[:, None], self._indices[:, :k]], 1)
        common = []
        for rows in row_chunks(n, n // 4 + 4 * k * k):
            starts = xp.arange(rows.stop - rows.start, dtype=np.int32)[:, None] * n
            inside = xp.zeros(len(starts) * n, np.uint8)
            inside[circles[rows] + starts] = 1
            theirs = circles.take(circles[rows, 1:], axis=0)
            theirs += starts[:, :, None]
            common.append(inside.take(theirs).sum(axis=2, dtype=np.uint8))
        shares = ops.to_host(xp.concatenate(common)) / (k + 1)
        return self._graph(shares * shares * shares, mutual)
