"""A square matrix of distances."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import MIN_PRODUCT_ROWS, row_chunks
from gpuens.inputs.distances import check_new_distances
from gpuens.solvers.metrics.scaling import MAX_LANDMARKS, Scaling, is_euclidean
from gpuens.storage import stored_as

# This share of the landmarks goes to the rows farthest from the others, so that a rare cluster has
# one of its own.
_FARTHEST_SHARE = 0.1
# Euclidean distances that were written with a few digits are still Euclidean within this share.
_NEARLY_EUCLIDEAN = 1e-3


@stored_as("distance matrix")
@dataclass(frozen=True, eq=False)
class DistanceMatrix:
    landmarks: np.ndarray
    """The rows that points are placed by."""
    unit: float
    power: int
    """The power of the distances that serves as squares: 2 if they are Euclidean, and else 1.
    Cosine, Manhattan, Jaccard and most other distances are squares of Euclidean ones."""
    self_distance: float
    """The most that rounding left on the diagonal. Distances up to it count as zero."""
    scaling: Scaling

    @classmethod
    def learn(cls, matrix: np.ndarray) -> Self:
        """From a checked matrix."""
        landmarks, zero = _landmarks_of(matrix), float(np.abs(matrix.diagonal()).max())
        among = matrix[np.ix_(landmarks, landmarks)].astype(np.float64)
        unit = float(among.max()) or 1.0
        among = np.where(among > zero, among / unit, 0)
        among = (among + among.T) / 2
        power = 2 if is_euclidean(among**2, _NEARLY_EUCLIDEAN) else 1
        scaling = Scaling.of(among**power, is_complete=len(landmarks) == len(matrix))
        return cls(landmarks, unit, power, zero, scaling)

    @property
    def width(self) -> int:
        return self.scaling.width

    def read(self, X: Any, first_row: int) -> Array:
        X = check_new_distances(X, first_row, may_be_sparse=False)

        def place(rows: slice) -> Array:
            own = X[rows].take(self.landmarks, axis=1).astype(np.float64)
            own = np.where(own > self.self_distance, own / self.unit, 0)
            return self.scaling.place(own**self.power)

        chunks = row_chunks(len(X), 4 * len(self.landmarks), MIN_PRODUCT_ROWS)
        return backend.active().xp.concatenate([place(rows) for rows in chunks])

    def distances(self, squares: np.ndarray) -> np.ndarray:
        return self.unit * self.scaling.given_squares(squares) ** (1 / self.power)


def _landmarks_of(matrix: np.ndarray) -> np.ndarray:
    if (n := len(matrix)) <= MAX_LANDMARKS:
        return np.arange(n)
    n_farthest = int(_FARTHEST_SHARE * MAX_LANDMARKS)
    chosen = np.random.default_rng(0).choice(n, MAX_LANDMARKS - n_farthest, replace=False).tolist()
    gaps = matrix[chosen].min(axis=0)
    for _ in range(n_farthest):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, matrix[chosen[-1]])
    return np.unique(chosen)
