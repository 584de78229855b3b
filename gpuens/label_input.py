"""Reading a table of labels of any type into small integers."""

from numbers import Real
from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.validation import is_on_device


def read_labels(table: Any) -> tuple[Array, np.ndarray]:
    """int32 labels, members by samples, and each member's number of clusters.

    A device array stays on the device; anything else is read on the host.
    """
    xp: Any = np
    if is_on_device(table):
        table, xp = backend.active().to_device(table), backend.active().xp
    elif np.ma.isMaskedArray(table):
        table = np.ma.filled(table.astype(object), -1)
    elif not hasattr(table, "iloc"):
        # As objects, a list's NaN is not made into the text "nan" by the strings beside it.
        table = np.asarray(table, dtype=None if hasattr(table, "__array__") else object)
    if table.ndim != 2 or 0 in table.shape:
        raise ValueError(
            f"Labels must be a 2-D table, samples by members, with at least one of each and rows "
            f"of equal length; got shape {table.shape}."
        )
    if hasattr(table, "iloc"):
        names, columns = list(table.columns), [column for _, column in table.items()]
    else:
        names, columns = list(range(table.shape[1])), _by_member(table, xp)
    labels = xp.empty(table.shape[::-1], np.int32)
    n_labels = np.empty(len(names), np.int64)
    for member, (name, column) in enumerate(zip(names, columns, strict=True)):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            labels[member], n_labels[member] = _number(xp.asarray(column), name, xp)
        else:
            labels[member], n_labels[member] = _number_objects(column, name)
    if not n_labels.any():
        raise ValueError("Every label is missing: no member labels any sample.")
    return labels, n_labels


def _by_member(table: Array, xp: Any) -> Array:
    if xp is not np or table.flags.f_contiguous:
        return table.T
    # In blocks, a transpose reads each cache line once and not once a column.
    columns = np.empty(table.shape[::-1], table.dtype)
    for start in range(0, len(table), 1024):
        columns[:, start : start + 1024] = table[start : start + 1024].T
    return columns


def _refuse_fraction(value: Any, name: Any) -> ValueError:
    return ValueError(
        f"Member {name!r} holds {value}, a fractional or infinite value, which cannot be a cluster "
        f"label. Were features passed instead of labels? gpuens.generate makes labels from them."
    )


def _number(column: Array, name: Any, xp: Any) -> tuple[Array, int]:
    if column.dtype.kind == "f":
        column = xp.where(xp.isnan(column), -1, column)
        odd = (column != xp.floor(column)) | xp.isinf(column)
        if odd.any():
            raise _refuse_fraction(float(column[xp.argmax(odd)]), name)
    highest = int(column.max())
    if highest > 4 * len(column):
        values, codes = xp.unique(column, return_inverse=True)
        holes = int((values < 0).sum())
        return xp.maximum(codes - holes, -1), len(values) - holes
    if column.dtype.kind in "if":
        column = xp.maximum(column, -1)
    slots = column.astype(np.intp, copy=False) + 1
    used = xp.zeros(max(highest, -1) + 2, np.int32)
    used[slots] = 1
    used[0] = 0
    numbers = xp.cumsum(used, dtype=np.int32) - 1
    return numbers[slots], int(numbers[-1]) + 1


def _number_objects(column: Any, name: Any) -> tuple[np.ndarray, int]:
    import pandas as pd

    try:
        codes, uniques = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"Member {name!r} holds a value that is not a label ({error}).") from error
    numbers, others = [], []
    for code, value in enumerate(uniques):
        if not isinstance(value, Real | np.bool_):
            others.append((str(value), code))
        elif not float(value).is_integer():
            raise _refuse_fraction(value, name)
        elif int(float(value)) >= 0:
            numbers.append((value, code))
    order = [code for _, code in sorted(numbers)] + [code for _, code in sorted(others)]
    ranks = np.full(len(uniques) + 1, -1, np.int32)
    ranks[order] = np.arange(len(order))
    return ranks[codes], len(order)
