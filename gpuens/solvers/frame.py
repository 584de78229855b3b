"""Moving data into the float32 coordinates that the distance kernels work in."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import MAX_COORDINATE
from gpuens.storage import stored_as

# The origin need only lie among the rows, so the median of a few will do.
_MEDIAN_ROWS = 255
# NumPy reduces rows of about this many values at full speed.
_FOLDED_WIDTH = 512


@stored_as("frame")
@dataclass(frozen=True)
class Frame:
    """A shift and a power-of-two scale, which change no distance's rank.

    They let float32 serve data at any offset or magnitude. Points are also rounded to a grid, fine
    for float32 but such that float64 adds them exactly, so sums cannot depend on their order.
    """

    origin: np.ndarray
    scale: float
    grid: float

    @classmethod
    def around(cls, X: Array, total_weight: int, also: np.ndarray | None = None) -> Self:
        """The frame for X, wide enough for the host points ``also`` too."""
        ops = backend.active()
        # The median, since one wild value would drag a mean away from all the other rows.
        sample = ops.to_host(X[:: -(-len(X) // _MEDIAN_ROWS)]).astype(np.float64)
        origin = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]
        extremes = _extreme_rows(X)
        reach = np.abs((extremes if also is None else np.vstack([extremes, also])) - origin).max()
        scale = math.ldexp(1.0, min(1000, int(math.log2(MAX_COORDINATE)) - math.frexp(reach)[1]))
        return cls(origin, scale, math.ldexp(MAX_COORDINATE, total_weight.bit_length() - 52))

    def enter(self, X: Array) -> Array:
        # Adding this much pushes the bits below the grid out of a float64.
        rounder = 1.5 * 2.0**52 * self.grid
        return backend.active().enter_frame(X, self.origin, self.scale, rounder)

    def leave(self, points: np.ndarray) -> np.ndarray:
        return points.astype(np.float64) / self.scale + self.origin


def _extreme_rows(X: Array) -> np.ndarray:
    """A few host rows that have the lowest and the highest value of every column."""
    ops = backend.active()
    # NumPy reduces short rows slowly, so several are laid end to end.
    fold = max(1, _FOLDED_WIDTH // X.shape[1]) if X.flags.c_contiguous else 1
    whole = len(X) - len(X) % fold
    parts = [X[whole:]]
    if whole:
        folded = X[:whole].reshape(whole // fold, -1)
        parts += [ends.reshape(fold, -1) for ends in (folded.min(axis=0), folded.max(axis=0))]
    return ops.to_host(ops.xp.concatenate(parts))
