"""Spectral members: k-means on the embeddings of a few neighbour graphs that they share."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.generation.graph_cuts import Cutter
from gpuens.generation.landmarks import LandmarkMembers, View
from gpuens.generation.plan import Plan
from gpuens.progress import progress
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.frame import Frame
from gpuens.solvers.neighbour_graphs import Graph, NeighbourGraphs
from gpuens.solvers.projection import principal_axes

MAX_AXES = 30
_LOW_DIMENSION = 3
_LOW_DIMENSION_VARIANCE = 0.99
# Neighbour lists stay near the mean size of a cluster, for longer ones would reach into others.
_FEWEST_NEIGHBOURS = 8
# Of a point. On fewer than about a thousand, threads would only queue for the interpreter.
_WORK = 800
_TEAMS_AT_ONCE = 8


class Recipe(NamedTuple):
    graphs: Sequence[Callable[[NeighbourGraphs], Graph]]
    unit_rows: bool
    """Unit-length rows favour parts of even size; plain eigenvectors favour the cleanest cuts."""
    extra_clusters: int
    """By default k runs from K to 2K, or to this many more than K."""


PLAIN = Recipe([partial(NeighbourGraphs.self_tuned, k=10)], unit_rows=True, extra_clusters=4)
# In a few dimensions distances measure density well, and gaps in it can be trusted.
SHARP = Recipe(
    [
        partial(NeighbourGraphs.self_tuned, k=10),
        partial(NeighbourGraphs.self_tuned, k=10, mutual=True),
        partial(NeighbourGraphs.density_aware, k=10),
        partial(NeighbourGraphs.fixed_width, k=15),
    ],
    unit_rows=False,
    extra_clusters=12,
)
# In more, the ranks of neighbours mean more than their distances.
ROBUST = Recipe(
    [
        partial(NeighbourGraphs.self_tuned, k=20),
        partial(NeighbourGraphs.self_tuned, k=20, mutual=True),
        partial(NeighbourGraphs.shared, k=15),
        partial(NeighbourGraphs.shared, k=30, mutual=True),
    ],
    unit_rows=True,
    extra_clusters=4,
)


def fit_graph_members(
    X: Array, plan: Plan, rng: np.random.Generator, adaptive: bool
) -> tuple[LandmarkMembers, Array]:
    """The members and their labels for X. ``adaptive`` is the default recipe; else one graph."""
    ops = backend.active()
    rows = plan.landmark_rows()
    sample = X if rows is None else X[rows]
    frame = Frame.around(sample, len(sample))
    framed = frame.enter(sample)
    firsts, landmark_of = _distinct(framed)
    framed = framed[firsts]

    view, points, recipe = View(frame), framed, PLAIN
    if adaptive:
        with serial_blas() if X.shape[1] <= 4 * MAX_AXES else nullcontext():
            axes, shares = principal_axes(framed, MAX_AXES, rng)
            if X.shape[1] > MAX_AXES:
                view, points = View(frame, ops.to_host(axes)), framed @ axes
        recipe = SHARP if shares[:_LOW_DIMENSION].sum() >= _LOW_DIMENSION_VARIANCE else ROBUST

    ks = np.minimum(plan.narrowed(recipe.extra_clusters), len(points))
    kept, features = plan.sample_mask(), plan.feature_mask()
    if kept is not None:
        kept = kept[:, firsts if rows is None else rows[firsts]]
        kept |= (kept.sum(axis=1) < ks)[:, None]
    labels = ops.xp.zeros((len(ks), len(points)), np.int32)

    def cut_team(jobs: list[_Job]) -> None:
        seen = points if features is None else _columns(framed, features[jobs[0].members[0]])
        graphs = NeighbourGraphs(seen, max(_FEWEST_NEIGHBOURS, len(seen) // int(ks.min())))

        def cut(job: _Job) -> None:
            hidden = None if kept is None else ~kept[job.members]
            labels[job.members] = job.cutter.cut(job.build(graphs), seen, hidden)

        ops.side_by_side(cut, jobs[::-1], _WORK * len(seen))  # the last graphs take longest

    everyone = np.arange(len(ks))
    # Members that see different features cannot share neighbours.
    teams = everyone[None] if features is None else everyone[:, None]
    with progress("Spectral members", len(ks), "members") as advance, serial_blas():
        for first in range(0, len(teams) * (len(points) > 1), _TEAMS_AT_ONCE):
            some = teams[first : first + _TEAMS_AT_ONCE]
            jobs = [_jobs(team, ks, len(points), recipe, rng) for team in some]
            ops.side_by_side(cut_team, jobs, _WORK * len(points) * len(jobs))
            advance(some.size)
    fitted = LandmarkMembers(view, ops.to_host(points), ops.to_host(labels))
    if rows is None:
        return fitted, labels.take(ops.to_device(landmark_of), axis=1)
    return fitted, fitted.label(X)


class _Job(NamedTuple):
    members: np.ndarray
    build: Callable[[NeighbourGraphs], Graph]
    cutter: Cutter


def _jobs(
    team: np.ndarray, ks: np.ndarray, n: int, recipe: Recipe, rng: np.random.Generator
) -> list[_Job]:
    """Members take the recipe's graphs in turn."""
    return [
        _Job(members, build, Cutter(ks[members], n, recipe.unit_rows, rng))
        for index, build in enumerate(recipe.graphs)
        if len(members := team[team % len(recipe.graphs) == index])
    ]


def _columns(points: Array, mask: np.ndarray) -> Array:
    ops = backend.active()
    return points.take(ops.to_device(np.flatnonzero(mask)), axis=1)


def _distinct(points: Array) -> tuple[np.ndarray, np.ndarray]:
    """Copies of a row would fill each other's neighbour lists, and leave the graph.

    The rest are sorted, so that the order of the rows cannot matter.
    """
    point_of, firsts = distinct_points(points)
    as_bytes = backend.active().to_host(points).view(f"V{4 * points.shape[1]}")[:, 0]
    order = np.argsort(np.argsort(np.argsort(as_bytes))[firsts])
    return firsts[order], np.argsort(order)[point_of]
