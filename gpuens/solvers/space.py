"""The feature space: how rows are checked, projected and measured, in a fit and after it."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, get_args

import numpy as np
import scipy.sparse

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import MIN_PRODUCT_ROWS, map_row_chunks, row_chunks
from gpuens.inputs.arguments import check_choice
from gpuens.inputs.distances import check_distances, refuse_distances_as_features
from gpuens.inputs.features import check_data, check_sparse, refuse_dask
from gpuens.inputs.mixed import check_table
from gpuens.solvers.frame import Frame
from gpuens.solvers.metrics.angles import Angles
from gpuens.solvers.metrics.gower import Gower
from gpuens.solvers.metrics.graph import NeighbourGraph
from gpuens.solvers.metrics.matrix import DistanceMatrix
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.sparse_projection import SPARSE_AXES, leading_axes, project
from gpuens.storage import stored_as

Metric = Literal["euclidean", "cosine", "correlation", "spearman", "gower", "precomputed"]
METRICS = get_args(Metric)

# Each search indexes its landmarks anew, and it takes this many queries to repay that.
_MIN_QUERIES = 1 << 18


class Embedding(Protocol):
    """A metric that was fitted to some rows: a dataclass of host arrays, under `stored_as`."""

    @property
    def width(self) -> int:
        """How many features a row gets."""

    @property
    def power(self) -> int:
        """The power of the metric that grows in step with the features' squared distance."""

    def read(self, X: Any, first_row: int) -> Array:
        """Checked rows as features on the back end. No row's depend on another row."""

    def distances(self, squares: np.ndarray) -> np.ndarray:
        """Distances in the metric, from squared Euclidean distances between features."""


def check_rows(X: Any, metric: str) -> Any:
    """All the rows of a fit, checked, in the form that the metric reads."""
    if check_choice("metric", metric, METRICS) == "precomputed":
        return check_distances(X)
    refuse_dask(X, "X")
    if metric == "gower":
        return check_table(X)
    X = check_sparse(X) if scipy.sparse.issparse(X) else check_data(X)
    refuse_distances_as_features(X)
    return X


@stored_as("space")
@dataclass(frozen=True, eq=False)
class Space:
    """What the user gives is `read` into dense features, and those `enter` as points.

    `fit` learns the first step from the whole data. Each base learns the second from the rows that
    it is fitted on, with `around`. Distances between features are Euclidean, and order pairs of
    rows as the metric does, so no later step needs to know the metric.
    """

    sparse_axes: np.ndarray | None = None
    """The leading singular vectors, on which a wide sparse X is projected to make it dense."""
    frame: Frame | None = None
    axes: np.ndarray | None = None
    """Principal axes within the frame, if points are projected on some."""
    metric: str = "euclidean"
    embedding: Embedding | None = None
    """What reads the rows under any other metric."""

    @classmethod
    def fit(cls, X: Any, metric: str = "euclidean") -> tuple[Self, Array]:
        """The space of X, and its features."""
        X = check_rows(X, metric)
        space = cls.learn(X, metric)
        return space, space.read_checked(X)

    @classmethod
    def learn(cls, X: Any, metric: str, by_column: bool = False) -> Self:
        """The space of what `check_rows` gives, or of a table that is read a piece at a time.

        ``by_column`` is for members that will see only some of the columns.
        """
        is_sparse = scipy.sparse.issparse(X)
        if metric == "euclidean":
            return cls(leading_axes(X) if is_sparse and X.shape[1] > SPARSE_AXES else None)
        embedding: Embedding
        if metric == "gower":
            embedding = Gower.learn(X, by_column)
        elif metric == "precomputed":
            embedding = NeighbourGraph.learn(X) if is_sparse else DistanceMatrix.learn(X)
        else:
            embedding = Angles.learn(X, metric)
        return cls(metric=metric, embedding=embedding)

    def read(self, X: Any, first_row: int = 0) -> Array:
        """Checked features on the back end. Errors count the rows from ``first_row``."""
        if self.embedding is not None:
            return self.embedding.read(X, first_row)
        if scipy.sparse.issparse(X):
            return self._densify(check_sparse(X))
        X = check_data(X, first_row)
        return X if self.sparse_axes is None else X @ backend.active().to_device(self.sparse_axes)

    def read_checked(self, X: Any) -> Array:
        """`read` for what `check_rows` gives, which may be the features already."""
        return self.read(X) if self.embedding is not None or scipy.sparse.issparse(X) else X

    @property
    def is_squared(self) -> bool:
        """Whether the metric goes with the squares of the features' distances, as most do."""
        return self.embedding is not None and self.embedding.power == 1

    @property
    def column_of(self) -> np.ndarray | None:
        """The column of X that each feature stems from, if several stem from one."""
        return self.embedding.column_of if isinstance(self.embedding, Gower) else None

    def width(self, n_columns: int) -> int:
        """How many features `read` makes of rows with that many columns."""
        if self.embedding is not None:
            return self.embedding.width
        return n_columns if self.sparse_axes is None else self.sparse_axes.shape[1]

    def distances(self, squares: np.ndarray) -> np.ndarray:
        """Distances in the metric, from squared Euclidean distances between features."""
        return np.sqrt(squares) if self.embedding is None else self.embedding.distances(squares)

    def _densify(self, X: scipy.sparse.csr_array) -> Array:
        dense = X.toarray() if self.sparse_axes is None else project(X, self.sparse_axes)
        return backend.active().to_device(dense)

    def around(self, features: Array) -> Self:
        """The space that measures these features, and others that have been read like them."""
        return type(self)(frame=Frame.around(features, len(features)), axes=self.axes)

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
        return ops.xp.concatenate(map_row_chunks(on_axes, n, 4 * d, MIN_PRODUCT_ROWS))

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
