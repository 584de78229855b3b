"""Moving data into the float32 coordinates that the distance kernels work in."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import MAX_COORDINATE
from gpuens.chunks import row_chunks

_MEDIAN_ROWS = 255
_FARTHEST = 2.0**50  # for rows that the frame was not made for; float32 can still square it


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
        reach = 0.0 if also is None else float(np.abs(also - origin).max())
        on_device = ops.to_device(origin)
        for rows in row_chunks(len(X), 16 * X.shape[1]):
            shifted = X[rows] - on_device
            reach = max(reach, float(shifted.max()), -float(shifted.min()))
        scale = math.ldexp(1.0, min(1000, int(math.log2(MAX_COORDINATE)) - math.frexp(reach)[1]))
        return cls(origin, scale, math.ldexp(MAX_COORDINATE, total_weight.bit_length() - 52))

    def enter(self, X: Array) -> Array:
        ops = backend.active()
        origin = ops.to_device(self.origin)
        points = ops.xp.empty(X.shape, np.float32)
        # Adding this much pushes the bits below the grid out of a float64.
        rounder = 1.5 * 2.0**52 * self.grid
        for rows in row_chunks(len(X), 16 * X.shape[1]):
            shifted = X[rows] - origin
            shifted *= self.scale
            ops.xp.clip(shifted, -_FARTHEST, _FARTHEST, out=shifted)
            shifted += rounder
            shifted -= rounder
            points[rows] = shifted
        return points

    def leave(self, points: np.ndarray) -> np.ndarray:
        return points.astype(np.float64) / self.scale + self.origin
