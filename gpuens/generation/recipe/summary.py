"""From every row to a bounded number of weighted landmarks, and from their labels back to the rows.

Up to a limit, the landmarks are the distinct rows. Past it they are a sample, and one pass over all
rows gives each the count and the mean of the rows nearest to it. The rows that lie farthest from
any landmark become landmarks too, so a rare cluster that the sample missed is still there.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.generation.data import Data
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.axes import axes_for
from gpuens.generation.recipe.census import take_census
from gpuens.generation.recipe.gauge import Gauge
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.voting import RoundClusters, VotingLandmarks
from gpuens.solvers.copies import sorted_distinct_points
from gpuens.solvers.neighbour_index import NeighbourIndex
from gpuens.solvers.neighbours import local_order
from gpuens.solvers.space import Space

# Below this many points a graph stays in cache whatever their order.
_POINTS_IN_CACHE = 8_000
# Fewer distinct rows than this are the steps of a coarse scale, whose tallies are all there is.
_FEWEST_TO_RESCALE = 100


@dataclass(frozen=True, eq=False)
class Summary:
    """The arrays have an entry for each landmark. Their order follows from their values alone."""

    space: Space
    framed: Array
    """The landmarks before any projection, in the columns that feature masks speak of."""
    points: Array
    """The landmarks in the space."""
    means: Array
    """The mean of the rows that each stands for, in the space."""
    counts: np.ndarray
    rows: np.ndarray
    """A row of the data that equals each sampled landmark. The unexplained ones come after."""
    landmark_of: np.ndarray | None
    """Each row's landmark, if every row is one."""
    rows_per_landmark: float = 1.0
    """How many rows an ordinary landmark stands for."""
    index: NeighbourIndex | None = None
    reach: float = math.inf
    voters: tuple[Array, Array] | None = None
    unexplained: np.ndarray | None = None
    """The features of the rows that lay farthest from the sample."""

    @classmethod
    def of(cls, data: Data, plan: Plan, rng: np.random.Generator) -> Self:
        takes_all = plan.chooses_rows and plan.n_samples <= tuning.MOST_ROWS_AS_LANDMARKS
        rows = None if takes_all else plan.fit_rows
        sample = data.take(rows)
        summary = cls.of_rows(data.space, sample, plan.hint, rng)
        n_rows = data.n_copies
        if rows is not None:
            summary = replace(summary, rows=rows[summary.rows], landmark_of=None)
        summary = summary._with_every_row(data, n_rows) if n_rows > len(sample) else summary
        if len(summary.counts) < _FEWEST_TO_RESCALE:
            return summary
        # Were every row copied alike, the copies would fill each other's lists and tell nothing.
        usual = max(summary.rows_per_landmark, float(np.median(summary.counts)))
        return replace(summary, rows_per_landmark=usual)

    @classmethod
    def of_rows(cls, space: Space, X: Array, k: int | None, rng: np.random.Generator) -> Self:
        """Each distinct row of these features is a landmark."""
        ops, space = backend.active(), space.around(X)
        framed = space.enter(X)
        landmark_of, firsts = sorted_distinct_points(framed)
        points = framed = framed[firsts]
        if (axes := axes_for(framed, k, rng)) is not None:
            space = replace(space, axes=ops.to_host(axes))
            points = space.enter(X)[firsts]
        if len(points) > _POINTS_IN_CACHE:
            order = ops.to_host(local_order(points))
            landmark_of, firsts = np.argsort(order)[landmark_of], firsts[order]
            framed, points = framed[order], points[order]
        return cls(space, framed, points, points, np.bincount(landmark_of), firsts, landmark_of)

    def landscape(self, k: int | None, rng: np.random.Generator) -> Landscape:
        """For members of about k clusters, or of any number."""
        lowest, unknown = max(2, k or 0), int(tuning.CLUSTERS_PER_ROOT * len(self.counts) ** 0.5)
        highest = lowest if k else max(lowest, unknown)
        return Landscape(self.means, self.counts, self.rows_per_landmark, lowest, highest, rng)

    def _with_every_row(self, data: Data, n_rows: int) -> Self:
        ops = backend.active()
        xp, index = ops.xp, NeighbourIndex.build(self.points)
        census, voters = take_census(data, self.space, index)
        summary = replace(
            self, rows_per_landmark=n_rows / self.counts.sum(), index=index, voters=voters
        )
        sums, far = census.sums, ops.to_device(census.far_features)
        if len(far):
            points = self.space.enter(far)
            terms = ops.to_host(points) * census.far_counts.astype(np.float32)[:, None]
            np.subtract.at(sums, census.far_nearest, np.c_[terms, census.far_counts])
        counts = sums[:, -1].astype(np.int64)
        # Two landmarks can meet in the projection, and then one of them gets no row.
        means = np.where(counts[:, None] > 0, sums[:, :-1], ops.to_host(self.points))
        counts = counts.clip(1)
        means = ops.to_device(means / counts[:, None], np.float32)
        if not len(far):
            return replace(summary, means=means, counts=counts)
        landmark_of, firsts = sorted_distinct_points(points)
        return replace(
            summary,
            framed=xp.concatenate([self.framed, replace(self.space, axes=None).enter(far[firsts])]),
            points=xp.concatenate([self.points, points[firsts]]),
            means=xp.concatenate([means, points[firsts]]),
            counts=np.r_[counts, np.bincount(landmark_of, census.far_counts).astype(np.int64)],
            reach=float(census.far_squares[-1]),
            unexplained=census.far_features,
        )

    def voting(self, labels: np.ndarray, leader: int | None) -> VotingLandmarks:
        """The members that give the landmarks these labels."""
        points = backend.to_host(self.points)
        rounds = (
            None if leader is None else RoundClusters.fit(self.means, self.counts, labels[leader])
        )
        return VotingLandmarks(self.space, points, labels, leader, self.index, self.reach, rounds)

    def extend(
        self, data: Data, labels: np.ndarray, leader: int | None, landscape: Landscape | None = None
    ) -> Fitted:
        """From the members' labels for the landmarks to theirs for the data's rows."""
        group = self.voting(labels, leader)
        found: tuple[Array, Array | None] | None = None
        if self.landmark_of is not None:
            found = backend.active().to_device(self.landmark_of), None
        elif self.voters is not None:
            found = group.settle(data.rows, *self.voters)
        by_row = data.label(group) if found is None else group.labels_of(found[0])
        survey = Survey(self, group, landscape, data.rows, found)
        return Fitted(group, by_row, unexplained=self.unexplained, survey=survey)


class Survey(NamedTuple):
    """The work of a fit that scoring outliers can use again."""

    summary: Summary
    group: VotingLandmarks
    landscape: Landscape | None = None
    rows: Any = None
    found: tuple[Array, Array | None] | None = None
    """What `VotingLandmarks.search` gives for those rows; no distances if all are landmarks."""

    @serial_blas()
    def gauge(self, rng: np.random.Generator) -> tuple[Gauge, Landscape | None]:
        """With the landscape that it was read from. A single landmark has none."""
        summary = self.summary
        if len(summary.counts) == 1:
            return Gauge(np.zeros(1, np.float32), None), None
        landscape = self.landscape or summary.landscape(None, rng)
        return Gauge.of(summary.space, summary.framed, landscape), landscape
