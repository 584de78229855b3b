"""Data with no clusters and exactly the covariance of X."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks
from gpuens.solvers.frame import Frame
from gpuens.solvers.projection import principal_axes, singular_pairs


@dataclass(frozen=True, eq=False)
class PrincipalAxes:
    """The principal axes of some rows of X, in the coordinates of a `Frame`."""

    frame: Frame
    centre: Array
    directions: Array
    """float32 (d, r), orthonormal, from the widest."""
    lengths: Array
    """The singular value of each direction."""
    n_rows: int

    @classmethod
    def of(cls, X: Array, rows: Array, max_axes: int, rng: np.random.Generator) -> Self:
        """The leading ``max_axes``, or all that there are."""
        frame = Frame.around(X, len(X))
        points = frame.enter(X[rows])
        centre = points.mean(axis=0, dtype=np.float64).astype(np.float32)
        points -= centre
        span = principal_axes(points, min(max_axes, len(points) - 1), rng)[0]
        # Once more in float64, for float32 leaves the narrow axes correlated.
        lengths, turn = singular_pairs((points @ span).astype(np.float64))
        directions = span @ backend.active().xp.ascontiguousarray(turn, np.float32)
        return cls(frame, centre, directions, lengths.astype(np.float32), len(points))

    def project(self, X: Array) -> Array:
        """The rows' float32 coordinates along the axes."""

        def project(rows: slice) -> Array:
            return (self.frame.enter(X[rows]) - self.centre) @ self.directions

        return backend.active().xp.concatenate(map_row_chunks(project, len(X), X.shape[1], 256))

    def restore(self, coordinates: Array) -> Array:
        """From coordinates along the axes back to the columns and units of X."""
        points = (coordinates @ self.directions.T + self.centre).astype(np.float64)
        return points / self.frame.scale + backend.active().to_device(self.frame.origin)

    def draw(self, rng: np.random.Generator, uniform: bool = False) -> Array:
        """Coordinates of one Gaussian or uniform cloud whose sample covariance is the rows' own.

        Plain draws from that covariance would spread its eigenvalues a second time, and on wide
        data look more clustered than real noise. Orthonormal columns keep them exactly, which
        makes the Gaussian cloud a rotation test (Langsrud 2005).
        """
        shape = self.n_rows, len(self.lengths) + 1
        noise = (rng.random if uniform else rng.standard_normal)(shape, np.float32)
        noise[:, 0] = 1  # what is orthogonal to this column has mean 0
        return backend.active().to_device(np.linalg.qr(noise)[0][:, 1:].copy()) * self.lengths
