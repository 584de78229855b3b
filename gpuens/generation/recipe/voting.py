"""Members that label a row by a vote among the landmarks near it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks, row_chunks
from gpuens.ensemble.table import take_columns
from gpuens.generation.recipe import tuning
from gpuens.solvers.near_copies import group_means
from gpuens.solvers.neighbour_index import NeighbourIndex
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.space import Space
from gpuens.storage import stored_as

# A search takes rows in runs of at least this many, so that each cell serves many at once.
MIN_QUERIES = 1 << 17


@stored_as("round clusters")
@dataclass(frozen=True, eq=False)
class RoundClusters:
    """Gaussians of one spread. Where they fit, they draw a border far better than a few voters."""

    centres: np.ndarray
    bonuses: np.ndarray
    """How much of the squared distance each cluster's size makes up for."""

    @classmethod
    def fit(cls, points: Array, counts: np.ndarray, labels: np.ndarray) -> Self | None:
        """None unless they give nearly all the rows these labels."""
        ops, k = backend.active(), int(labels.max()) + 1
        masses, own = ops.to_device(counts / counts.sum(), np.float32), ops.to_device(labels)
        centres, shares = group_means(points, masses, own, k)
        rivals, squared = nearest_neighbours(centres, min(k, tuning.N_VOTERS), points)
        variance = float(masses @ squared[:, 0]) / points.shape[1]
        bonuses = 2 * variance * ops.xp.log(shares)
        best = rivals[ops.xp.arange(len(points)), (bonuses[rivals] - squared).argmax(axis=1)]
        if float(masses[best != own].sum()) > tuning.MOST_UNROUND_SHARE:
            return None
        return cls(ops.to_host(centres), ops.to_host(bonuses))

    def support(self, points: Array, clusters: Array) -> Array:
        """For each point and each of some clusters: higher if that is likelier."""
        ops = backend.active()
        centres, bonuses = ops.to_device(self.centres), ops.to_device(self.bonuses)
        return bonuses[clusters] - ops.xp.square(points[:, None] - centres[clusters]).sum(axis=2)


@stored_as("voting landmarks")
@dataclass(frozen=True, eq=False)
class VotingLandmarks:
    """Members that give any row all the labels of one landmark near it."""

    space: Space
    points: np.ndarray
    labels: np.ndarray
    """int32, members by landmarks."""
    leader: int | None
    """The member by whose labels the nearest landmarks vote. If None, the very nearest wins."""
    index: NeighbourIndex | None = None
    """Of the sampled landmarks, which come first. If None, the search is exact."""
    reach: float = math.inf
    """A row beyond this squared distance from the index is compared with all the landmarks."""
    round_clusters: RoundClusters | None = None
    """The leader's clusters, if they are round enough to decide a vote that is split."""

    @property
    def n_labels(self) -> np.ndarray:
        return self.labels.max(axis=1).astype(np.int64) + 1

    def label(self, X: Array) -> Array:
        return self.labels_of(self.search(X)[0])

    def labels_of(self, landmarks: Array) -> Array:
        return take_columns(backend.active().to_device(self.labels), landmarks)

    def search(self, X: Array) -> tuple[Array, Array]:
        """Each row's landmark, and its squared distance from the nearest one."""
        runs = row_chunks(len(X), self.points.shape[1], MIN_QUERIES)
        found = zip(*(self._search_run(X[rows]) for rows in runs), strict=True)
        landmarks, squares = map(backend.active().xp.concatenate, found)
        return landmarks, squares

    def _search_run(self, X: Array) -> tuple[Array, Array]:
        points = self.space.enter(X)
        if self.index is not None:
            return self.settle(X, *voters(self.index, points))
        nearest, squared = self._search_all(points)
        return self._elect(X, nearest, squared), squared[:, 0]

    def settle(self, X: Array, nearest: Array, squared: Array) -> tuple[Array, Array]:
        """As `search`, given what the index found."""
        landmarks, squares = self._elect(X, nearest, squared), squared[:, 0].copy()
        if len(far := backend.active().xp.flatnonzero(squares >= self.reach)):
            nearest, squared = self._search_all(self.space.enter(X[far]))
            landmarks[far], squares[far] = self._elect(X[far], nearest, squared), squared[:, 0]
        return landmarks, squares

    def _search_all(self, points: Array) -> tuple[Array, Array]:
        landmarks = backend.active().to_device(self.points)
        return nearest_neighbours(landmarks, min(tuning.N_VOTERS, len(landmarks)), points)

    def _elect(self, X: Array, nearest: Array, squared: Array) -> Array:
        """The nearest landmark in the cluster that wins their vote. A landmark elects itself."""
        if self.leader is None:
            return nearest[:, 0].copy()
        ops = backend.active()
        xp, clusters = ops.xp, ops.to_device(self.labels[self.leader])

        def winners(rows: slice) -> Array:
            elected, ballots = nearest[rows, 0].copy(), clusters.take(nearest[rows])
            split = xp.flatnonzero((ballots != ballots[:, :1]).any(axis=1) & (squared[rows, 0] > 0))
            if not len(split):
                return elected
            ballots, distances = ballots[split], squared[rows][split]
            if self.round_clusters is None:
                weights = (distances[:, :1] / distances) ** tuning.VOTE_DECAY
                support = ((ballots[:, :, None] == ballots[:, None]) * weights[:, None]).sum(axis=2)
            else:
                support = self.round_clusters.support(self.space.enter(X[rows][split]), ballots)
            elected[split] = nearest[rows][split, support.argmax(axis=1)]
            return elected

        width = nearest.shape[1] * max(nearest.shape[1], self.points.shape[1] // 2)
        return xp.concatenate(map_row_chunks(winners, len(nearest), width))


def voters(index: NeighbourIndex, points: Array) -> tuple[Array, Array]:
    return index.nearest(points, min(tuning.N_VOTERS, index.n_points))
