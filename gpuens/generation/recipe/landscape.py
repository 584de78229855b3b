"""What the families share: weighted nodes, their neighbours, and the graphs and trees on those."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from threading import Lock
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.canonical import distinct_rows
from gpuens.ensemble.table import LabelTable
from gpuens.generation.recipe import tuning
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.frame import Frame
from gpuens.solvers.near_copies import find_bunches, group_means
from gpuens.solvers.neighbour_graphs import Graph, NeighbourGraphs, list_length, strengths_of
from gpuens.solvers.neighbour_index import approximate_neighbours
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.projection import principal_axes
from gpuens.solvers.separation import MIN_CLUSTER_ROWS
from gpuens.solvers.spanning_tree import SpanningTree, bridges, join

KERNELS: dict[str, Callable[[NeighbourGraphs], Array]] = {
    "self-tuned": partial(NeighbourGraphs.self_tuned, k=15),
    "contrasting": partial(NeighbourGraphs.contrasting, k=15, contrast=1.0),
    "broad": partial(NeighbourGraphs.contrasting, k=30, contrast=0.6),
    "fixed-width": partial(NeighbourGraphs.fixed_width, k=15),
    "density-aware": partial(NeighbourGraphs.density_aware, k=10),
}

# Many edges share a radius. This trace of their own lengths puts them in order.
_TIE_BREAK = 1e-3

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def shared(
    work: Callable[Concatenate["Landscape", _Arguments], _Result],
) -> Callable[Concatenate["Landscape", _Arguments], _Result]:
    """Do the work once for a landscape and some arguments, whichever thread asks first."""

    @wraps(work)
    def once(landscape: "Landscape", /, *key: _Arguments.args, **_: _Arguments.kwargs) -> _Result:
        lock, results = landscape.results.setdefault((work, *key), (Lock(), []))
        with lock:
            if not results:
                results.append(work(landscape, *key, **_))
        return results[0]

    return once


class Landscape:
    """Nodes are the given points, but for those that lie too close together to tell apart.

    Members will have from ``lowest_k`` to ``highest_k`` clusters.
    """

    def __init__(
        self,
        points: Array,
        counts: np.ndarray,
        rows_per_point: float,
        lowest_k: int,
        highest_k: int,
        rng: np.random.Generator,
    ) -> None:
        ops = backend.active()
        self.highest_k, self.results = highest_k, dict[Any, tuple[Lock, list[Any]]]()
        self._seed, self._rows_per_point = int(rng.integers(2**63)), rows_per_point
        frame = Frame.around(points, 1)
        self.points, self.scale = frame.enter(points), frame.scale
        self.counts, self.node_of = counts, np.arange(len(counts))
        """How many rows each node stands for, and each given point's node, on the host."""

        self.dimension, spacing = self._survey(lowest_k)
        if self.has_few_dimensions and self.n_nodes >= tuning.FEWEST_FOR_GRID:
            self._merge(
                distinct_points(ops.xp.rint(self.points / (tuning.CELL_WIDTH * spacing)))[0]
            )
        lists = self._search(lowest_k)
        heaviest = float(self.masses.sum()) * tuning.HEAVIEST_BUNCH / highest_k
        if self._merge(find_bunches(self.points, self.masses, lists, heaviest)):
            lists = self._search(lowest_k)
        is_plain = rows_per_point == 1 and self.counts.max() == 1
        self.lists = NeighbourGraphs(*lists, None if is_plain else self.masses)

    @property
    def n_nodes(self) -> int:
        return len(self.counts)

    @property
    def masses(self) -> Array:
        """The counts on the back end, in units of an ordinary point's."""
        return backend.active().to_device(self.counts / self._rows_per_point, np.float32)

    @property
    def has_few_dimensions(self) -> bool:
        return self.dimension < tuning.FEW_DIMENSIONS

    def suits(self, n_clusters: int) -> bool:
        """Whether its nodes, lists and fine runs serve as well as any made for that many."""
        length = list_length(self.n_nodes, n_clusters)
        return n_clusters <= self.highest_k and length == self.lists.indices.shape[1]

    def rng(self, *key: int) -> np.random.Generator:
        """Random numbers that follow from what they are for, so the order of the work is free."""
        return np.random.default_rng([self._seed, *key])

    def _survey(self, n_clusters: int) -> tuple[float, float]:
        """The dimension, and the distance to a tenth neighbour, among a few of the points."""
        ops, n = backend.active(), self.n_nodes
        count = max(tuning.SURVEYED_POINTS, tuning.SURVEYED_PER_CLUSTER * self.highest_k)
        some = self.points[:: -(-n // count)]
        # In small clusters a tenth neighbour lies outside, and would show a jump and not a growth.
        length = min(2 * int(np.clip(len(some) // (5 * n_clusters), 2, 5)), len(some) - 1)
        squared = ops.to_host(nearest_neighbours(some, length)[1])
        logs = np.log(squared + 1e-30) / 2
        # In d dimensions the distance to the j-th neighbour grows as j^(1 / d).
        growth = float(np.median(logs[:, -1] - logs[:, (logs.shape[1] - 1) // 2]))
        dimension = min(self.points.shape[1], math.log(2) / max(growth, 1e-9))
        return dimension, math.exp(np.median(logs[:, -1]))

    def _merge(self, groups: np.ndarray | None) -> bool:
        """Make each group of nodes one, unless that leaves too few for the clusters."""
        if groups is None or not 3 * self.highest_k <= groups.max() + 1 < self.n_nodes:
            return False
        on_back_end = backend.active().to_device(groups)
        self.points = group_means(self.points, self.masses, on_back_end, int(groups.max()) + 1)[0]
        self.counts = np.bincount(groups, self.counts).astype(np.int64)
        self.node_of = groups[self.node_of]
        return True

    def _search(self, n_clusters: int) -> tuple[Array, Array]:
        return approximate_neighbours(self.points, list_length(self.n_nodes, n_clusters))

    def distinct_rows(self, labels: np.ndarray) -> tuple[LabelTable, np.ndarray]:
        """The table of some members' distinct rows of labels for the nodes, and each node's row."""
        ops = backend.active()
        table = LabelTable(ops.to_device(labels), labels.max(axis=1).astype(np.int64) + 1)
        rows, row_of = distinct_rows(table)
        counts = np.bincount(row_of := ops.to_host(row_of), self.counts)
        return replace(rows, weights=ops.to_device(counts, np.int64)), row_of

    @shared
    def principal(self) -> Array:
        """The nodes, centred and turned onto their leading principal axes.

        The few rows that lie far beyond all others are pulled in, or they would own the variance.
        """
        ops, masses = backend.active(), self.masses
        lengths = ops.to_host(ops.xp.sqrt(ops.xp.square(self.points).sum(axis=1)))
        falling = np.argsort(-lengths, kind="stable")
        n_wild = max(MIN_CLUSTER_ROWS, tuning.WILD_SHARE * self.counts.sum())
        tame = falling[
            min(np.searchsorted(np.cumsum(self.counts[falling]), n_wild), self.n_nodes // 2)
        ]
        limit = tuning.WILD_LENGTH * lengths[tame] + 1e-20
        points = (
            self.points * ops.to_device(limit / np.maximum(lengths, limit), np.float32)[:, None]
        )
        some = points[:: -(-self.n_nodes // tuning.POINTS_FOR_AXES)]
        axes = principal_axes(some, tuning.AXES_FOR_MODELS, self.rng())[0]
        return (points - masses @ points / masses.sum()) @ axes

    @shared
    def kernel(self, name: str) -> Array:
        return KERNELS[name](self.lists)

    @shared
    def graph(self, name: str) -> Graph:
        return self.lists.graph(self.kernel(name))

    @shared
    def strengths(self, name: str) -> Array:
        return strengths_of(self.graph(name))

    @shared
    def sparsity(self, k: int) -> tuple[Array, Array]:
        """The log of the radius that holds k rows, for each node and along each listed edge.

        Along an edge it is the mutual reachability (Campello, Moulavi and Sander 2013). Where nodes
        stand for many rows, it is what it would be if those were spread out.
        """
        xp, lists = backend.active().xp, self.lists
        indices = lists.indices[:, : tuning.TREE_NEIGHBOURS]
        lengths = xp.log(lists.squared[:, : tuning.TREE_NEIGHBOURS] + 1e-30) / 2
        radii = xp.log(lists.scale(k) * (tuning.RADIUS_OVER_MEAN if k > 1 else 1))
        reach = xp.maximum(lengths, xp.maximum(radii[:, None], radii[indices]))
        edges = (1 - _TIE_BREAK) * reach + _TIE_BREAK * lengths
        if lists.masses is None:
            return radii, edges
        circle = xp.concatenate([lists.masses[:, None], lists.masses[indices[:, :k]]], axis=1)
        spread = xp.log(circle.mean(axis=1)) / max(1.0, self.dimension)
        return radii - spread, edges - xp.minimum(spread[:, None], spread[indices])

    @shared
    def edges(self) -> tuple[Array, Array, Array]:
        """The ends of the edges in `sparsity`, then of bridges that connect the lists' components.

        The last array has the logs of the bridges' lengths.
        """
        ops = backend.active()
        xp, indices = ops.xp, self.lists.indices[:, : tuning.TREE_NEIGHBOURS]
        own = xp.repeat(xp.arange(self.n_nodes, dtype=np.int32), indices.shape[1])
        roots = join(ops.to_host(own), ops.to_host(indices).ravel(), self.counts).roots
        left, right, lengths = map(ops.to_device, bridges(self.points, roots))
        return (
            xp.concatenate([own, left.astype(np.int32)]),
            xp.concatenate([indices.ravel(), right.astype(np.int32)]),
            xp.log(lengths + 1e-15),
        )

    @shared
    def tree(self, k: int) -> SpanningTree:
        """The minimum spanning tree of `sparsity`."""
        left, right, gaps = self.edges()
        heights = backend.active().xp.concatenate([self.sparsity(k)[1].ravel(), gaps])
        return SpanningTree.of(left, right, heights, self.counts)

    @shared
    def tree_squares(self) -> np.ndarray:
        """The squared length of each edge of ``tree(1)``, on the host."""
        ops, tree = backend.active(), self.tree(1)
        steps = self.points[ops.to_device(tree.left)] - self.points[ops.to_device(tree.right)]
        return ops.to_host(ops.xp.square(steps).sum(axis=1)).astype(np.float64)
