"""How well members' clusters fit the points, on a log scale where lower is better."""

from collections.abc import Callable

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.frame import Frame
from gpuens.solvers.neighbours import nearest_neighbours

Yardstick = Callable[[LabelTable], float]

# Float32 squared norms cannot show a smaller share of the variance.
_LEAST_SCATTER = 1e-6
_N_NEIGHBOURS = 10


def scatter_of(points: Array) -> Yardstick:
    """For k-means: the share of the variance of centred points that is left within clusters."""
    xp = backend.active().xp
    norms = xp.square(points).sum(axis=1, keepdims=True)
    moments = xp.concatenate([xp.ones_like(norms), norms, points], axis=1)
    variance = float(norms.mean(dtype=np.float64)) or 1.0

    def measure(table: LabelTable) -> float:
        sums = table.sum_over_rows(moments)
        sizes = sums[:, 0]
        within = sums[:, 1] - xp.square(sums[:, 2:]).sum(axis=1) / xp.maximum(sizes, 1)
        shares = table.per_member(within) / np.maximum(table.per_member(sizes), 1) / variance
        return _typical(np.maximum(shares, _LEAST_SCATTER))

    return measure


def cut_of(points: Array) -> Yardstick:
    """For clusters of any shape: the normalised cut of the points' neighbour graph."""
    xp = backend.active().xp
    framed = Frame.around(points, len(points)).enter(points)
    neighbours = nearest_neighbours(framed, min(_N_NEIGHBOURS, len(points) - 1))[0]

    def measure(table: LabelTable) -> float:
        cuts = []
        for labels, count in zip(table.labels, table.n_labels.tolist(), strict=True):
            others = labels[neighbours]
            linked = others >= 0
            # Slot 0 takes the rows that the member left out.
            edges, crossing = (
                xp.bincount(labels + 1, marks.sum(axis=1, dtype=np.float64), count + 1)[1:]
                for marks in (linked, linked & (others != labels[:, None]))
            )
            # One more edge a cluster gives clean cuts a finite log, which favours large clusters.
            cuts.append((crossing + 1) / (edges + 1))
        totals = table.per_member(xp.concatenate(cuts))
        # A member that finds a single cluster has cut nothing, and shown nothing.
        return _typical(np.where(table.n_labels > 1, totals, 1))

    return measure


def _typical(per_member: np.ndarray) -> float:
    """The median, since runs stuck in a local optimum would drag a mean past the true k."""
    return float(np.log(np.median(per_member)))
