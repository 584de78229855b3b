"""The leaves of the trees: all the distinct rows, or representatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks
from gpuens.mcems import tuning
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.distances import all_distances
from gpuens.solvers.frame import Frame
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.projection import singular_pairs
from gpuens.solvers.traversal import add_farthest, farthest_first


@dataclass(frozen=True, eq=False)
class Leaves:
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
        lengths, directions = singular_pairs(self.points.T)
        return (directions * lengths).astype(np.float32)

    @cached_property
    def distances(self) -> Array:
        return all_distances(self.points)

    @cached_property
    def host_distances(self) -> np.ndarray:
        return backend.active().to_host(self.distances)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Each point's nearest others, nearest first."""
        count, distances = min(tuning.N_NEIGHBOURS, self.n_points - 1), self.host_distances

        def find(rows: slice) -> np.ndarray:
            block = distances[rows]
            nearest = np.argpartition(block, count, axis=1)[:, : count + 1]
            by_distance = np.lexsort((nearest, np.take_along_axis(block, nearest, axis=1)))
            return np.take_along_axis(nearest, by_distance[:, 1:], axis=1)

        return np.concatenate(map_row_chunks(find, self.n_points, 16 * self.n_points))


def n_chosen_rows(n_samples: int, n_clusters: int, max_exact: int) -> int:
    if n_samples <= max_exact:
        return n_samples
    return min(n_samples, max(min(max_exact, tuning.N_REPRESENTATIVES), 2 * n_clusters))


def choose_leaves(X: Array, n_rows: int, n_clusters: int, rng: np.random.Generator) -> Leaves:
    ops = backend.active()
    frame = Frame.around(X, len(X))
    rows, nearest = np.arange(len(X)), None
    if n_rows < len(X):
        rows, nearest = _representatives(X, frame, n_rows, n_clusters, rng)
    chosen = X[ops.to_device(rows)].astype(np.float64)
    point_of, firsts = distinct_points(chosen)
    points = (chosen[ops.to_device(firsts)] - ops.to_device(frame.origin)) * frame.scale
    return Leaves(points, np.bincount(point_of), point_of if nearest is None else point_of[nearest])


def _representatives(
    X: Array, frame: Frame, count: int, n_clusters: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random rows, then far ones; and each row's nearest among them.

    There are at least ``n_clusters`` far rows, so no cluster that lies apart goes without one.
    """
    ops = backend.active()
    points = frame.enter(X)

    def search(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, squares = nearest_neighbours(points[ops.to_device(rows)], 1, points)
        return ops.to_host(found)[:, 0], ops.to_host(squares)[:, 0]

    rows, nearest = add_farthest(
        np.sort(rng.choice(len(X), count, replace=False)),
        search,
        lambda squares: farthest_first(points, squares, max(tuning.N_FAR_ROWS, n_clusters)),
    )
    # A row that its own search cannot tell from another is that one's copy.
    return rows[nearest[rows]], nearest
