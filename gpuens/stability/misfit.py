"""How well members' clusters fit the points, on a log scale where lower is better."""

import math
import statistics
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.criteria import moments_of, normalised_cut_of, within_scatter
from gpuens.solvers.frame import Frame
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.stability import tuning
from gpuens.stability.resampling import is_kmeans, kmeans_axes

Misfit = Callable[[LabelTable], float]

# Float32 squared norms cannot show a smaller share of the variance.
_LEAST_SCATTER = 1e-6


def misfit_for(base: Any, points: Array) -> Callable[[LabelTable, int], float]:
    """The measure that suits the base, for members that were asked for k clusters."""
    if not is_kmeans(base):
        cut = cut_of(points)
        return lambda table, k: cut(table)
    along = cache(lambda n_axes: scatter_of(points[:, :n_axes]))
    return lambda table, k: along(min(kmeans_axes(k), points.shape[1]))(table)


def scatter_of(points: Array) -> Misfit:
    """For k-means: the share of the variance of centred points that is left within clusters."""
    moments = moments_of(points)
    variance = float(moments[:, 1].mean(dtype=np.float64)) or 1.0

    def measure(table: LabelTable) -> float:
        sums = table.sum_over_rows(moments)
        shares = (
            within_scatter(table, sums) / np.maximum(table.per_member(sums[:, 0]), 1) / variance
        )
        return _typical(np.maximum(shares, _LEAST_SCATTER))

    return measure


def neighbours_of(points: Array) -> Array:
    framed = Frame.around(points, len(points)).enter(points)
    return nearest_neighbours(framed, min(tuning.N_NEIGHBOURS, len(points) - 1))[0]


def cut_of(points: Array) -> Misfit:
    """For clusters of any shape: the normalised cut of the points' neighbour graph."""
    ops = backend.active()
    neighbours = neighbours_of(points)

    def measure(table: LabelTable) -> float:
        cuts = []
        for labels in table.labels:
            others = labels[neighbours]
            linked = others >= 0
            leaving, degrees = (
                marks.sum(axis=1, dtype=np.float64)
                for marks in (linked & (others != labels[:, None]), linked)
            )
            # One more edge a cluster gives clean cuts a finite log, which favours large clusters.
            cuts.append(normalised_cut_of(labels, leaving, degrees, prior=1))
        totals = ops.to_host(ops.xp.stack(cuts))
        # A member that finds a single cluster has cut nothing, and shown nothing.
        return _typical(np.where(table.n_labels > 1, totals, 1))

    return measure


def _typical(per_member: np.ndarray) -> float:
    """The median, since runs stuck in a local optimum would drag a mean past the true k."""
    return math.log(statistics.median(per_member.tolist()))
