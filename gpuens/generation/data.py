"""The features that members are fitted on, however they are held.

Most data is read whole. A host table for which memory is short just now is read in pieces, which
changes no label. Of a Dask array, or of a table beyond the machine's capacity, one sample is drawn
across all chunks and stands in for the rest.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import fits, require_memory, within_capacity
from gpuens.ensemble.table import BYTES_PER_LABEL
from gpuens.generation.members import Group
from gpuens.inputs.arguments import check_choice
from gpuens.inputs.chunked import Chunked, is_dask, is_host_table
from gpuens.inputs.features import check_dask_rows, check_data
from gpuens.inputs.weights import check_sample_weight
from gpuens.solvers.space import METRICS, Space, check_rows


@dataclass(frozen=True, eq=False)
class Data:
    space: Space
    rows: Array | Chunked
    """Checked features on the back end, or the user's rows, which are checked as they are read."""
    population: Array | Chunked | None = None
    """All the user's rows, if members see only a sample. `Space.read` checks a piece of them."""
    counts: np.ndarray | None = None
    """How many copies each row of the population, or else of ``rows``, counts as."""
    matrix: Any = None
    """The distances as the user gave them, under ``metric="precomputed"``."""
    rows_are_pairwise: bool = False
    """Whether X is itself the square matrix that a third-party clusterer asks for."""
    places: np.ndarray | None = None
    """Where each of ``rows`` is among the user's, if they are a sample or copies."""
    is_mixed: bool = False
    """Whether these are the features of a Gower table itself, and not some likeness of them."""

    @classmethod
    def of(
        cls,
        X: Any,
        n_members: int,
        may_sample: bool,
        metric: str = "euclidean",
        sample_weight: Any = None,
        by_column: bool = False,
    ) -> Self:
        """If the result has a ``population``, its `sample` is still to be drawn."""
        check_choice("metric", metric, METRICS)
        if is_dask(X) and metric != "precomputed":
            if not may_sample:
                raise ValueError(
                    "max_fit_samples=None fits on every row, which would gather a Dask array in "
                    "one process. Pass 'auto' or a number of rows."
                )
            X = check_dask_rows(X)
        may_chunk = metric != "precomputed" and may_sample and (is_dask(X) or is_host_table(X))
        if not may_chunk:
            X = check_rows(X, metric)
        counts = check_sample_weight(sample_weight, X.shape[0])
        space = Space.learn(_counted_rows(X, counts, metric), metric, by_column)
        if not may_chunk:
            matrix = X if metric == "precomputed" else None
            return cls(space, space.read_checked(X), counts=counts, matrix=matrix)
        extra_width = 0 if space.embedding is None else space.embedding.width
        rows = Chunked(X, n_members + extra_width)
        if is_dask(X) or not within_capacity(n_bytes := _bytes_for(X, extra_width, n_members)):
            return cls(space, rows, rows, counts)
        in_place = backend.get_backend() == "numpy" and type(X) is np.ndarray
        if not fits(n_bytes - (X.nbytes if in_place else 0)):
            return cls(space, rows, counts=counts)
        return cls(space, space.read_checked(check_rows(X, metric)), counts=counts)

    @classmethod
    def of_pairs(cls, X: Any, sample_weight: Any) -> Self:
        """A square matrix that is left as it is, for a clusterer that knows what it means."""
        X = check_data(X)
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"A base that is 'precomputed' needs a square X; got {X.shape}.")
        counts = check_sample_weight(sample_weight, len(X))
        return cls(Space(), X, counts=counts, rows_are_pairwise=True)

    @property
    def shape(self) -> tuple[int, int]:
        """Of the features."""
        n, d = self.rows.shape
        return n, self.space.width(d) if isinstance(self.rows, Chunked) else d

    @property
    def n_copies(self) -> int:
        """How many rows the user's stand for."""
        rows = self.rows if self.population is None else self.population
        return rows.shape[0] if self.counts is None else int(self.counts.sum())

    def sample(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.take(rows), places=rows)

    def places_of(self, rows: np.ndarray | None) -> np.ndarray:
        """Where some rows are among the user's. None means all."""
        places = np.arange(self.shape[0]) if self.places is None else self.places
        return places if rows is None else places[rows]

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


def _bytes_for(X: Any, extra_width: int, n_members: int) -> int:
    """X, the features that a metric makes of it, a float32 copy, and the label table."""
    itemsize = X.itemsize if isinstance(X, np.ndarray) else 8
    of_copies = 12 * extra_width or 4 * X.shape[1]
    return len(X) * (itemsize * X.shape[1] + of_copies + BYTES_PER_LABEL * n_members)


def _counted_rows(X: Any, counts: np.ndarray | None, metric: str) -> Any:
    """The rows that a space is learnt from. One of weight zero must not stretch a range."""
    learns = metric == "gower" or (scipy.sparse.issparse(X) and metric != "precomputed")
    if counts is None or counts.all() or not learns:
        return X
    X = getattr(X, "iloc", X)[np.flatnonzero(counts)]
    return check_dask_rows(X) if is_dask(X) else X


def _label_piece(space: Space, group: Group, piece: Any, first_row: int) -> np.ndarray:
    return backend.to_host(group.label(space.read(piece, first_row))).T
