"""Each cluster's mean in the columns of X, kept so that any cut has its own without X."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
import scipy.sparse

from gpuens import backend
from gpuens.backend.blocks import row_chunks
from gpuens.inputs.chunked import is_dask
from gpuens.inputs.mixed import Column, as_frame
from gpuens.storage import stored_as

# Each piece makes a table of sums, which takes about as long as adding a few thousand rows.
_MIN_ROWS = 8_192


@stored_as("centres")
@dataclass(frozen=True, eq=False)
class Centres:
    """Weighted sums over groups of rows that no cut divides."""

    sums: Any
    """Groups by tallies: an array, or the values, columns and row starts of a sparse one."""
    width: int
    masses: np.ndarray
    columns: list[Column] | None
    """Under Gower, a number is tallied with whether it is known, and a category by its levels."""

    @classmethod
    def of(cls, X: Any, groups: Any, n_groups: int, counts: Any, columns: Any) -> Self:
        """Rows in group -1 are left out. If X is a Dask array, so is ``groups``."""
        if is_dask(X):
            return cls._of_blocks(X, groups, n_groups, counts, columns)
        weights = (groups >= 0) * (1.0 if counts is None else counts.astype(np.float64))

        def of_piece(rows: slice) -> Any:
            n = rows.stop - rows.start
            entries = weights[rows], groups[rows].clip(0), np.arange(n + 1)
            adder = scipy.sparse.csc_array(entries, (n_groups, n))
            piece = X if n == X.shape[0] else getattr(X, "iloc", X)[rows]
            if columns is not None:
                return _tally(adder, piece, columns)
            if scipy.sparse.issparse(piece):
                return adder.tocsr() @ piece
            return adder @ backend.to_host(piece, np.float64)

        n, d = X.shape
        pieces = [slice(0, n)] if scipy.sparse.issparse(X) else row_chunks(n, d, _MIN_ROWS)
        sums = reduce(add, map(of_piece, pieces))
        masses = np.bincount(groups.clip(0), weights, n_groups)
        return cls(_packed(sums), sums.shape[1], masses, columns)

    @classmethod
    def _of_blocks(cls, X: Any, groups: Any, n_groups: int, counts: Any, columns: Any) -> Self:
        import dask

        heights = X.chunks[0]
        shares = [None] * len(heights) if counts is None else np.split(counts, np.cumsum(heights))
        blocks = X.to_delayed()[:, 0], groups.rechunk((heights,)).to_delayed(), shares
        shared = dask.delayed((columns,), traverse=False)[0]
        parts = [
            dask.delayed(cls.of)(block, own, n_groups, share, shared)
            for block, own, share in zip(*blocks, strict=False)
        ]
        while len(parts) > 1:
            parts = [
                dask.delayed(reduce)(add, parts[at : at + 8]) for at in range(0, len(parts), 8)
            ]
        return parts[0].compute()

    def __add__(self, other: Self) -> Self:
        sums = _packed(self._table() + other._table())
        return replace(self, sums=sums, masses=self.masses + other.masses)

    def _table(self) -> Any:
        if isinstance(self.sums, np.ndarray):
            return self.sums
        return scipy.sparse.csr_array(self.sums, (len(self.masses), self.width))

    def means(self, labels: np.ndarray, k: int, names: Any) -> Any:
        """For clusters that are unions of the groups, which have these labels."""
        entries = (labels >= 0) * 1.0, labels.clip(0), np.arange(len(labels) + 1)
        adder = scipy.sparse.csc_array(entries, (k, len(labels))).tocsr()
        sums = adder @ self._table()
        if self.columns is not None:
            return _typical_values(sums, self.columns, names)
        with np.errstate(invalid="ignore"):
            dense = sums.toarray() if scipy.sparse.issparse(sums) else sums
            return dense / (adder @ self.masses)[:, None]


def _packed(sums: Any) -> Any:
    return (sums.data, sums.indices, sums.indptr) if scipy.sparse.issparse(sums) else sums


def _tally(adder: Any, piece: Any, columns: list[Column]) -> scipy.sparse.csr_array:
    parts = []
    for column, (_, cells) in zip(columns, as_frame(piece).items(), strict=True):
        values = column.read(cells, 0)
        if column.levels is None:
            sums = np.c_[adder @ np.nan_to_num(values), adder @ ~np.isnan(values)]
            parts.append(scipy.sparse.csr_array(sums))
        else:
            known, shape = values >= 0, (adder.shape[0], len(column.levels))
            places = adder.indices[known], values[known].astype(np.intp)
            parts.append(scipy.sparse.csr_array((adder.data[known], places), shape))
    return scipy.sparse.hstack(parts, "csr")


def _typical_values(sums: Any, columns: list[Column], names: Any) -> Any:
    """An array if every column has a mean, and else a DataFrame."""
    import pandas as pd

    found, start = [], 0
    for column in columns:
        stop = start + (2 if column.levels is None else len(column.levels))
        found.append(_typical_value(sums[:, start:stop], column))
        start = stop
    if all(values.dtype.kind == "f" for values in found):
        return np.column_stack(found)
    table = pd.DataFrame(dict(enumerate(found))).rename_axis("cluster")
    return table if names is None else table.set_axis(names, axis=1)


def _typical_value(tallies: Any, column: Column) -> Any:
    import pandas as pd

    with np.errstate(invalid="ignore"):
        if column.levels is None:
            means = np.divide(*tallies.toarray().T)
            convert = {"date": pd.to_datetime, "duration": pd.to_timedelta}.get(column.kind)
            return means if convert is None else convert(means, unit="s")
        known = tallies.sum(axis=1)
        if set(column.levels) <= {"0", "1"}:
            return tallies @ column.levels.astype(np.float64) / known
    return np.r_[column.levels, [None]][np.where(known > 0, np.ravel(tallies.argmax(axis=1)), -1)]
