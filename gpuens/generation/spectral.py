"""Spectral members: k-means on the embeddings of a few neighbour graphs that they share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.backend.blocks import slices
from gpuens.generation.data import Data
from gpuens.generation.graph_cuts import Cutter
from gpuens.generation.landmarks import LandmarkMembers
from gpuens.generation.plan import Plan
from gpuens.generation.registry import register
from gpuens.progress import progress
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.neighbour_graphs import Graph, NeighbourGraphs
from gpuens.solvers.space import Space

# Cuts of a graph follow shapes, so with no hint they need not be as fine as those of k-means.
_HIGHEST_K_WITHOUT_HINT = 40
# Neighbour lists stay near the mean size of a cluster, for longer ones would reach into others.
_FEWEST_NEIGHBOURS = 8
# At this rate threads start at about a thousand points. On fewer they queue for the interpreter.
_WORK_PER_POINT = 800
# Cutters hold their random numbers until they run, so only this many searches' are made at once.
_SEARCHES_AT_ONCE = 8


class GraphRecipe(NamedTuple):
    graphs: Sequence[Callable[[NeighbourGraphs], Graph]]
    """Members take these in turn."""
    unit_rows: bool
    """Unit-length rows favour parts of even size; plain eigenvectors favour the cleanest cuts."""
    extra_clusters: int
    """By default k runs from K to 2K, or to this many more than K."""


_ONE_GRAPH = GraphRecipe([partial(NeighbourGraphs.self_tuned, k=10)], True, extra_clusters=4)


class Nodes(NamedTuple):
    """The distinct landmarks. Copies would fill each other's neighbour lists and leave the graph.

    They are sorted by value, so that the order of the rows cannot matter.
    """

    space: Space
    points: Array
    """In that space."""
    framed: Array
    """The same before any projection, in the columns that feature masks speak of."""
    rows: np.ndarray
    """A row of the data for each node."""
    node_of: np.ndarray | None
    """Each row's node, if every row is a landmark."""

    @classmethod
    def of(cls, data: Data, rows: np.ndarray | None) -> Self:
        sample = data.take(rows)
        space = data.space.around(sample)
        points = space.enter(sample)
        point_of, firsts = distinct_points(points)
        as_bytes = backend.to_host(points).view(f"V{4 * points.shape[1]}")[:, 0]
        order = np.argsort(as_bytes[firsts])
        points, firsts = points[firsts[order]], firsts[order]
        if rows is None:
            return cls(space, points, points, firsts, np.argsort(order)[point_of])
        return cls(space, points, points, rows[firsts], None)

    def projected(self, axes: Array) -> Self:
        space = replace(self.space, axes=backend.to_host(axes))
        return self._replace(space=space, points=self.framed @ axes)


@register
def spectral(data: Data, plan: Plan, rng: np.random.Generator) -> tuple[LandmarkMembers, Array]:
    """Cuts of one self-tuned graph."""
    return fit_graph_members(data, plan, rng, Nodes.of(data, plan.landmark_rows()), _ONE_GRAPH)


def fit_graph_members(
    data: Data, plan: Plan, rng: np.random.Generator, nodes: Nodes, recipe: GraphRecipe
) -> tuple[LandmarkMembers, Array]:
    """Draw each member's k and masks, cut the recipe's graphs, and extend the cuts to every row."""
    ks = np.minimum(plan.draw_ks(_highest_k(plan.hint, recipe)), len(nodes.points))
    features, hidden = plan.feature_mask(), _hidden_nodes(plan, nodes, ks)
    points = nodes.points if features is None else nodes.framed
    labels = _cut_graphs(points, features, ks, hidden, recipe, rng)
    return _extend(data, nodes, labels, features)


def _extend(
    data: Data, nodes: Nodes, labels: Array, features: np.ndarray | None
) -> tuple[LandmarkMembers, Array]:
    ops = backend.active()
    fitted = LandmarkMembers(nodes.space, ops.to_host(nodes.points), ops.to_host(labels))
    if nodes.node_of is None:
        # Past the landmarks, a search for each member would cost far more than the cuts did.
        return fitted, data.label(fitted)
    if features is not None:
        space = replace(nodes.space, axes=None)
        fitted = LandmarkMembers(space, ops.to_host(nodes.framed), fitted.labels, features)
    return fitted, labels.take(ops.to_device(nodes.node_of), axis=1)


def _highest_k(hint: int | None, recipe: GraphRecipe) -> int:
    if not hint:
        return _HIGHEST_K_WITHOUT_HINT
    lowest = max(2, hint)
    return max(2 * lowest, lowest + recipe.extra_clusters)


def _hidden_nodes(plan: Plan, nodes: Nodes, ks: np.ndarray) -> np.ndarray | None:
    """Members by nodes: those that k-means must not fit on, unless fewer than k would be left."""
    seen = plan.sample_mask(nodes.rows)
    return None if seen is None else ~seen & (seen.sum(axis=1) >= ks)[:, None]


class _Cut(NamedTuple):
    """The members that cut one graph."""

    members: np.ndarray
    build: Callable[[NeighbourGraphs], Graph]
    cutter: Cutter


def _cut_graphs(
    points: Array,
    features: np.ndarray | None,
    ks: np.ndarray,
    hidden: np.ndarray | None,
    recipe: GraphRecipe,
    rng: np.random.Generator,
) -> Array:
    """Labels, members by points. Members that see the same columns share one neighbour search."""
    ops, n = backend.active(), len(points)
    labels = ops.xp.zeros((len(ks), n), np.int32)
    if n == 1:
        return labels

    def draw_cuts(members: np.ndarray) -> list[_Cut]:
        return [
            _Cut(own, build, Cutter(ks[own], n, recipe.unit_rows, rng))
            for turn, build in enumerate(recipe.graphs)
            if len(own := members[members % len(recipe.graphs) == turn])
        ]

    def search_and_cut(cuts: list[_Cut]) -> None:
        seen = points
        if features is not None:
            seen = points.take(ops.to_device(np.flatnonzero(features[cuts[0].members[0]])), axis=1)
        graphs = NeighbourGraphs(seen, max(_FEWEST_NEIGHBOURS, n // int(ks.min())))

        def run(cut: _Cut) -> None:
            unseen = None if hidden is None else hidden[cut.members]
            labels[cut.members] = cut.cutter.cut(cut.build(graphs), seen, unseen)

        # The last graphs take longest, so they start first.
        ops.side_by_side(run, cuts[::-1], _WORK_PER_POINT * n)

    everyone = np.arange(len(ks))
    by_search = everyone[None] if features is None else everyone[:, None]
    with progress("Spectral members", len(ks), "members") as advance, serial_blas():
        for some in slices(len(by_search), _SEARCHES_AT_ONCE):
            searches = [draw_cuts(members) for members in by_search[some]]
            ops.side_by_side(search_and_cut, searches, _WORK_PER_POINT * n * len(searches))
            advance(by_search[some].size)
    return labels
