"""The features that members are fitted on, however they are held.

Most data is read whole. A host table for which memory is short just now is read in pieces, which
changes no label. Of a Dask array, or of a table beyond the machine's capacity, one sample is drawn
across all chunks and stands in for the rest.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import fits, require_memory, within_capacity
from gpuens.ensemble.table import BYTES_PER_LABEL
from gpuens.generation.members import Group
from gpuens.inputs.chunked import Chunked, is_dask, is_host_table
from gpuens.inputs.features import check_dask_rows
from gpuens.solvers.space import Space


@dataclass(frozen=True, eq=False)
class Data:
    space: Space
    rows: Array | Chunked
    """Checked features on the back end, or the user's rows, which are checked as they are read."""
    population: Chunked | None = None
    """All the user's rows, if members see only a sample. `Space.read` checks a piece of them."""

    @classmethod
    def of(cls, X: Any, n_members: int, may_sample: bool) -> Self:
        """If the result has a ``population``, its `sample` is still to be drawn."""
        if is_dask(X):
            if not may_sample:
                raise ValueError(
                    "max_fit_samples=None fits on every row, which would gather a Dask array in "
                    "one process. Pass 'auto' or a number of rows."
                )
            rows = Chunked(check_dask_rows(X), n_members)
            return cls(Space(), rows, population=rows)
        if may_sample and is_host_table(X):
            rows, n_bytes = Chunked(X, n_members), _bytes_for(X, n_members)
            if not within_capacity(n_bytes):
                return cls(Space(), rows, population=rows)
            in_place = backend.get_backend() == "numpy" and type(X) is np.ndarray
            if not fits(n_bytes - (X.nbytes if in_place else 0)):
                return cls(Space(), rows)
        return cls(*Space.fit(X))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    def sample(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.take(rows))

    def take(self, rows: np.ndarray | None) -> Array:
        """The features of some sorted rows, on the back end. None means all."""
        if not isinstance(self.rows, Chunked):
            return self.rows if rows is None else self.rows[rows]
        n, d = self.shape
        count = n if rows is None else len(rows)
        advice = "Free some memory, or lower max_fit_samples."
        require_memory(8 * count * d, f"Holding {count:,} rows of X", advice)
        if rows is None:
            return self.space.read(self.rows.source)
        return backend.active().to_device(self.rows.take(rows, self.space.read))

    def label(self, group: Group) -> Array:
        """What fitted members call every row."""
        if not isinstance(self.rows, Chunked):
            return group.label(self.rows)
        step = partial(_label_piece, self.space, group)
        by_row = self.rows.map(step, np.int32, len(group.n_labels))
        return backend.active().to_device(np.ascontiguousarray(by_row.T))


def _bytes_for(X: Any, n_members: int) -> int:
    """X, its float32 copy, and the label table."""
    itemsize = X.itemsize if isinstance(X, np.ndarray) else 8
    return len(X) * ((itemsize + 4) * X.shape[1] + BYTES_PER_LABEL * n_members)


def _label_piece(space: Space, group: Group, piece: Any, first_row: int) -> np.ndarray:
    return backend.to_host(group.label(space.read(piece, first_row))).T
