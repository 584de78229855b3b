"""Reading a table of numbers, categories, booleans, dates and gaps into numbers."""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse

from gpuens import backend
from gpuens.inputs.chunked import is_dask
from gpuens.inputs.features import check_dask_rows
from gpuens.storage import stored_as

if TYPE_CHECKING:
    import pandas as pd

UNSEEN = -1
"""The code of a category that the fit did not have."""
# Text with more distinct numbers than this and only a few words is a numeric column with a flaw.
_MOST_NUMERIC_CODES, _FEW_WORDS = 20, 3


def check_table(X: Any) -> Any:
    """A DataFrame, or a host or Dask array, with at least one row and one column."""
    if is_dask(X):
        return check_dask_rows(X, kinds="biufOSUMm")
    if scipy.sparse.issparse(X):
        raise TypeError("metric='gower' needs a dense table, and X is sparse. Try 'cosine'.")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    elif backend.is_on_device(X):
        X = backend.to_host(X)
    elif np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(object), np.nan)
    elif not hasattr(X, "iloc"):
        # As objects, a list's numbers are not made into text by the strings beside them.
        X = np.asarray(X, dtype=None if hasattr(X, "__array__") else object)
    if X.ndim != 2:
        raise ValueError(f"Reshape your data to a row a sample: X must be 2-D, not {X.shape}.")
    if 0 in X.shape:
        what = "feature(s)" if len(X) else "sample(s)"
        raise ValueError(f"X has 0 {what} (shape={X.shape}) while a minimum of 1 is required.")
    return X


def as_frame(table: Any) -> "pd.DataFrame":
    import pandas as pd

    table = check_table(table)
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)


@stored_as("column")
@dataclass(frozen=True, eq=False)
class Column:
    """How one column's cells become numbers. A missing cell becomes NaN."""

    kind: str
    """``"number"``, ``"date"``, ``"duration"``, ``"ordered"`` or ``"category"``."""
    levels: np.ndarray | None = None
    """The categories as text: in their order if they have one, and else the commonest first."""

    @classmethod
    def of(cls, cells: "pd.Series") -> Self:
        import pandas as pd

        if isinstance(cells.dtype, pd.CategoricalDtype):
            if cells.dtype.ordered:
                return cls("ordered", _as_text(cells.dtype.categories))
            return cls._of_categories(cells)
        held = pd.api.types.infer_dtype(cells.dropna())
        if held in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
            return cls("number")
        if held in ("datetime64", "datetime", "date"):
            return cls("date")
        if held in ("timedelta64", "timedelta"):
            return cls("duration")
        if held == "complex":
            raise ValueError(f"Complex data not supported, as in column {cells.name!r} of X.")
        column = cls._of_categories(cells)
        _refuse_flawed_numbers(column.levels, cells.name)
        return column

    @classmethod
    def _of_categories(cls, cells: "pd.Series") -> Self:
        codes, texts = _factorize(cells)
        levels, level_of = np.unique(texts, return_inverse=True)
        counts = np.bincount(level_of[codes[codes >= 0]], minlength=len(levels))
        return cls("category", levels[np.argsort(-counts, kind="stable")])

    def read(self, cells: "pd.Series", first_row: int) -> np.ndarray:
        """float64: the numbers, dates and durations in seconds, or the categories' codes."""
        import pandas as pd

        if self.levels is not None:
            codes, texts = _factorize(cells)
            known = pd.Index(self.levels).get_indexer(texts).astype(np.float64)
            # A new category has no place in an order.
            known[known < 0] = UNSEEN if self.kind == "category" else np.nan
            return np.append(known, np.nan)[codes]
        try:
            if self.kind == "date":
                cells = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
            if self.kind != "number":
                cells = pd.to_timedelta(cells).dt.total_seconds()
            values = cells.to_numpy(np.float64, na_value=np.nan)
        except (ValueError, TypeError) as error:
            raise ValueError(
                f"Column {cells.name!r} of X was fitted as {self.kind}s, but holds something "
                f"else ({error})."
            ) from error
        if np.isinf(values).any():
            raise ValueError(
                f"X holds infinity in column {cells.name!r}, first at row "
                f"{first_row + np.isinf(values).argmax()}. Make it NaN if the value is missing."
            )
        return values


def _factorize(cells: "pd.Series") -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number among the distinct values, or -1 if it is missing; and those as text."""
    try:
        codes, distinct = cells.factorize()
    except TypeError as error:
        raise TypeError(
            f"Column {cells.name!r} of X: each argument must be a string, a number or another "
            f"plain value ({error})."
        ) from error
    return codes, _as_text(distinct)


def _as_text(values: Any) -> np.ndarray:
    """One gap turns a column's whole numbers into floats, which must still be the same levels."""
    return np.array([_text(value) for value in values.tolist()], object)


def _text(value: Any) -> str:
    is_whole = isinstance(value, Real | np.bool_) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def _refuse_flawed_numbers(levels: Any, name: Any) -> None:
    import pandas as pd

    words = levels[np.isnan(pd.to_numeric(levels, errors="coerce"))]
    if 0 < len(words) <= _FEW_WORDS and len(levels) - len(words) > _MOST_NUMERIC_CODES:
        raise ValueError(
            f"Column {name!r} of X holds numbers, and also {', '.join(map(repr, words))}. If that "
            f"means a missing value, make it NaN and the column numeric. If the numbers are codes, "
            f"declare that with .astype('category')."
        )
