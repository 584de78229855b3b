"""The Leiden algorithm, one member to a thread.

Joining a community gains the weight of the node's edges into it, less ``price`` times the node's
strength times the community's. A loop goes wherever its node goes, so it counts in the strength
alone, and no level stores it. Indices are unsigned, which spares Numba a test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuens.backend.blocks import slices
from gpuens.backend.cpu.runtime import inlined, leaf, side_by_side

# A move must gain this share of the node's edge weight, so that rounding cannot pass for a gain.
_LEAST_GAIN = 1e-6
# Later visits only shift borders, which the next level does for less. Small levels run to the end.
_VISITS_A_NODE = 2
_SPARE_VISITS = 2000
# Merging single nodes is half the work, and depends little on the price. So this many members share
# that first level, if a later iteration lets each of them move the nodes for itself.
_SHARING = 4
_FEWEST_NODES_TO_SHARE = 1000
# Nodes are visited in shuffled runs, so that the edges stream from memory.
_LONGEST_RUN = 32
_FEWEST_RUNS = 256


class _Level(NamedTuple):
    """A graph in compressed rows, with positive weights and no loops."""

    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    strengths: np.ndarray


@inlined
def _tally(level: Any, node: int, groups: np.ndarray, links: Any, met: Any, count: int) -> int:
    """Add the node's edges to ``links``, by group. ``met`` lists the ``count`` groups so far."""
    for edge in range(level.starts[node], level.starts[node + 1]):
        group = groups[level.columns[edge]]
        met[np.uintp(count)] = group
        count += links[group] == 0
        links[group] += level.weights[edge]
    return count


@leaf
def _move(
    level: Any,
    price: float,
    most_visits: int,
    communities: np.ndarray,
    totals: np.ndarray,
    queue: np.ndarray,
    leads: np.ndarray,
    links: np.ndarray,
    met: np.ndarray,
) -> None:
    """Move each node to its best community, until the queue or the visits run out.

    ``leads`` holds how far each node's choice is ahead of the next best. A node queues again only
    when its neighbours' moves could have used that up. Community n + v is for v to be alone in.
    """
    n = len(queue)
    head, tail, waiting = 0, 0, n
    for _ in range(most_visits):
        if not waiting:
            break
        node, head, waiting = queue[head], head + 1 if head + 1 < n else 0, waiting - 1
        own, strength = communities[node], level.strengths[node]
        count, cost = _tally(level, node, communities, links, met, np.intp(0)), price * strength
        totals[own] -= strength
        best, most, second = own, links[own] * (1 + _LEAST_GAIN) - cost * totals[own], -np.inf
        met[count] = n + node
        for i in range(count + 1):
            other = met[i]
            gain = links[other] - cost * totals[other] if other != own else -np.inf
            links[other] = 0
            second = max(second, min(gain, most))
            best, most = other if gain > most else best, max(gain, most)
        totals[best] += strength
        communities[node], leads[node] = best, most - second
        if best == own:
            continue
        for edge in range(level.starts[node], level.starts[node + 1]):
            neighbour = level.columns[edge]
            theirs, lead = communities[neighbour], leads[neighbour]
            lost = level.weights[edge] * np.float32((theirs != best) + (theirs == own))
            leads[neighbour] = lead - lost
            if (lead >= 0) & (lead < lost):
                queue[tail], tail, waiting = neighbour, tail + 1 if tail + 1 < n else 0, waiting + 1


@leaf
def _refine(
    level: Any,
    price: float,
    communities: np.ndarray,
    order: np.ndarray,
    parts: np.ndarray,
    totals: np.ndarray,
    is_settled: np.ndarray,
    links: np.ndarray,
    met: np.ndarray,
) -> None:
    """Let each node that is still alone join the best part of its own community.

    A part is named after the node that it grew from, and only grows along edges.
    """
    for node in order:
        if is_settled[node]:
            continue
        count, own = _tally(level, node, parts, links, met, np.intp(0)), communities[node]
        best, most, cost = node, 0.0, price * level.strengths[node]
        for i in range(count):
            part = met[i]
            gain = (links[part] - cost * totals[part]) * (communities[part] == own)
            links[part] = 0
            best, most = part if gain > most else best, max(gain, most)
        parts[node], is_settled[best] = best, True
        totals[best] += level.strengths[node] * (best != node)


