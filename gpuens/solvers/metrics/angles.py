"""Cosine, correlation and Spearman distance. Each is half the squared distance of unit rows."""

from dataclasses import dataclass
from operator import or_
from typing import Any, ClassVar, Self

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks
from gpuens.inputs.chunked import Chunked
from gpuens.inputs.features import check_data, check_sparse
from gpuens.solvers.sparse_projection import SPARSE_AXES, leading_axes, project
from gpuens.storage import stored_as

# A unit row whose projection is shorter than this has left only rounding in it.
_VANISHED = 1e-6


@stored_as("angles")
@dataclass(frozen=True, eq=False)
class Angles:
    """A row with no direction is at distance 1 from all others, and at 0 from its like.

    Under cosine that is a row of zeros, and under the other two any constant row.
    """

    metric: str
    width: int
    has_spare_axis: bool = False
    """Whether a last feature is kept for those rows. Centred rows leave one free: the diagonal."""
    sparse_axes: np.ndarray | None = None
    """If set, angles are measured after a projection on these, as in latent semantic analysis."""
    power: ClassVar[int] = 1

    @classmethod
    def learn(cls, X: Any, metric: str) -> Self:
        """From a checked sparse matrix, or an array whose pieces are checked here."""
        d = X.shape[1]
        if metric != "cosine" and d < 2:
            raise ValueError(
                f"metric={metric!r} compares the values within a row, and X has only 1 feature(s)."
            )
        if scipy.sparse.issparse(X) and d > SPARSE_AXES:
            axes = _axes_for(_unit_sparse_rows(X, metric), metric)
            return cls(metric, axes.shape[1] + 1, True, axes)
        if metric != "cosine":
            return cls(metric, d)
        spare = Chunked(X, d).fold(_has_a_zero_row, or_)
        return cls(metric, d + spare, spare)

    def read(self, X: Any, first_row: int) -> Array:
        ops = backend.active()
        if self.sparse_axes is not None:
            return self._read_projected(X, first_row, self.sparse_axes)
        X = _dense(X, first_row)
        prepare = {"cosine": _same, "correlation": _centred, "spearman": _centred_ranks}
        return self._unit_rows(ops.to_device(X), prepare[self.metric])

    def distances(self, squares: np.ndarray) -> np.ndarray:
        return squares / 2

    def _read_projected(self, X: Any, first_row: int, axes: np.ndarray) -> Array:
        is_sparse = scipy.sparse.issparse(X)
        X = check_sparse(X) if is_sparse else csr_array(backend.to_host(check_data(X, first_row)))
        projected = project(_unit_sparse_rows(X, self.metric), axes)
        projected[np.einsum("ij,ij->i", projected, projected) < _VANISHED**2] = 0
        return self._unit_rows(backend.active().to_device(projected, np.float32), _same)

    def _unit_rows(self, X: Array, prepare: Any) -> Array:
        xp, (n, d) = backend.active().xp, X.shape
        out = xp.empty((n, self.width), np.float32 if X.dtype == np.float32 else np.float64)

        def fill(rows: slice) -> None:
            # In one layout, a row's sums round alike whichever rows lie beside it.
            block = prepare(X[rows].astype(np.float64, order="C"))
            # Dividing by the largest value first keeps the squares from overflowing.
            largest = xp.abs(block).max(axis=1)
            is_blank = largest == 0
            block /= (largest + is_blank)[:, None]
            block /= (xp.sqrt(xp.square(block).sum(axis=1)) + is_blank)[:, None]
            if self.has_spare_axis:
                out[rows, d] = is_blank
            elif self.metric != "cosine":
                block[is_blank] = d**-0.5
            out[rows, :d] = block

        map_row_chunks(fill, n, 8 * d)
        return out


def _dense(X: Any, first_row: int) -> Array:
    return check_sparse(X).toarray() if scipy.sparse.issparse(X) else check_data(X, first_row)


def _has_a_zero_row(piece: Any, first_row: int) -> bool:
    return not bool(_dense(piece, first_row).any(axis=1).all())


def _same(block: Array) -> Array:
    return block


def _centred(block: Array) -> Array:
    # A mean is rounded. Taking off the first value leaves a constant row exactly zero.
    block = block - block[:, :1]
    return block - block.mean(axis=1, keepdims=True)


def _centred_ranks(block: Array) -> Array:
    from scipy.stats import rankdata

    ops = backend.active()
    return ops.to_device(rankdata(ops.to_host(block), axis=1) - (block.shape[1] + 1) / 2)


def _unit_sparse_rows(X: csr_array, metric: str) -> csr_array:
    """Rows of length 1, which are not centred, since that would fill them in."""
    X = X.astype(np.float64)
    X.sum_duplicates()
    X.eliminate_zeros()
    if metric == "spearman":
        X.data = _ranks_from_zero(X)
    return csr_array(normalize(normalize(X, "max", copy=False), copy=False))


def _ranks_from_zero(X: csr_array) -> np.ndarray:
    """Each stored value's rank in its row, less the rank that the row's zeros share."""
    counts = np.diff(X.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    order = np.lexsort((X.data, rows))
    starts = np.flatnonzero(np.diff(rows, prepend=-1) | (np.diff(X.data[order], prepend=0) != 0))
    ties = np.diff(starts, append=len(rows))
    among_stored = np.empty(len(rows))
    among_stored[order] = np.repeat(starts + (ties + 1) / 2, ties) - X.indptr[rows]
    n_zeros, n_negative = X.shape[1] - counts, np.bincount(rows, X.data < 0, len(counts))
    of_zero = n_negative + (n_zeros + 1) / 2
    return among_stored + (X.data > 0) * n_zeros[rows] - of_zero[rows]


def _axes_for(X: csr_array, metric: str) -> np.ndarray:
    """Orthonormal axes that span the leading ones and the mean row, from which angles open."""
    axes = np.c_[leading_axes(X), np.asarray(X.mean(axis=0)).ravel()]
    if metric != "cosine":
        # Projecting on centred axes is the same as projecting centred rows.
        axes -= axes.mean(axis=0)
    return scipy.linalg.orth(axes, _VANISHED).astype(np.float32)
