"""The rows that members are fitted on, and the way from their labels to everyone's.

Data that fits in memory is its own sample. Of a Dask array, or of a host array that does not fit,
one sample is drawn across all chunks, and the other rows are labelled whenever they are read.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import fits, require_memory
from gpuens.ensemble import Ensemble
from gpuens.ensemble.chunked_table import ChunkedTable
from gpuens.ensemble.table import LabelTable
from gpuens.generation.plan import Plan
from gpuens.inputs.arguments import check_count
from gpuens.inputs.chunked import Chunked, is_dask, is_host_table, rows_within
from gpuens.inputs.features import TABLE_BYTES_PER_LABEL, check_dask_rows, check_data, check_piece


def check_or_chunk(X: Any, n_members: Any, max_fit_samples: Any, axes: Any = "auto") -> Any:
    """X on the back end, as from `check_data`; or `Chunked`, if it cannot be there all at once."""
    n_members = check_count("n_members", n_members)
    if is_dask(X):
        if max_fit_samples is None:
            raise ValueError(
                "max_fit_samples=None fits on every row, which would gather a Dask array in one "
                "process. Pass 'auto' or a number of rows."
            )
        return Chunked(check_dask_rows(X), n_members)
    if max_fit_samples is not None and is_host_table(X) and not fits(_bytes_for(X, n_members)):
        return Chunked(X, n_members)
    return check_data(X, axes)


def _bytes_for(X: Any, n_members: int) -> int:
    """X itself unless it is in place already, its float32 copy, and the label table."""
    itemsize = X.itemsize if isinstance(X, np.ndarray) else 8
    in_place = backend.get_backend() == "numpy" and type(X) is np.ndarray
    per_value = 4 + (0 if in_place else itemsize)
    return len(X) * (per_value * X.shape[1] + TABLE_BYTES_PER_LABEL * n_members)


@dataclass(frozen=True, eq=False)
class Sample:
    X: Array
    plan: Plan
    """For these rows alone."""
    drawn_from: tuple[Chunked, np.ndarray] | None = None
    """The whole data, and the sample's rows in it."""

    @classmethod
    def draw(cls, data: Any, plan: Plan) -> Self:
        """From what `check_or_chunk` gave. Every chunk is checked on the way."""
        if not isinstance(data, Chunked):
            return cls(data, plan)
        rows = np.arange(plan.n_samples) if plan.fit_rows is None else plan.fit_rows
        if (plan.hint or 0) > len(rows):
            raise ValueError(
                f"n_clusters={plan.hint} is more than the sample of {len(rows):,} rows on which "
                f"chunked data is solved. Raise max_fit_samples."
            )
        require_memory(
            8 * len(rows) * plan.n_features,
            f"A sample of {len(rows):,} rows",
            "Lower max_fit_samples.",
        )
        n_kept = max(1, plan.n_kept_samples * len(rows) // plan.n_samples)
        own = replace(plan, n_samples=len(rows), n_kept_samples=n_kept, fit_rows=None)
        return cls(backend.active().to_device(data.take(rows, check_piece)), own, (data, rows))

    def ensemble(self, table: LabelTable, label: Callable[[Array], LabelTable]) -> Ensemble:
        """All rows' ensemble, from the sample's table and the members' way to label others.

        Rows that resampling left out are blanked, and clusters that then hold none are dropped.
        """
        ops = backend.active()
        table = _blanked(table, kept := self.plan.sample_mask())
        if not table.n_clusters or not (filled := table.cluster_sizes > 0).any():
            raise ValueError("Every member called every row noise. Loosen the base's parameters.")
        table = table.keep_clusters(filled)
        if self.drawn_from is None:
            return Ensemble._from_parts(table.labels, table.n_labels)
        data, rows = self.drawn_from
        resampling = None if kept is None else _Resampling(self.plan.seeds, rows, kept)
        read = partial(_label_piece, label, resampling, ops.to_host(filled))
        labels = ops.to_host(table.labels)
        chunked = ChunkedTable(data, read, table.n_labels, lambda: labels)
        return Ensemble._from_parts(chunked, table.n_labels)


@dataclass(frozen=True, eq=False)
class _Resampling:
    """Which rows each member labels: the sample's as they were fitted, and others by chance."""

    seeds: np.ndarray
    sample_rows: np.ndarray
    sample_mask: np.ndarray

    def mask(self, start: int, count: int) -> np.ndarray:
        masks = np.empty((len(self.seeds), count), bool)
        share = self.sample_mask[0].mean()
        for mask, seed in zip(masks, self.seeds, strict=True):
            # Row i takes the i-th draw, so the chunking cannot matter.
            mask[:] = (
                np.random.Generator(np.random.PCG64(seed).advance(start)).random(count) < share
            )
        own = rows_within(self.sample_rows, start, count)
        masks[:, self.sample_rows[own] - start] = self.sample_mask[:, own]
        return masks


def _blanked(table: LabelTable, kept: np.ndarray | None) -> LabelTable:
    if kept is None:
        return table
    ops = backend.active()
    # Unlike a choice between two values, this leaves the processor no random branch to guess.
    return LabelTable(table.labels | (ops.to_device(kept).view(np.int8) - 1), table.n_labels)


def _label_piece(
    label: Callable[[Array], LabelTable],
    resampling: _Resampling | None,
    filled: np.ndarray,
    piece: Any,
    start: int,
) -> LabelTable:
    table = label(check_piece(piece, start))
    kept = None if resampling is None else resampling.mask(start, table.n_rows)
    return _blanked(table, kept).keep_clusters(backend.active().to_device(filled))
