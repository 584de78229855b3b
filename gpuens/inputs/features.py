"""Checks on the features that users pass, made before any long work."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from gpuens import backend
from gpuens.backend import Array
from gpuens.inputs.chunked import is_dask


def refuse_dask(value: Any, name: str) -> None:
    if is_dask(value):
        raise TypeError(
            f"{name} is a Dask collection, and this step needs every row in one process. "
            f"ConsensusClustering, generate, Ensemble and combine take Dask arrays; for anything "
            f"else, compute a sample of the rows and pass that."
        )


def check_dask_rows(array: Any, name: str = "X", kinds: str = "biufO") -> Any:
    """A Dask array in known, non-empty chunks of whole rows. Unknown sizes cost one pass."""
    if not hasattr(type(array), "compute_chunk_sizes"):
        raise TypeError(
            f"{name} must be a Dask array, not a {type(array).__name__}. Convert a Dask DataFrame "
            f"with .to_dask_array(lengths=True), and take .data of an xarray."
        )
    if scipy.sparse.issparse(array._meta):
        raise TypeError(f"{name} has sparse chunks. Reduce them to dense ones with map_blocks.")
    if array.dtype.kind not in kinds:
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.ndim == 2 and np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()  # which works in place
    if array.ndim != 2 or 0 in array.shape:
        raise ValueError(
            f"{name} must be 2-D, with a row a sample and at least one row and one column; "
            f"got shape {array.shape}."
        )
    if 0 in array.chunks[0]:
        array = array.blocks[np.flatnonzero(array.chunks[0])]
    return array.rechunk({1: -1})


def check_sparse(X: Any) -> scipy.sparse.csr_array:
    X = scipy.sparse.csr_array(
        check_array(X, "csr", dtype=[np.float64, np.float32], ensure_all_finite=False)
    )
    if len(bad := np.flatnonzero(~np.isfinite(X.data))):
        row = int(np.searchsorted(X.indptr, bad[0], "right")) - 1
        raise _not_finite(X.data[bad[0]], repr(int(X.indices[bad[0]])), row)
    return X


def _not_finite(value: float, column: str, row: int) -> ValueError:
    return ValueError(
        f"X holds {'NaN' if np.isnan(value) else 'infinity'} in column {column}, first at row "
        f"{row}. Fill in or drop such values."
    )


def check_data(X: Any, first_row: int = 0) -> Array:
    """Dense X as a finite 2-D array on the back end. Errors count the rows from ``first_row``."""
    refuse_dask(X, "X")
    names = getattr(X, "columns", None)
    if backend.is_on_device(X):
        X = backend.active().to_device(X)
        if X.ndim != 2 or not X.size or X.dtype.kind not in "biuf":
            raise ValueError(
                f"X must be a 2-D array of real numbers, samples by features, with at least one "
                f"of each; got shape {X.shape} of {X.dtype}."
            )
    else:
        X = _numeric_host_array(X, names)
    ops = backend.active()
    X = ops.to_device(X)
    # A NaN or an infinity anywhere shows in one of the extremes.
    if X.dtype.kind == "f" and not (np.isfinite(float(X.min())) and np.isfinite(float(X.max()))):
        column = int(ops.xp.argmin(ops.xp.isfinite(X).all(axis=0)))
        row = int(ops.xp.argmin(ops.xp.isfinite(X[:, column])))
        raise _not_finite(float(X[row, column]), _name(names, column), first_row + row)
    return X


def _name(names: Any, column: int) -> str:
    return repr(column if names is None else list(names)[column])


def _numeric_host_array(X: Any, names: Any) -> np.ndarray:
    if np.ma.is_masked(X):
        X = np.ma.filled(X.astype(float), np.nan)
    keeps_type = isinstance(X, np.ndarray) and X.dtype in (np.float32, np.uint8, np.int32, np.int64)
    try:
        return check_array(
            X, dtype=None if keeps_type else np.float64, ensure_all_finite=False, input_name="X"
        )
    except (ValueError, TypeError) as error:
        if "Complex" not in str(error):
            _name_text_column(X, names)
        raise


def _name_text_column(X: Any, names: Any) -> None:
    cells = np.asarray(X, dtype=object)
    for column, values in enumerate(cells.T if cells.ndim == 2 else ()):
        try:
            values.astype(np.float64)
        except ValueError as error:
            raise ValueError(
                f"Column {_name(names, column)} of X is not numeric ({error}). Drop or encode it."
            ) from error
        except TypeError as error:
            raise TypeError(f"Column {_name(names, column)} of X: {error}") from error
