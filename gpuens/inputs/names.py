"""A DataFrame's row and column names, as arrays that can be stored."""

from typing import Any

import numpy as np


def row_names(table: Any) -> np.ndarray | None:
    """None unless the table is a DataFrame whose index says more than the rows' numbers."""
    return _names(table.index) if hasattr(table, "iloc") else None


def column_names(table: Any) -> np.ndarray | None:
    return _names(table.columns) if hasattr(table, "iloc") and table.ndim == 2 else None


def _names(index: Any) -> np.ndarray | None:
    import pandas as pd

    if not isinstance(index, pd.Index) or index.equals(pd.RangeIndex(len(index))):
        return None
    names = index.to_numpy(copy=True)
    if names.dtype != object or pd.api.types.infer_dtype(names, skipna=False) == "string":
        return names
    return np.fromiter(map(_plain, names), object, len(names))


def _plain(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    return name if type(name) in (str, int, float, bool) else str(name)