@leaf
def _aggregate(
    level: Any, parts: np.ndarray, chains: np.ndarray, merged: Any, links: Any, met: Any
) -> None:
    """Fill ``merged`` with a node for each part. ``chains`` is -1, for each node and each part."""
    n, filled = len(parts), 0
    for node in range(n):
        chains[node], chains[n + parts[node]] = chains[n + parts[node]], node
    for part in range(len(merged.strengths)):
        node, count = chains[n + part], np.intp(0)
        while node >= 0:
            count, node = _tally(level, node, parts, links, met, count), chains[node]
        for i in range(count):
            other = met[i]
            merged.columns[np.uintp(filled)], merged.weights[np.uintp(filled)] = other, links[other]
            filled += other != part
            links[other] = 0
        merged.starts[part + 1] = filled


def _visiting_order(n: int, rng: np.random.Generator) -> np.ndarray:
    run = min(_LONGEST_RUN, n // _FEWEST_RUNS + 1)
    order = (rng.permutation(-(-n // run))[:, None] * run + np.arange(run)).ravel()
    return order[order < n].astype(np.uint32)


class _Stage(NamedTuple):
    level: _Level
    communities: np.ndarray
    merges: tuple[np.ndarray, ...] = ()
    """For each level below, the node that each of its nodes went into."""


def _coarsen(stage: _Stage, price: float, rng: np.random.Generator) -> _Stage:
    """Move, refine and aggregate. If nothing merges, the stage itself comes back."""
    level, communities, n = stage.level, stage.communities.copy(), len(stage.communities)
    links, met = np.zeros(2 * n, np.float32), np.empty(n + 2, np.uint32)
    order, nodes = _visiting_order(n, rng), np.arange(n, dtype=np.uint32)
    totals, leads = np.bincount(communities, level.strengths, 2 * n), np.full(n, -1, np.float32)
    most_visits = _VISITS_A_NODE * n + _SPARE_VISITS
    _move(level, price, most_visits, communities, totals, order.copy(), leads, links, met)
    parts, totals = nodes.copy(), level.strengths.copy()
    _refine(level, price, communities, order, parts, totals, np.zeros(n, bool), links, met)
    roots = np.flatnonzero(parts == nodes)
    if len(roots) == n:
        return stage
    numbers, room = np.empty(2 * n, np.uint32), int(level.starts[-1]) + 1
    numbers[roots] = nodes[: len(roots)]
    parts, communities = numbers.take(parts), communities.take(roots)
    merged = _Level(
        np.zeros(len(roots) + 1, np.uint32),
        np.empty(room, np.uint32),
        np.empty(room, np.float32),
        totals.take(roots),
    )
    _aggregate(level, parts, np.full(n + len(roots), -1, np.int32), merged, links, met)
    # Each community takes the number of one of its parts.
    numbers[communities] = nodes[: len(roots)]
    return _Stage(merged, numbers.take(communities), (*stage.merges, parts))


def _finish(stage: _Stage, price: float, rng: np.random.Generator) -> np.ndarray:
    """Coarsen until nothing merges. The nodes that are left are connected, and are the answer."""
    while (coarser := _coarsen(stage, price, rng)) is not stage:
        stage = coarser
    labels = np.arange(len(stage.communities), dtype=np.uint32)
    for parts in reversed(stage.merges):
        labels = labels.take(parts)
    return labels


def leiden(
    graph: tuple[np.ndarray, np.ndarray, np.ndarray],
    loops: np.ndarray,
    prices: np.ndarray,
    seeds: np.ndarray,
    labels: np.ndarray,
    n_iterations: int,
) -> None:
    starts, columns, weights = graph
    strengths = loops + np.bincount(columns, weights, len(loops))
    level = _Level(starts.view(np.uint32), columns.view(np.uint32), weights, strengths)
    rngs = [np.random.default_rng(seed) for seed in seeds]
    communities, work = labels.view(np.uint32), 20 * len(labels) * len(columns)
    stages = [_Stage(level, row) for row in communities]
    alone = np.arange(len(loops), dtype=np.uint32)

    def start_together(group: np.ndarray) -> None:
        # What merges at the highest price is worth merging at the others too.
        shared = _coarsen(_Stage(level, alone), prices[group[-1]], rngs[group[-1]])
        for member in group:
            stages[member] = shared

    def run(member: int) -> None:
        for _ in range(n_iterations):
            communities[member] = _finish(stages[member], prices[member], rngs[member])
            stages[member] = _Stage(level, communities[member])

    if n_iterations > 1 and len(loops) >= _FEWEST_NODES_TO_SHARE and (communities == alone).all():
        by_price = np.argsort(prices, kind="stable")
        side_by_side(
            start_together, [by_price[rows] for rows in slices(len(prices), _SHARING)], work
        )
    side_by_side(run, range(len(labels)), work)
