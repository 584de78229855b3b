"""Reading a table of labels of any type into small integers."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.inputs.features import refuse_dask


def read_labels(table: Any) -> tuple[Array, np.ndarray]:
    """int32 labels, members by samples, and each member's number of clusters.

    A device array stays on the device; anything else is read on the host.
    """
    refuse_dask(table, "The label table")
    xp: Any = np
    if backend.is_on_device(table):
        table, xp = backend.active().to_device(table), backend.active().xp
    elif not hasattr(table, "iloc"):
        table = host_labels(table)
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
        labels[member], n_labels[member] = _number_column(column, name, xp)
    _require_a_label(n_labels)
    return labels, n_labels


def host_labels(table: Any, first_row: int = 0) -> np.ndarray:
    """Raw labels, or a piece of them, as a plain NumPy array."""
    if backend.is_on_device(table):
        return backend.to_host(table)
    if np.ma.isMaskedArray(table):
        return np.ma.filled(table.astype(object), -1)
    # As objects, a list's NaN is not made into the text "nan" by the strings beside it.
    return np.asarray(table, dtype=None if hasattr(table, "__array__") else object)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Each member's distinct raw labels, so that pieces of a table are numbered as the whole is."""

    values: list[np.ndarray]
    first_rows: list[np.ndarray]

    @classmethod
    def of(cls, piece: Any, first_row: int) -> Self:
        rows = np.arange(first_row, first_row + len(piece))
        columns = _by_member(host_labels(piece), np)
        return cls._distinct([(column, rows) for column in columns])

    def merged(self, later: Self) -> Self:
        values = map(np.concatenate, zip(self.values, later.values, strict=True))
        rows = map(np.concatenate, zip(self.first_rows, later.first_rows, strict=True))
        return self._distinct(list(zip(values, rows, strict=True)))

    @classmethod
    def _distinct(cls, members: list[tuple[np.ndarray, np.ndarray]]) -> Self:
        values, first_rows = [], []
        for member, (column, rows) in enumerate(members):
            labels, count = _number_column(column, member, np) if len(column) else (rows, 0)
            firsts = np.full(count + 1, len(column))  # The last slot takes the missing labels.
            np.minimum.at(firsts, labels, np.arange(len(column)))
            values.append(column[firsts[:-1]])
            first_rows.append(rows[firsts[:-1]])
        return cls(values, first_rows)

    @property
    def n_labels(self) -> np.ndarray:
        return np.array([len(values) for values in self.values], np.int64)

    def checked(self) -> Self:
        _require_a_label(self.n_labels)
        return self

    def number(self, piece: Any) -> np.ndarray:
        """int32 labels on the host, members by rows."""
        columns = _by_member(host_labels(piece), np)
        labels = np.empty(columns.shape, np.int32)
        for member, (known, column) in enumerate(zip(self.values, columns, strict=True)):
            numbers, count = _number_column(np.concatenate([known, column]), member, np)
            if count != len(known):
                raise ValueError(f"Member {member}'s labels have changed since they were read.")
            labels[member] = numbers[len(known) :]
        return labels


def _require_a_label(n_labels: np.ndarray) -> None:
    if not n_labels.any():
        raise ValueError("Every label is missing: no member labels any sample.")


def _number_column(column: Any, name: Any, xp: Any) -> tuple[Array, int]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return _number(xp.asarray(column), name, xp)
    return _number_objects(column, name)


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
        missing = int((values < 0).sum())
        return xp.maximum(codes - missing, -1), len(values) - missing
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
