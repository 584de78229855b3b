"""Points from their distances to some landmarks, by classical scaling (Torgerson 1952).

Other rows are placed by their distances to the landmarks alone (de Silva and Tenenbaum 2004).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from gpuens import backend
from gpuens.backend import Array
from gpuens.storage import stored_as

MAX_LANDMARKS = 1_000
"""Decomposing the distances among this many takes a fraction of a second."""
# Where most rows are not landmarks, further axes would describe single landmarks and no other row.
_MAX_PARTIAL_AXES = 100
# Distances that were once held in float32 miss being Euclidean by up to this share.
_ROUNDING = 1e-6
# Eigenvalues below this share of the largest are the decomposition's own noise.
_NOISE = 1e-13
# BLAS rounds a row according to its place. On this grid, copies of a row come out equal.
_GRID = 2.0**-32


@stored_as("classical scaling")
@dataclass(frozen=True, eq=False)
class Scaling:
    """Squared distances between points are the given squares over ``unit``, plus ``offset``."""

    unit: float
    offset: float
    """It makes any distances Euclidean, and changes no order (Lingoes 1971). Copies get none."""
    means: np.ndarray
    """Each landmark's mean square."""
    axes: np.ndarray
    is_complete: bool
    """Whether every fitted row is a landmark. A last feature then has how far a new row lies off
    their span, so that its distances to them are exact too."""

    @classmethod
    def of(cls, squares: np.ndarray, is_complete: bool) -> Self:
        """From the symmetric squared distances among the landmarks."""
        unit = float(squares.max()) or 1.0
        squares, offset = squares / unit, 0.0
        values, vectors = scipy.linalg.eigh(_inner_products(squares), driver="evd")
        if is_complete and -values[0] > _ROUNDING * values[-1]:
            # Twice the least that would do, so that no axis is short enough to magnify a new row.
            offset = -4 * float(values[0])
            squares = _with_offset(squares, offset)
            values, vectors = scipy.linalg.eigh(_inner_products(squares), driver="evd")
        floor = max(
            _NOISE * values[-1], -2 * values[0] if -values[0] < _ROUNDING * values[-1] else 0
        )
        kept = np.flatnonzero(values > floor)[::-1][: None if is_complete else _MAX_PARTIAL_AXES]
        axes = vectors[:, kept] / (-2 * np.sqrt(values[kept]))
        axes = axes - axes.mean(axis=0) if len(kept) else np.zeros((len(squares), 1))
        return cls(unit, offset, squares.mean(axis=0), axes, is_complete)

    @property
    def width(self) -> int:
        return self.axes.shape[1] + self.is_complete

    def place(self, squares: np.ndarray) -> Array:
        """Points on the back end, from rows of squared distances to the landmarks."""
        ops = backend.active()
        xp, squares = ops.xp, _with_offset(ops.to_device(squares) / self.unit, self.offset)
        points = (squares - ops.to_device(self.means)) @ ops.to_device(self.axes)
        if self.is_complete:
            # A landmark lies in the span, whatever rounding says.
            is_new = squares.min(axis=1) > 0
            beyond = squares.mean(axis=1) - self.means.mean() / 2 - xp.square(points).sum(axis=1)
            beyond = xp.sqrt(xp.maximum(beyond, 0)) * is_new
            points = xp.concatenate([points, beyond[:, None]], axis=1)
        return xp.rint(points / _GRID) * _GRID

    def given_squares(self, squares: np.ndarray) -> np.ndarray:
        """What was given, from the squared distances between points."""
        return np.maximum(squares - self.offset, 0) * self.unit


def is_euclidean(squares: np.ndarray, tolerance: float) -> bool:
    """Whether some points have these squared distances, but for that share of their spread."""
    values = scipy.linalg.eigvalsh(_inner_products(squares))
    return bool(-values[0] <= tolerance * values[-1])


def _inner_products(squares: np.ndarray) -> np.ndarray:
    means = squares.mean(axis=0)
    return (means[:, None] + means - means.mean() - squares) / 2


def _with_offset(squares: Array, offset: float) -> Array:
    return squares + offset * (squares > 0) if offset else squares
