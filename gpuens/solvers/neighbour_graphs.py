"""Weighted graphs over one set of neighbour lists, each a different view of what is close."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.solvers.neighbours import nearest_neighbours

MOST_NEIGHBOURS = 30
_FAINT = 1e-4  # keeps an outlier tied to its neighbours
_ONE_SIDED = 0.02  # what a mutual graph keeps of an edge that only one end lists


class Graph(NamedTuple):
    """A symmetric graph on the back end, in compressed rows, with zeros stored on the diagonal."""

    row_starts: Array
    rows: Array
    columns: Array
    weights: Array


class NeighbourGraphs:
    """Graphs over at least two framed points.

    Each method takes a number of neighbours, which shrinks in proportion if ``most`` is lowered.
    """

    def __init__(self, points: Array, most: int = MOST_NEIGHBOURS) -> None:
        self._most = min(most, MOST_NEIGHBOURS, len(points) - 1)
        self._indices, self._squared = nearest_neighbours(points, self._most)
        self._patterns: dict[int, tuple[Graph, Array, Array]] = {}

    def _count(self, k: int) -> int:
        return max(min(k, self._most, 5), k * self._most // MOST_NEIGHBOURS)

    @cached_property
    def _rank_back(self) -> Array:
        """Where each neighbour lists the point in turn; past the end if it does not."""
        xp = backend.active().xp
        own, ends = xp.arange(len(self._indices), dtype=np.int32), self._most + 1
        ranks = []
        for rows in row_chunks(len(own), 4 * self._most**2):
            found = self._indices.take(self._indices[rows], axis=0) == own[rows, None, None]
            ranks.append(xp.where(found.any(axis=2), found.argmax(axis=2), ends))
        return xp.concatenate(ranks)

    def _pattern(self, k: int) -> tuple[Graph, Array, Array]:
        """The edges; each one's place in the lists, or -1 for a loop; and which both ends list."""
        if k not in self._patterns:
            xp = backend.active().xp
            n, listed = len(self._indices), self._indices[:, :k].ravel()
            mutual, places = (self._rank_back[:, :k] < k).ravel(), xp.arange(n * k, dtype=np.int32)
            lone, loops = places[~mutual], xp.arange(n, dtype=np.int32)
            rows = xp.concatenate([places // k, listed[lone], loops])
            order = xp.argsort(rows.astype(np.min_scalar_type(n)), kind="stable")
            rows, columns = rows[order], xp.concatenate([listed, lone // k, loops])[order]
            starts = xp.searchsorted(rows, xp.arange(n + 1, dtype=np.int32)).astype(np.int32)
            sources = xp.concatenate([places, lone, xp.full(n, -1, np.int32)])[order]
            self._patterns[k] = Graph(starts, rows, columns, None), sources, mutual
        return self._patterns[k]

    def _graph(self, weights: Array, mutual: bool) -> Graph:
        """From a weight for each listed neighbour, which must be the same from either end."""
        xp = backend.active().xp
        graph, sources, both_list = self._pattern(weights.shape[1])
        twice, once = np.array([1 + _ONE_SIDED, _ONE_SIDED] if mutual else [2, 1], np.float32)
        weights = xp.maximum(weights.ravel(), 1e-12) * xp.where(both_list, twice, once)
        return graph._replace(weights=weights[sources] * (sources >= 0))

    def _near(self, k: int) -> tuple[Array, Array, Array]:
        """Squared distances to the neighbours; each point's mean distance; and its neighbours'."""
        xp, k = backend.active().xp, self._count(k)
        squared = self._squared[:, :k]
        widths = xp.sqrt(squared).mean(axis=1)
        widths = xp.maximum(widths, 1e-3 * widths.mean() + 1e-15)
        return squared, widths[:, None], widths[self._indices[:, :k]]

    def self_tuned(self, k: int, mutual: bool = False) -> Graph:
        """A Gaussian whose width follows each end's own scale (Zelnik-Manor and Perona 2004)."""
        squared, own, other = self._near(k)
        return self._graph(backend.active().xp.exp(-squared / (own * other)), mutual)

    def density_aware(self, k: int) -> Graph:
        """As `self_tuned`, but weak wherever the density changes from one end to the other."""
        xp = backend.active().xp
        squared, own, other = self._near(k)
        evenness = xp.minimum(own, other) / xp.maximum(own, other)
        return self._graph(xp.exp(-squared / (own * other)) * xp.square(evenness**2), False)

    def fixed_width(self, k: int) -> Graph:
        """One Gaussian for all, so that sparse noise links little."""
        xp = backend.active().xp
        squared, own, _ = self._near(k)
        return self._graph(xp.exp(-squared / (2 * xp.median(own) ** 2)) + _FAINT, False)

    def shared(self, k: int, mutual: bool = False) -> Graph:
        """The cube of the share of neighbours in common (after Jarvis and Patrick 1973)."""
        xp = backend.active().xp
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
        shares = xp.concatenate(common).astype(np.float32) / (k + 1)
        return self._graph(shares * shares * shares, mutual)
