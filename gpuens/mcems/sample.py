"""The rows that the trees are built on: all of them, or representatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.distances import all_distances
from gpuens.solvers.frame import Frame
from gpuens.solvers.neighbours import nearest_neighbours

N_REPRESENTATIVES = 3_000
N_NEIGHBOURS = 10
# Rows added because the random ones serve them worst, and in how many goes.
_RESERVE_PER_ROUND = 16
_RESERVE_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Sample:
    """The distinct points among the chosen rows, in order of first appearance."""

    points: Array
    """float64, near the origin, on the back end."""
    counts: np.ndarray
    """How many of the chosen rows are copies of each point."""
    point_of: np.ndarray
    """For every row of the data, the point that stands for it."""

    @property
    def n_points(self) -> int:
        return len(self.counts)

    @cached_property
    def coordinates(self) -> Array:
        """float32 points with the same distances, in fewer dimensions if the data is wide."""
        if self.points.shape[1] <= 2 * self.n_points:
            return self.points.astype(np.float32)
        ops = backend.active()
        values, vectors = ops.eigh(self.points @ self.points.T)
        return (vectors * ops.xp.sqrt(ops.xp.maximum(values, 0))).astype(np.float32)

    @cached_property
    def distances(self) -> Array:
        return all_distances(self.points)

    @cached_property
    def host_distances(self) -> np.ndarray:
        return backend.active().to_host(self.distances)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Each point's nearest others, nearest first."""
        count, distances = min(N_NEIGHBOURS, self.n_points - 1), self.host_distances

        def find(rows: slice) -> np.ndarray:
            block = distances[rows]
            nearest = np.argpartition(block, count, axis=1)[:, : count + 1]
            by_distance = np.lexsort((nearest, np.take_along_axis(block, nearest, axis=1)))
            return np.take_along_axis(nearest, by_distance[:, 1:], axis=1)

        return np.concatenate(map_row_chunks(find, self.n_points, 16 * self.n_points))


def n_chosen_rows(n_samples: int, n_clusters: int, max_exact: int) -> int:
    if n_samples <= max_exact:
        return n_samples
    return min(n_samples, max(min(max_exact, N_REPRESENTATIVES), 2 * n_clusters))


def draw_sample(X: Array, n_rows: int, n_clusters: int, rng: np.random.Generator) -> Sample:
    ops = backend.active()
    frame = Frame.around(X, len(X))
    rows, nearest = np.arange(len(X)), None
    if n_rows < len(X):
        rows, nearest = _representatives(X, frame, n_rows, n_clusters, rng)
    chosen = X[ops.to_device(rows)].astype(np.float64)
    point_of, firsts = distinct_points(chosen)
    points = (chosen[ops.to_device(firsts)] - ops.to_device(frame.origin)) * frame.scale
    return Sample(points, np.bincount(point_of), point_of if nearest is None else point_of[nearest])


def _representatives(
    X: Array, frame: Frame, count: int, n_clusters: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random rows, then those farthest from any so far; and each row's nearest among them.

    The far rows are where a small cluster that the draw missed will be. They keep coming until
    there are ``n_clusters`` distinct points, or every row has an exact copy.
    """
    ops = backend.active()
    points = frame.enter(X)

    def search(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, squares = nearest_neighbours(points[ops.to_device(rows)], 1, points)
        return ops.to_host(found)[:, 0], ops.to_host(squares)[:, 0]

    rows = np.sort(rng.choice(len(X), count, replace=False))
    nearest, gaps = search(rows)
    rounds = 0
    while gaps.any() and (rounds < _RESERVE_ROUNDS or len(np.unique(nearest)) < n_clusters):
        # Copies of a row are equally far, so one row for each distance wastes no place on them.
        levels, farthest = np.unique(gaps, return_index=True)
        extra = farthest[levels > 0][-_RESERVE_PER_ROUND:]
        candidates, closer = search(extra)
        nearest = np.where(closer < gaps, candidates + len(rows), nearest)
        gaps, rows, rounds = np.minimum(gaps, closer), np.concatenate([rows, extra]), rounds + 1
    # A row that its own search cannot tell from another is that one's copy.
    return rows[nearest[rows]], nearest
