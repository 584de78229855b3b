"""Data with no clusters and exactly the covariance of X."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks
from gpuens.solvers.frame import Frame
from gpuens.solvers.projection import principal_axes, singular_pairs

# An axis that is shorter than this share of the longest holds only float32's rounding.
_ROUNDING = 1e-5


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

    def draw(
        self, rng: np.random.Generator, reshape: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> Array:
        """Coordinates of one cloud whose sample covariance is the rows' own.

        It is Gaussian, unless ``reshape`` changes the noise, which has a row for each axis. Plain
        draws from that covariance would spread its eigenvalues a second time, and on wide data look
        more clustered than real noise. Orthonormal columns keep them exactly, which makes the
        Gaussian cloud a rotation test (Langsrud 2005).
        """
        # An axis at a time, so that the leading ones come out the same however many follow.
        noise = np.ones((1 + len(self.lengths), self.n_rows))
        noise[1:] = reshape(rng.standard_normal(noise[1:].shape))
        # What is orthogonal to the row of ones has mean 0.
        units = np.linalg.qr(noise.T)[0][:, 1:].astype(np.float32, order="C")
        return backend.active().to_device(units) * self.lengths

    def stretch(self, cloud: Array, rng: np.random.Generator) -> Array:
        """Another cloud's coordinates along its own principal axes, given the spread of these."""
        xp = backend.active().xp
        own = type(self).of(cloud, xp.arange(len(cloud)), len(self.lengths), rng)
        is_real = own.lengths > _ROUNDING * own.lengths[0]
        units = own.project(cloud) * is_real / xp.where(is_real, own.lengths, 1)
        return xp.pad(units, ((0, 0), (0, len(self.lengths) - len(own.lengths)))) * self.lengths
