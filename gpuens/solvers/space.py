"""The feature space: how rows are checked, projected and measured, in a fit and after it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks, row_chunks
from gpuens.inputs.features import check_data, check_sparse
from gpuens.solvers.frame import Frame
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.sparse_projection import SPARSE_AXES, leading_axes, project
from gpuens.storage import stored_as

# Each search indexes its landmarks anew, and it takes this many queries to repay that.
_MIN_QUERIES = 1 << 18
# A matrix product of fewer rows than this runs well below the speed of BLAS.
_MIN_PROJECTED_ROWS = 256


@stored_as("space")
@dataclass(frozen=True, eq=False)
class Space:
    """What the user gives is `read` into dense features, and those `enter` as points.

    `fit` learns the first step from the whole data. Each base learns the second from the rows that
    it is fitted on, with `around`. Distances between points are Euclidean.
    """

    sparse_axes: np.ndarray | None = None
    """The leading singular vectors, on which a wide sparse X is projected to make it dense."""
    frame: Frame | None = None
    axes: np.ndarray | None = None
    """Principal axes within the frame, if points are projected on some."""

    @classmethod
    def fit(cls, X: Any) -> tuple[Self, Array]:
        """The space of X, and its features."""
        if not scipy.sparse.issparse(X):
            return cls(), check_data(X)
        X = check_sparse(X)
        space = cls(leading_axes(X) if X.shape[1] > SPARSE_AXES else None)
        return space, space._densify(X)

    def read(self, X: Any, first_row: int = 0) -> Array:
        """Checked features on the back end. Errors count the rows from ``first_row``."""
        if scipy.sparse.issparse(X):
            return self._densify(check_sparse(X))
        X = check_data(X, first_row)
        return X if self.sparse_axes is None else X @ backend.active().to_device(self.sparse_axes)

    def _densify(self, X: scipy.sparse.csr_array) -> Array:
        dense = X.toarray() if self.sparse_axes is None else project(X, self.sparse_axes)
        return backend.active().to_device(dense)

    def around(self, features: Array) -> Self:
        """The space that measures these features, and others that have been read like them."""
        return replace(self, sparse_axes=None, frame=Frame.around(features, len(features)))

    def enter(self, features: Array) -> Array:
        """The float32 points that the distance kernels take."""
        if (frame := self.frame) is None:
            raise ValueError("A space measures rows only once it is set around some.")
        if self.axes is None:
            return frame.enter(features)
        ops = backend.active()
        # How BLAS rounds a row depends on the rows beside it. In float64 that does not reach the
        # float32 result, so the size of a piece cannot move a row to another landmark.
        axes = ops.to_device(self.axes, np.float64)

        def on_axes(rows: slice) -> Array:
            return (frame.enter(features[rows]).astype(np.float64) @ axes).astype(np.float32)

        n, d = features.shape
        return ops.xp.concatenate(map_row_chunks(on_axes, n, 4 * d, _MIN_PROJECTED_ROWS))

    def nearest(self, points: Array, features: Array, columns: np.ndarray | None = None) -> Array:
        """For each row of features, which of the points is nearest: in all columns, or in some."""
        ops = backend.active()

        def seen(array: Array) -> Array:
            return array if columns is None else array.take(ops.to_device(columns), axis=1)

        points = seen(points)
        found = [
            nearest_neighbours(points, 1, seen(self.enter(features[rows])))[0][:, 0]
            for rows in row_chunks(len(features), points.shape[1], _MIN_QUERIES)
        ]
        return ops.xp.concatenate(found)
