"""Leiden members: communities of a neighbour graph, found at a resolution that suits each k.

One fine run on a graph shows, by how its communities would merge, which resolution gives how many.
So no resolution is searched for. A run aims a little above k, and is then merged down to exactly k.
"""

import math
from functools import partial
from typing import TypeAlias

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.consensus.methods.hierarchical import link_rows
from gpuens.generation.data import Data
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.families import Proposal, fit_family
from gpuens.generation.recipe.landscape import KERNELS, Landscape, shared
from gpuens.generation.registry import register
from gpuens.solvers.communities import Communities
from gpuens.solvers.leiden import leiden as find_communities

# The fine run's resolution rises by this factor until it has enough communities, but not for ever.
_STEP, _HIGHEST_RESOLUTION = 4, 1e5
# Below this resolution, only the graph's components are left.
_LOWEST_RESOLUTION = 1e-4
_GRAPHS = list(KERNELS)

Fusion: TypeAlias = tuple[tuple[str, ...], int, float | None]
"""The arguments of `fused`, but for k."""


@register
def leiden(data: Data, plan: Plan, rng: np.random.Generator) -> Fitted:
    """One run for each member, with its own resolution and seed, merged down to exactly its k."""
    return fit_family(leiden_members, data, plan, rng)


def leiden_members(landscape: Landscape, numbers: np.ndarray, ks: np.ndarray) -> list[np.ndarray]:
    """Members take two graphs in turn, and those of one graph run as one batch."""
    labels: dict[int, np.ndarray] = {}
    for turn, graph in enumerate(_GRAPHS[:2]):
        if len(members := np.flatnonzero(numbers % 2 == turn)):
            resolutions = [_resolution(landscape, graph, k + 1) for k in ks[members]]
            found = find_communities(landscape.graph(graph), resolutions, landscape.rng(turn))
            for member, own in zip(members.tolist(), found, strict=True):
                run = _communities(landscape, graph, own)
                labels[member] = _merged(landscape, graph, run, int(ks[member]), 0.5)
    return [labels[member] for member in range(len(ks))]


def _aim(k: int, fineness: float) -> int:
    return math.ceil(fineness * k + 1)


def _communities(landscape: Landscape, graph: str, labels: Array) -> Communities:
    parts = backend.active().to_device(labels)
    return Communities(landscape.graph(graph), landscape.strengths(graph), parts, landscape.tree(1))


@shared
def fine_run(landscape: Landscape, graph: str) -> tuple[float, Communities]:
    """A resolution that gives more communities than any member needs, and those communities."""
    enough = min(_aim(landscape.highest_k, max(tuning.FINENESS)), landscape.n_nodes // 3)
    resolution, rng = max(4.0, 1.5 * landscape.highest_k), landscape.rng(_GRAPHS.index(graph))
    while True:
        labels = find_communities(landscape.graph(graph), [resolution], rng, n_iterations=1)[0]
        if int(labels.max()) + 1 >= enough or resolution > _HIGHEST_RESOLUTION:
            return resolution, _communities(landscape, graph, labels)
        resolution *= _STEP


def _resolution(landscape: Landscape, graph: str, aim: int) -> float:
    """The resolution that gives about that many communities."""
    highest, fine = fine_run(landscape, graph)
    levels = fine.resolutions
    middle = math.sqrt(levels[aim - 1] * levels[aim]) if aim < len(levels) else highest
    return min(max(middle, _LOWEST_RESOLUTION), highest)


@shared
def runs_for(landscape: Landscape, graph: str, k: int) -> list[Communities]:
    """A run at each of `tuning.FINENESS`.

    On a large graph they start from the fine run. That saves most moves, but makes them more alike.
    """
    resolutions = [_resolution(landscape, graph, _aim(k, each)) for each in tuning.FINENESS]
    start, n_iterations = None, 2
    if landscape.n_nodes > tuning.MOST_NODES_FOR_EFFORT:
        start, n_iterations = (
            np.tile(fine_run(landscape, graph)[1].labels, (len(resolutions), 1)),
            1,
        )
    rng = landscape.rng(_GRAPHS.index(graph), k)
    found = find_communities(landscape.graph(graph), resolutions, rng, start, n_iterations)
    return [_communities(landscape, graph, labels) for labels in found]


def _merged(
    landscape: Landscape, graph: str, run: Communities, k: int, balance: float
) -> np.ndarray:
    """A run that fell short of k gives way to the fine run, and that to the single nodes."""
    if run.count < k:
        run = fine_run(landscape, graph)[1]
    if run.count < k:
        run = _communities(landscape, graph, np.arange(landscape.n_nodes, dtype=np.int32))
    return run.merged(k, balance)


@shared
def _merged_run(landscape: Landscape, graph: str, level: int, balance: float, k: int) -> np.ndarray:
    return _merged(landscape, graph, runs_for(landscape, graph, k)[level], k, balance)


@shared
def fused(
    landscape: Landscape, graphs: tuple[str, ...], n_levels: int, balance: float | None, k: int
) -> np.ndarray:
    """Average linkage of several runs: as they are, or each merged to k with that balance."""
    labels = [
        runs_for(landscape, graph, k)[level].labels
        if balance is None
        else _merged_run(landscape, graph, level, balance, k)
        for graph in graphs
        for level in range(n_levels)
    ]
    rows, row_of = landscape.distinct_rows(np.array(labels))
    return link_rows(rows, k, landscape.rng(k))[row_of]


def _single(
    graph: str, level: int, balance: float, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    return _merged_run(landscape, graph, level, balance, k)


def _fusion(fusion: Fusion, landscape: Landscape, k: int, rng: np.random.Generator) -> np.ndarray:
    return fused(landscape, *fusion, k)


def _alone(
    graph: str, level: int, balance: float, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    """As `_single`, with a run of its own."""
    resolution = _resolution(landscape, graph, _aim(k, tuning.FINENESS[level]))
    labels = find_communities(landscape.graph(graph), [resolution], rng)[0]
    return _merged(landscape, graph, _communities(landscape, graph, labels), k, balance)


SINGLE_RUNS = [
    Proposal("leiden", partial(_single, graph, *merge), partial(_alone, graph, *merge))
    for merge in tuning.LEIDEN_MERGES
    for graph in _GRAPHS
]
FUSED_RUNS = [
    Proposal(
        "leiden",
        partial(_fusion, (graphs, n_levels, balance)),
        partial(_alone, graphs[0], 1, 1.0 if balance is None else balance),
        is_unmerged_fusion=balance is None,
    )
    for graphs, n_levels, balance in tuning.LEIDEN_FUSIONS
]
