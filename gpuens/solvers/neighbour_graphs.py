"""Weighted graphs over one set of neighbour lists, each a different view of what is close."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import SPARSE_COLUMNS

# Shorter lists break a cluster into pieces, and longer ones cost more than they tell.
FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 8, 30
_RANK_BITS = MOST_NEIGHBOURS.bit_length()
# A point's scale is measured to at least this many neighbours, however many rows they stand for.
_FEWEST_FOR_SCALE = 3
# Under a fixed width, this weight keeps an outlier tied to its neighbours.
_FAINT = 1e-4
# Quantiles of the edges' lengths need no more edges than this.
_QUANTILE_EDGES = 20_000
# Contrast is bounded, in units of e, so that no edge outweighs a cluster and none vanishes.
_CONTRAST_BOUNDS = (-4, 12)


class Graph(NamedTuple):
    """A symmetric graph on the back end, in compressed rows. Every diagonal entry is stored."""

    row_starts: Array
    rows: Array
    columns: Array
    weights: Array


def list_length(n_points: int, n_clusters: int) -> int:
    """Lists stay near the mean size of a cluster, for longer ones would reach into others."""
    return min(max(FEWEST_NEIGHBOURS, n_points // n_clusters), MOST_NEIGHBOURS, n_points - 1)


def times(graph: Graph, values: Array) -> Array:
    """graph @ values, for float32 values of any width."""
    ops, (n, d) = backend.active(), values.shape
    padded = ops.xp.zeros((n, -(-d // SPARSE_COLUMNS) * SPARSE_COLUMNS), np.float32)
    padded[:, :d] = values
    return ops.sparse_product((graph.row_starts, graph.columns, graph.weights), padded, None)[:, :d]


def strengths_of(graph: Graph) -> Array:
    """Each node's total weight."""
    return times(graph, backend.active().xp.ones((len(graph.row_starts) - 1, 1)))[:, 0].copy()


def neighbour_means(graph: Graph, values: Array, n_steps: int = 1) -> Array:
    """Each node's values averaged over its edges, that many times."""
    walk = graph._replace(weights=graph.weights / strengths_of(graph)[graph.rows])
    for _ in range(n_steps):
        values = times(walk, values)
    return values


