"""How far a row lies from the data, as the radius of the neighbourhood that it falls in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import MIN_PRODUCT_ROWS, map_row_chunks
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.landscape import Landscape
from gpuens.solvers.space import Space
from gpuens.storage import stored_as


@stored_as("residual")
@dataclass(frozen=True, eq=False)
class Residual:
    """What a projection drops. A row can be far out in just those directions."""

    centre: np.ndarray
    basis: np.ndarray
    """Orthonormal, and spanning the axes that are kept."""
    weight: float
    """From squared lengths in the frame to their part in a squared radius."""

    @classmethod
    def of(cls, framed: Array, axes: np.ndarray) -> Self:
        centre = backend.to_host(framed.mean(axis=0, dtype=np.float64)).astype(np.float32)
        weight = tuning.RESIDUAL_WEIGHT * float(np.square(axes).sum(axis=0).mean())
        return cls(centre, np.linalg.qr(axes)[0].astype(np.float32), weight)

    def squares(self, framed: Array) -> Array:
        ops = backend.active()
        # In float64, how BLAS rounds a piece of rows does not reach the float32 result.
        xp, offsets = ops.xp, framed - ops.to_device(self.centre, np.float64)
        kept = xp.square(offsets @ ops.to_device(self.basis, np.float64)).sum(axis=1)
        dropped = xp.square(offsets, out=offsets).sum(axis=1) - kept
        return (self.weight * xp.maximum(dropped, 0)).astype(np.float32)


@stored_as("gauge")
@dataclass(frozen=True, eq=False)
class Gauge:
    """A row has the radius of its landmark, or its distance from the nearest if that is more."""

    squares: np.ndarray
    """Each landmark's squared radius."""
    residual: Residual | None

    @classmethod
    def of(cls, space: Space, framed: Array, landscape: Landscape) -> Self:
        """``framed`` has the landmarks before any projection."""
        ops, squared = backend.active(), landscape.lists.squared
        # A whole list may be as long as a cluster is large, and so reach into the next.
        near = squared[:, : max(1, squared.shape[1] // 2)]
        radii = ops.to_host(ops.xp.sqrt(near).mean(axis=1)).astype(np.float64) / landscape.scale
        has_company = ops.to_host(landscape.masses) >= tuning.SMALLEST_CLUSTER
        radii[has_company] = np.minimum(radii[has_company], np.median(radii))
        squares = np.square(radii[landscape.node_of]).astype(np.float32)
        if space.axes is None:
            return cls(squares, None)
        residual = Residual.of(framed, space.axes)
        runs = map_row_chunks(
            lambda rows: residual.squares(framed[rows]),
            len(framed),
            framed.shape[1],
            MIN_PRODUCT_ROWS,
        )
        return cls(squares + ops.to_host(ops.xp.concatenate(runs)), residual)

    def log_radii(
        self, space: Space, X: Array, landmarks: Array, squares: Array | None
    ) -> np.ndarray:
        """On the host, given each row's landmark and its squared distance from the nearest.

        Without ``squares``, the rows are those landmarks.
        """
        ops = backend.active()
        xp, own = ops.xp, ops.to_device(self.squares)[landmarks]
        if squares is not None:
            if (residual := self.residual) is not None and (frame := space.frame) is not None:

                def dropped(rows: slice) -> Array:
                    return residual.squares(frame.enter(X[rows]))

                squares = squares + xp.concatenate(
                    map_row_chunks(dropped, len(X), X.shape[1], MIN_PRODUCT_ROWS)
                )
            own = xp.maximum(own, squares)
        return ops.to_host(xp.log(xp.clip(own, 1e-37, 1e37)) / 2)
