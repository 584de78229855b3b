"""Standing in for a wide sparse X with its projection on its leading singular vectors."""

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.backend.blocks import on_host_threads
from gpuens.backend.interface import SPARSE_COLUMNS
from gpuens.solvers.projection import singular_pairs

# As many axes as latent semantic analysis usually keeps.
SPARSE_AXES = 100
# The sparse product takes whole panels of columns, and the spare ones speed convergence.
_WIDTH = SPARSE_COLUMNS * -(-SPARSE_AXES // SPARSE_COLUMNS)
# More rows than this barely turn the leading axes.
_MAX_AXES_ROWS = 100_000
# Enough for the slowly falling spectra of counts and text.
_POWER_STEPS = 4
# A block of this many projected rows stays in the cache.
_PROJECTED_ROWS = 2_048


@serial_blas()
def leading_axes(X: csr_array) -> np.ndarray:
    """(d, ≤ 100) in the type of X, by subspace iteration (Halko, Martinsson and Tropp 2011)."""
    ops, rng = backend.active(), np.random.default_rng(0)
    if X.shape[0] > _MAX_AXES_ROWS:
        X = X[np.sort(rng.choice(X.shape[0], _MAX_AXES_ROWS, replace=False))]
    d, kind = X.shape[1], X.dtype
    X, used = _compact(X)
    count = min(SPARSE_AXES, *X.shape)
    axes = np.zeros((d, max(1, count)), kind)
    if not count:
        return axes
    rows, columns = _on_back_end(X), _on_back_end(X.T.tocsr())
    basis = ops.to_device(rng.standard_normal((X.shape[0], _WIDTH), np.float32))
    basis = _orthonormal(ops.sparse_product(columns, basis, None))
    for _ in range(_POWER_STEPS):
        scores = ops.sparse_product(rows, basis, None)
        basis = _orthonormal(ops.sparse_product(columns, scores, None))
    basis = _orthonormal(basis)
    scores = ops.sparse_product(rows, basis, None).astype(np.float64)
    turn = singular_pairs(scores)[1][:, :count]
    axes[used] = ops.to_host(basis @ turn.astype(np.float32))
    return axes


def project(X: csr_array, axes: np.ndarray) -> np.ndarray:
    """X @ axes on the host's threads, in the precision of X, which a large offset may need."""
    axes = axes.astype(np.result_type(axes, X.dtype), "C", copy=False)
    out = np.empty((X.shape[0], axes.shape[1]), axes.dtype)

    def fill(first: int) -> None:
        rows = slice(first, first + _PROJECTED_ROWS)
        out[rows] = (X[rows] if len(out) > _PROJECTED_ROWS else X) @ axes

    on_host_threads(fill, range(0, len(out), _PROJECTED_ROWS), 10.0 * X.nnz)
    return out


def _compact(X: csr_array) -> tuple[csr_array, np.ndarray]:
    """X without its empty columns and within float32's reach; and which columns are left."""
    X = X.astype(np.float64)
    X.sum_duplicates()
    counts = np.bincount(X.indices, minlength=X.shape[1])
    # Centring keeps a full column sparse enough, and its offset from swamping the other axes.
    if (full := counts == X.shape[0]).any():
        X.data -= (np.bincount(X.indices, X.data, len(full)) * full / X.shape[0])[X.indices]
    values = (X.data / (np.abs(X.data).max(initial=0) or 1)).astype(np.float32)
    used, places = np.flatnonzero(counts), np.cumsum(counts > 0, dtype=np.int32) - 1
    return csr_array((values, places[X.indices], X.indptr), (X.shape[0], len(used))), used


def _on_back_end(X: csr_array) -> tuple[Array, Array, Array]:
    send = backend.active().to_device
    return send(X.indptr, np.int32), send(X.indices, np.int32), send(X.data)


def _orthonormal(block: Array) -> Array:
    """By a shifted Cholesky factor, which survives columns that depend on the earlier ones."""
    ops = backend.active()
    block = block.astype(np.float64)
    gram = ops.to_host(block.T @ block)
    lengths = np.sqrt(gram.diagonal()) + 1e-100
    factor = scipy.linalg.cholesky(gram / lengths / lengths[:, None] + 1e-12 * np.eye(_WIDTH))
    inverse = scipy.linalg.solve_triangular(factor, np.eye(_WIDTH)) / lengths[:, None]
    return (block @ ops.to_device(inverse)).astype(np.float32)