class NeighbourGraphs:
    """Graphs from the lists that `nearest_neighbours` gives, of at most `MOST_NEIGHBOURS`.

    Each kernel takes a number of neighbours, which shrinks if the lists are shorter, and gives a
    weight for each listed neighbour. `graph` makes those a graph.

    ``masses`` says how many rows each point stands for, where an ordinary point has 1. A point then
    links as that many copies of it would, so one with many keeps weight in a loop.
    """

    def __init__(self, indices: Array, squared: Array, masses: Array | None = None) -> None:
        self.indices, self.squared, self.masses = indices, squared, masses
        self._most = indices.shape[1]
        self._patterns: dict[int, tuple[Graph, Array, Array]] = {}
        self._scales: dict[int, Array] = {}

    def _count(self, k: int) -> int:
        return max(min(k, self._most, 5), k * self._most // MOST_NEIGHBOURS)

    @cached_property
    def _rank_back(self) -> Array:
        """Where each neighbour lists the point in turn; past the end if it does not."""
        xp, (n, k) = backend.active().xp, self.indices.shape
        own, ranks = xp.arange(n)[:, None], xp.arange(k)
        pairs = xp.minimum(own, self.indices) * n + xp.maximum(own, self.indices)
        # Sorted, an edge that both ends list comes twice in a row, the lower end's entry first.
        entries = xp.sort(((2 * pairs + (own > self.indices)) << _RANK_BITS | ranks).ravel())
        edges = entries >> (_RANK_BITS + 1)
        twice = xp.flatnonzero(edges[1:] == edges[:-1])
        low, mask = edges[twice] // n, (1 << _RANK_BITS) - 1
        high, low_rank, high_rank = edges[twice] - low * n, entries[twice], entries[twice + 1]
        back = xp.full(n * k, k, np.int8)
        back[low * k + (low_rank & mask)] = high_rank & mask
        back[high * k + (high_rank & mask)] = low_rank & mask
        return back.reshape(n, k)

    def _pattern(self, k: int) -> tuple[Graph, Array, Array]:
        """The edges; each one's place in the lists, or past them for a loop; which both list."""
        if k not in self._patterns:
            xp = backend.active().xp
            n, listed = len(self.indices), self.indices[:, :k].ravel()
            mutual, places = (self._rank_back[:, :k] < k).ravel(), xp.arange(n * k, dtype=np.int32)
            lone, loops = places[~mutual], xp.arange(n, dtype=np.int32)
            rows = xp.concatenate([places // k, listed[lone], loops])
            # Sorting keys that hold their own place is a stable sort, and faster than `argsort`.
            order = xp.sort(rows.astype(np.int64) << 32 | xp.arange(len(rows))) & 0xFFFFFFFF
            rows, columns = rows[order], xp.concatenate([listed, lone // k, loops])[order]
            starts = xp.searchsorted(rows, xp.arange(n + 1, dtype=np.int32)).astype(np.int32)
            sources = xp.concatenate([places, lone, loops + n * k])[order]
            self._patterns[k] = Graph(starts, rows, columns, None), sources, mutual
        return self._patterns[k]

    def graph(self, kernel: Array) -> Graph:
        """The sum of both directions. The kernel must be the same from either end of an edge."""
        xp = backend.active().xp
        graph, sources, both_list = self._pattern(kernel.shape[1])
        weights, loops = self.with_masses(kernel)
        weights = xp.maximum(weights.ravel(), 1e-12) * (both_list + np.float32(1))
        return graph._replace(weights=xp.concatenate([weights, 2 * loops])[sources])

    def with_masses(self, kernel: Array) -> tuple[Array, Array]:
        """The weight of each listed edge, and of each point's loop, once every row counts.

        Two points share an edge for each pair of their rows. That is divided by the mass around
        them, as a row has no more neighbours in a crowd than elsewhere.
        """
        xp, masses = backend.active().xp, self.masses
        if masses is None:
            return kernel, xp.zeros(len(kernel), np.float32)
        listed = self.indices[:, : kernel.shape[1]]
        crowding = ((kernel * masses[listed]).sum(axis=1) + masses) / (kernel.sum(axis=1) + 1)
        factors = masses / xp.sqrt(crowding)
        loops = masses * xp.maximum(masses - 1, 0) / crowding
        return kernel * (factors[:, None] * factors[listed]), loops

    def scale(self, k: int) -> Array:
        """Each point's mean distance to its k nearest rows."""
        xp, k = backend.active().xp, min(k, self._most)
        if k not in self._scales:
            distances = xp.sqrt(self.squared[:, :k])
            if self.masses is None:
                scales = distances.mean(axis=1)
            else:
                theirs = self.masses[self.indices[:, :k]]
                counted = xp.cumsum(theirs, axis=1) - theirs < k
                counted[:, :_FEWEST_FOR_SCALE] = True
                scales = (distances * counted).sum(axis=1) / counted.sum(axis=1, dtype=np.float32)
            # One wild point can lift the mean above every other scale.
            usual = xp.minimum(scales.mean(), 1000 * xp.median(scales))
            self._scales[k] = xp.maximum(scales, 1e-3 * usual + 1e-15)
        return self._scales[k]

    def _near(self, k: int) -> tuple[Array, Array, Array]:
        """Squared distances to the neighbours; each point's scale; and its neighbours'."""
        k = self._count(k)
        scales = self.scale(k)
        return self.squared[:, :k], scales[:, None], scales[self.indices[:, :k]]

    def self_tuned(self, k: int) -> Array:
        """A Gaussian whose width follows each end's own scale (Zelnik-Manor and Perona 2004)."""
        squared, own, other = self._near(k)
        return backend.active().xp.exp(-squared / (own * other))

    def contrasting(self, k: int, contrast: float) -> Array:
        """As `self_tuned`, but an edge one deviation longer is lighter by e to the ``contrast``.

        In many dimensions all neighbours are about equally far, and a plain Gaussian weighs them
        all alike.
        """
        xp = backend.active().xp
        squared, own, other = self._near(k)
        lengths = squared / (own * other)
        some = backend.to_host(lengths[:: -(-lengths.size // _QUANTILE_EDGES)])
        low, middle, high = np.quantile(some, [0.16, 0.5, 0.84]).tolist()
        deviations = (lengths - middle) * (contrast / ((high - low) / 2 + 1e-3))
        return xp.exp(-xp.clip(deviations, *_CONTRAST_BOUNDS))

    def density_aware(self, k: int) -> Array:
        """As `self_tuned`, but weak wherever the density changes from one end to the other."""
        xp = backend.active().xp
        squared, own, other = self._near(k)
        evenness = xp.minimum(own, other) / xp.maximum(own, other)
        return xp.exp(-squared / (own * other)) * xp.square(evenness**2)

    def fixed_width(self, k: int) -> Array:
        """One Gaussian for all, so that sparse noise links little."""
        xp = backend.active().xp
        squared, own, _ = self._near(k)
        return xp.exp(-squared / (2 * xp.median(own) ** 2)) + _FAINT
