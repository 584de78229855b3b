"""Spectral members: k-means on the embedding of a neighbour graph that they share."""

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
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe.families import Proposal, draw_ks
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.registry import register
from gpuens.progress import progress
from gpuens.solvers.copies import sorted_distinct_points
from gpuens.solvers.neighbour_graphs import NeighbourGraphs, list_length
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.space import Space

# The graph's neighbours. So few follow thin shapes, and still connect a cluster.
_N_NEIGHBOURS = 10
# At this rate threads start at about a thousand points. On fewer they queue for the interpreter.
_WORK_PER_POINT = 800
# Cutters hold their random numbers until they run, so only this many are made at once.
_CUTTERS_AT_ONCE = 8


class Nodes(NamedTuple):
    """The distinct landmarks. Copies would fill each other's lists and leave the graph."""

    space: Space
    points: Array
    rows: np.ndarray
    """A row of the data for each node."""
    node_of: np.ndarray | None
    """Each row's node, if every row is a landmark."""

    @classmethod
    def of(cls, data: Data, rows: np.ndarray | None) -> Self:
        sample = data.take(rows)
        space = data.space.around(sample)
        points = space.enter(sample)
        node_of, firsts = sorted_distinct_points(points)
        if rows is None:
            return cls(space, points[firsts], firsts, node_of)
        return cls(space, points[firsts], rows[firsts], None)


@register
def spectral(data: Data, plan: Plan, rng: np.random.Generator) -> Fitted:
    """Draw each member's k and masks, cut one self-tuned graph, and extend the cuts to all rows."""
    ops, nodes = backend.active(), Nodes.of(data, plan.landmark_rows())
    ks, features = np.minimum(draw_ks(plan), len(nodes.points)), plan.feature_mask()
    labels = _cut_graphs(nodes.points, features, ks, _hidden_nodes(plan, nodes, ks), rng)
    fit = partial(LandmarkMembers, nodes.space, ops.to_host(nodes.points), ops.to_host(labels))
    if nodes.node_of is None:
        # Past the landmarks, a search for each member would cost far more than the cuts did.
        return Fitted(fit(), data.label(fit()))
    return Fitted(fit(features), labels.take(ops.to_device(nodes.node_of), axis=1))


def _hidden_nodes(plan: Plan, nodes: Nodes, ks: np.ndarray) -> np.ndarray | None:
    """Members by nodes: those that k-means must not fit on, unless fewer than k would be left."""
    seen = plan.sample_mask(nodes.rows)
    return None if seen is None else ~seen & (seen.sum(axis=1) >= ks)[:, None]


def _cut_graphs(
    points: Array,
    features: np.ndarray | None,
    ks: np.ndarray,
    hidden: np.ndarray | None,
    rng: np.random.Generator,
) -> Array:
    """Labels, members by points. Members that see the same columns share one graph."""
    ops, n = backend.active(), len(points)
    labels = ops.xp.zeros((len(ks), n), np.int32)
    if n == 1:
        return labels

    def cut(job: tuple[np.ndarray, Cutter]) -> None:
        (members, cutter), seen = job, points
        if features is not None:
            seen = points.take(ops.to_device(np.flatnonzero(features[members[0]])), axis=1)
        lists = NeighbourGraphs(*nearest_neighbours(seen, list_length(n, int(ks.min()))))
        graph = lists.graph(lists.self_tuned(_N_NEIGHBOURS))
        labels[members] = cutter.cut(graph, seen, None if hidden is None else hidden[members])

    everyone = np.arange(len(ks))
    by_graph = everyone[None] if features is None else everyone[:, None]
    with progress("Spectral members", len(ks), "members") as advance, serial_blas():
        for some in slices(len(by_graph), _CUTTERS_AT_ONCE):
            jobs = [(members, Cutter(ks[members], n, True, rng)) for members in by_graph[some]]
            ops.side_by_side(cut, jobs, _WORK_PER_POINT * n * len(jobs))
            advance(by_graph[some].size)
    return labels


def spectral_members(landscape: Landscape, numbers: np.ndarray, ks: np.ndarray) -> list[np.ndarray]:
    """A `Family` whose members share one embedding, and favour the cleanest cuts."""
    cutter = Cutter(ks, landscape.n_nodes, False, landscape.rng())
    return list(
        backend.to_host(cutter.cut(landscape.graph("density-aware"), landscape.points, None))
    )


def _propose(
    graph: str, unit_rows: bool, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    cutter = Cutter(np.array([k]), landscape.n_nodes, unit_rows, rng)
    return backend.to_host(cutter.cut(landscape.graph(graph), landscape.points, None)[0])


EVEN_CUT = Proposal("spectral", partial(_propose, "broad", True))
CLEAN_CUT = Proposal("spectral", partial(_propose, "density-aware", False))
