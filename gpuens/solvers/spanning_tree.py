"""Minimum spanning trees of neighbour lists, and their cuts. They live on the host."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.solvers.distances import all_distances, reach_of

# Gaps between the parts that no list joins are measured among about this many points, in pairs.
_N_PROBES = 600


class Joined(NamedTuple):
    roots: np.ndarray
    """One node of each node's group."""
    runts: np.ndarray
    """For each edge, the mass of the lighter group that it joined; 0 if it joined none."""
    depths: np.ndarray
    """How far the edge lies above the mean height within the shallower of the two groups."""


def join(
    left: np.ndarray,
    right: np.ndarray,
    masses: np.ndarray,
    heights: np.ndarray | None = None,
    n_groups: int = 1,
) -> Joined:
    """Join nodes along edges in the order given, until ``n_groups`` are left or no edge is."""
    from gpuens.backend.cpu.forests import join_in_order  # Numba is slow to import.

    n = len(masses)
    joined = Joined(np.arange(n), np.zeros(len(left)), np.zeros(len(left)))
    heights = np.zeros(len(left)) if heights is None else heights.astype(np.float64)
    join_in_order(
        left.astype(np.int64), right.astype(np.int64), heights, masses.astype(np.float64),
        max(0, n - n_groups), joined.roots, np.full(n, np.nan), joined.runts, joined.depths,
    )  # fmt: skip
    return joined


def numbered(roots: np.ndarray) -> np.ndarray:
    """Groups as int32 labels from 0, without gaps."""
    return (np.cumsum(roots == np.arange(len(roots)), dtype=np.int32) - 1)[roots]


def bridges(points: Array, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ends and lengths of short edges that join all the groups, by Borůvka's rounds."""
    ops, n = backend.active(), len(roots)
    heads = np.flatnonzero(roots == np.arange(n))
    if len(heads) == 1:
        return heads[:0], heads[:0], np.zeros(0, np.float32)
    probes = np.union1d(heads, np.arange(0, n, -(-n // _N_PROBES)))
    chosen = points[ops.to_device(probes)]
    distances = ops.to_host(all_distances(chosen)) * np.float32(reach_of(chosen))
    groups, own, found = np.searchsorted(heads, roots[probes]), np.arange(len(probes)), []
    while np.ptp(groups):
        distances[groups[:, None] == groups] = np.inf
        nearest = distances.argmin(axis=1)
        lengths = distances[own, nearest]
        by_length = np.argsort(lengths, kind="stable")
        best = by_length[np.unique(groups[by_length], return_index=True)[1]]
        found.append((probes[best], probes[nearest[best]], lengths[best]))
        groups = join(groups[best], groups[nearest[best]], np.ones(len(heads))).roots[groups]
    left, right, lengths = map(np.concatenate, zip(*found, strict=True))
    return left, right, lengths


@dataclass(frozen=True, eq=False)
class SpanningTree:
    """Its edges rise in height. ``runts`` and ``depths`` are as in `Joined`."""

    left: np.ndarray
    right: np.ndarray
    heights: np.ndarray
    runts: np.ndarray
    depths: np.ndarray

    @classmethod
    def of(cls, left: Array, right: Array, heights: Array, masses: np.ndarray) -> Self:
        """From edges on the back end that connect all the nodes."""
        ops = backend.active()
        xp = ops.xp
        # The bits of positive floats sort as their values do, and leave room for each one's place.
        bits = (heights - heights.min() + 1).astype(np.float32).view(np.int32).astype(np.int64)
        order = xp.sort(bits << 32 | xp.arange(len(bits))) & 0xFFFFFFFF
        left, right, heights = (ops.to_host(each[order]) for each in (left, right, heights))
        _, runts, depths = join(left, right, masses, heights)
        kept = np.flatnonzero(runts)
        return cls(left[kept], right[kept], heights[kept], runts[kept], depths[kept].clip(0))

    def cut(self, scores: np.ndarray, n_clusters: int) -> np.ndarray:
        """Labels once the edges with the highest scores are removed."""
        order, n = np.argsort(scores, kind="stable"), len(scores) + 1
        return numbered(join(self.left[order], self.right[order], np.ones(n), None, n_clusters)[0])
