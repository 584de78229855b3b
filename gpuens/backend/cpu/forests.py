"""Joining the nodes of a sparse graph, one merge at a time. This runs on the host."""

import numpy as np

from gpuens.backend.cpu.runtime import inlined, leaf


@inlined
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@leaf
def join_in_order(
    left: np.ndarray,
    right: np.ndarray,
    heights: np.ndarray,
    masses: np.ndarray,
    n_joins: int,
    parents: np.ndarray,
    entries: np.ndarray,
    runts: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Kruskal's pass, up to ``n_joins``. It leaves each node's root in ``parents``.

    An edge that joins two groups gets the lighter one's mass in ``runts``. In ``depths`` it gets
    how far it lies above the mean height at which the rows of the shallower group entered the tree.
    ``masses`` is overwritten, and ``entries`` comes in as NaN.
    """
    for edge in range(len(left)):
        if not n_joins:
            break
        small, large = _root(parents, left[edge]), _root(parents, right[edge])
        if small == large:
            continue
        if masses[small] > masses[large]:
            small, large = large, small
        for group in small, large:
            if np.isnan(entries[group]):
                entries[group] = heights[edge]
        runts[edge] = masses[small]
        depths[edge] = heights[edge] - max(entries[small], entries[large])
        parents[small], n_joins = large, n_joins - 1
        masses[large] += masses[small]
        entries[large] += (entries[small] - entries[large]) * masses[small] / masses[large]
    for node in range(len(parents)):
        parents[node] = _root(parents, node)


@leaf
def merge_strongest(
    ends: np.ndarray,
    weights: np.ndarray,
    chains: np.ndarray,
    volumes: np.ndarray,
    balance: float,
    parents: np.ndarray,
    slots: np.ndarray,
    scores: np.ndarray,
    partners: np.ndarray,
    merges: np.ndarray,
) -> int:
    """Merge the pair with the highest weight / (lesser volume · greater volume ^ balance).

    Node v's edges are a ring in ``chains`` that starts and ends at entry v, so ``ends`` and
    ``weights`` have one unused entry for each node. ``slots`` comes in as zeros. Each row of
    ``merges`` gets a node of either side and the score. Returns how many there are.
    """
    n, stale, powers = len(volumes), partners[len(volumes) :], scores[len(volumes) :]
    for node in range(n):
        stale[node], powers[node] = node, volumes[node] ** balance
    n_stale = n
    for merge in range(len(merges)):
        turn = 0
        while turn < n_stale:
            node, best = stale[turn], 0.0
            before, edge = node, chains[node]
            # Edges to one group become one edge, and those inside the group leave the ring.
            while edge != node:
                other = _root(parents, ends[edge])
                if other == node or slots[other]:
                    weights[slots[other]] += weights[edge]
                    chains[before] = chains[edge]
                else:
                    slots[other], ends[edge], before = edge, other, edge
                edge = chains[edge]
            edge = chains[node]
            while edge != node:
                other = ends[edge]
                less, more = (node, other) if volumes[node] < volumes[other] else (other, node)
                score, slots[other] = weights[edge] / (volumes[less] * powers[more]), 0
                if score > best:
                    best, partners[node] = score, other
                # A neighbour that chose another group keeps its choice. If it would now do better
                # with the merged group, that group's own choice covers the pair.
                if merge and not turn and _root(parents, partners[other]) == node:
                    stale[n_stale], n_stale = other, n_stale + 1
                edge = chains[edge]
            scores[node], turn = best, turn + 1
        kept, best = 0, 0.0
        for node in range(n):
            if scores[node] > best:
                kept, best = node, scores[node]
        if not best:
            return merge
        gone = partners[kept]
        merges[merge, 0], merges[merge, 1], merges[merge, 2] = kept, gone, best
        # Swapping two links joins two rings. The leaver's own entry becomes an inner edge.
        chains[kept], chains[gone], ends[gone] = chains[gone], chains[kept], gone
        parents[gone], scores[gone] = kept, 0
        volumes[kept] += volumes[gone]
        powers[kept], stale[0], n_stale = volumes[kept] ** balance, kept, 1
    return len(merges)
