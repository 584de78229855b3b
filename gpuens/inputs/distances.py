"""Checks on distances that users pass: a square matrix, or a sparse graph of neighbours."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from gpuens import backend
from gpuens.backend.blocks import slices
from gpuens.inputs.chunked import is_dask
from gpuens.inputs.features import check_data, check_sparse

# Distances that were worked out in float32 can be off by up to this share of the largest.
_ROUNDING = 2e-3
# Blocks of this side stay in the cache while they are compared with their mirror images.
_BLOCK = 256
# A smaller table of features could have the look of distances by chance.
_FEWEST_TO_RECOGNISE, _FEWEST_FOR_A_GRAPH = 5, 20
# In a neighbour graph, at least this share of the edges is mutual, beyond twice what chance gives.
_MUTUAL_SHARE = 0.05
# The distances among this many rows are enough to recognise a dense matrix by.
_LOOKED_AT = 2_000

_NEEDS = "metric='precomputed' needs"


def check_distances(X: Any) -> np.ndarray | csr_array:
    """The distances among the rows to be clustered, on the host."""
    X = _finite(X, 0)
    if X.shape[0] != X.shape[1]:
        raise ValueError(
            f"{_NEEDS} a square matrix of distances, or a sparse graph of them; got shape "
            f"{X.shape}. scipy.spatial.distance.squareform expands a condensed one."
        )
    _check_values(X, 0)
    tolerance, diagonal = _ROUNDING * float(X.max()), X.diagonal()
    if diagonal[row := int(diagonal.argmax())] > tolerance:
        raise ValueError(
            f"{_NEEDS} distances, but row {row} is {diagonal[row]:g} away from itself. If these "
            f"are similarities, subtract them from their largest value."
        )
    if not scipy.sparse.issparse(X) and not _is_symmetric(X, tolerance):
        raise ValueError(
            f"{_NEEDS} a symmetric matrix. Pass (X + X.T) / 2, or X + X.T if X is a triangle. A "
            f"graph of neighbours, in which 0 means no edge, must be a SciPy sparse matrix."
        )
    return X


def check_new_distances(X: Any, first_row: int, may_be_sparse: bool) -> Any:
    """The distances from some rows to the fitted ones, on the host."""
    if scipy.sparse.issparse(X) and not may_be_sparse:
        raise ValueError(
            "This was fitted on a dense matrix of distances, so it needs each new row's distance "
            "to every fitted one, and not a sparse graph."
        )
    X = _finite(X, first_row)
    _check_values(X, first_row)
    return X


def refuse_distances_as_features(X: Any) -> None:
    """For checked features. Clustering a matrix's rows would give an answer, but a poor one."""
    n, is_sparse = X.shape[0], scipy.sparse.issparse(X)
    if n != X.shape[1] or n < _FEWEST_TO_RECOGNISE:
        return
    if float(X.diagonal().max()) > _ROUNDING * float(X[:_FEWEST_TO_RECOGNISE].max()):
        return
    matrix = csr_array(X if is_sparse else backend.to_host(X[:_LOOKED_AT, :_LOOKED_AT], float))
    edges = matrix != 0
    if not edges.nnz or matrix.min() < -_ROUNDING * matrix.max():
        return
    is_symmetric = abs(matrix - matrix.T).max() <= _ROUNDING * matrix.max()
    mutual, density = edges.multiply(edges.T).nnz / edges.nnz, edges.nnz / edges.shape[0] ** 2
    is_graph = n >= _FEWEST_FOR_A_GRAPH and mutual > _MUTUAL_SHARE + 2 * density
    if is_symmetric or (is_graph and not matrix.diagonal().any()):
        raise ValueError(
            f"X is square with a diagonal of zeros, and has the form of a matrix of distances or a "
            f"graph of neighbours among {n:,} samples, not of features. Pass metric='precomputed' "
            f"to ConsensusClustering, generate or choose_k. If its columns are indeed features, "
            f"add a constant one."
        )


def _finite(X: Any, first_row: int) -> Any:
    if is_dask(X):
        raise TypeError(f"{_NEEDS} its distances in one process, and these are in a Dask array.")
    if scipy.sparse.issparse(X):
        return check_sparse(X, advice="Every distance must be known and finite.")
    with backend.use_backend("numpy"):
        X = backend.to_host(X) if backend.is_on_device(X) else X
        return check_data(X, first_row, advice="Every distance must be a known, finite number.")


def _check_values(X: Any, first_row: int) -> None:
    if (lowest := float(X.min())) < -_ROUNDING * float(X.max()):
        raise ValueError(
            f"Negative values in data: {_NEEDS} distances, and X holds {lowest:g}. If these are "
            f"correlations, pass 1 - X."
        )
    if scipy.sparse.issparse(X) and len(lone := np.flatnonzero(np.diff(X.indptr) == 0)):
        raise ValueError(
            f"{_NEEDS} a neighbour for every row of a sparse graph, and row {first_row + lone[0]} "
            f"has none ({len(lone):,} in all). Find the neighbours again after taking a subset of "
            f"the rows, or with a larger radius."
        )


def _is_symmetric(X: np.ndarray, tolerance: float) -> bool:
    blocks = list(slices(len(X), _BLOCK))
    return all(
        np.abs(np.subtract(X[rows, columns], X[columns, rows].T, dtype=float)).max() <= tolerance
        for place, rows in enumerate(blocks)
        for columns in blocks[place:]
    )
