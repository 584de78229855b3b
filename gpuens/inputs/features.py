"""Checks on the features that users pass, made before any long work."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from gpuens import backend
from gpuens.backend import Array
from gpuens.inputs.chunked import is_dask

_WAY_OUT = (
    "Drop, encode or fill in such columns, or pass metric='gower' to ConsensusClustering, generate "
    "or choose_k: it takes categories and missing values as they are."
)
# An error that names more columns than this is no longer read.
_MOST_LISTED = 50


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


def check_sparse(X: Any, advice: str = "Fill in or drop such values.") -> scipy.sparse.csr_array:
    X = scipy.sparse.csr_array(
        check_array(X, "csr", dtype=[np.float64, np.float32], ensure_all_finite=False)
    )
    if len(bad := np.flatnonzero(~np.isfinite(X.data))):
        row = int(np.searchsorted(X.indptr, bad[0], "right")) - 1
        columns = [repr(int(column)) for column in dict.fromkeys(X.indices[bad])]
        raise ValueError(f"{_not_finite(X.data[bad[0]], columns, row)} {advice}")
    return X


def check_data(X: Any, first_row: int = 0, advice: str = _WAY_OUT) -> Array:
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
        X = _numeric_host_array(X, names, first_row, advice)
    X = backend.active().to_device(X)
    # A NaN or an infinity anywhere shows in one of the extremes.
    if X.dtype.kind == "f" and not (np.isfinite(float(X.min())) and np.isfinite(float(X.max()))):
        _refuse_columns(backend.to_host(X), names, first_row, advice)
    return X


def _numeric_host_array(X: Any, names: Any, first_row: int, advice: str) -> np.ndarray:
    if np.ma.is_masked(X):
        X = np.ma.filled(X.astype(float), np.nan)
    keeps_type = isinstance(X, np.ndarray) and X.dtype in (np.float32, np.uint8, np.int32, np.int64)
    try:
        return check_array(
            X, dtype=None if keeps_type else np.float64, ensure_all_finite=False, input_name="X"
        )
    except (ValueError, TypeError) as error:
        if "Complex" not in str(error) and (cells := np.asarray(X, dtype=object)).ndim == 2:
            _refuse_columns(cells, names, first_row, advice)
        raise


def _refuse_columns(cells: np.ndarray, names: Any, first_row: int, advice: str) -> None:
    """Raise one error for all the columns that hold text, NaN or infinity, if there are any."""
    import pandas as pd

    names = list(range(cells.shape[1]) if names is None else names)
    texts: dict[str, Exception] = {}
    gaps: dict[str, tuple[float, int]] = {}
    for name, column in zip(map(repr, names), cells.T, strict=True):
        try:
            values = np.where(pd.isna(column), np.nan, column).astype(np.float64)
        except (ValueError, TypeError) as error:
            texts[name] = error
            continue
        if len(rows := np.flatnonzero(~np.isfinite(values))):
            gaps[name] = values[rows[0]], first_row + int(rows[0])
    faults, cause = [], next(iter(texts.values()), None)
    if texts:
        subject, verb = ("Column", "is") if len(texts) == 1 else ("Columns", "are")
        faults.append(f"{subject} {_listed(list(texts))} of X {verb} not numeric ({cause}).")
    if gaps:
        value, row = next(iter(gaps.values()))
        faults.append(_not_finite(value, list(gaps), row))
    if faults:
        kind = TypeError if isinstance(cause, TypeError) else ValueError
        raise kind(" ".join([*faults, advice])) from cause


def _not_finite(value: float, columns: list[str], row: int) -> str:
    others = f" NaN or infinity is also in {_listed(columns[1:])}." if columns[1:] else ""
    what = "NaN" if np.isnan(value) else "infinity"
    return f"X holds {what} in column {columns[0]}, first at row {row}.{others}"


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + rest
