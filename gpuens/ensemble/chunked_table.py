"""A label table too large for one process, made again a piece at a time whenever it is read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble import entropy
from gpuens.ensemble.contingency import cells_of
from gpuens.ensemble.table import LabelTable, weights_of
from gpuens.ensemble.whole_table import WholeTable
from gpuens.inputs.chunked import Chunked
from gpuens.inputs.labels import Vocabulary, host_labels
from gpuens.inputs.weights import rows_of_copies

# A consensus on this many rows takes about a second, and more rows hardly move it.
SAMPLE_ROWS = 100_000

Reader: TypeAlias = Callable[[Any, int], LabelTable]
"""The labels of a piece of the source, given the number of its first row."""


@dataclass(frozen=True, eq=False)
class ChunkedTable:
    """It answers the same calls as a `WholeTable`."""

    rows: Chunked
    read: Reader
    n_labels: np.ndarray
    sample: Callable[[], WholeTable]
    """The rows that a consensus is solved on, among which is one of every cluster."""
    member_weights: np.ndarray | None = None
    counts: np.ndarray | None = None
    """How many copies each sample counts as. The sample allows for that already."""
    is_chunked: ClassVar[bool] = True

    @classmethod
    def from_labels(cls, rows: Chunked) -> Self:
        """Number the labels of a raw table, in one pass."""
        vocabulary = rows.fold(Vocabulary.of, Vocabulary.merged).checked()
        n = rows.shape[0]
        drawn = np.random.default_rng(0).choice(n, min(n, SAMPLE_ROWS), replace=False)
        # With each cluster's first row, the sample misses no cluster however rare.
        chosen = np.unique(np.concatenate([drawn, *vocabulary.first_rows]))

        @cache
        def sample() -> WholeTable:
            labels = vocabulary.number(rows.take(chosen, host_labels))
            return WholeTable(labels, vocabulary.n_labels)

        return cls(rows, partial(_read_raw, vocabulary), vocabulary.n_labels, sample)

    @property
    def n_samples(self) -> int:
        return self.rows.shape[0]

    @cached_property
    def labels(self) -> Any:
        """Samples by members: lazy on Dask, and else read-only on the host."""
        labels = self.map(_by_sample, np.int32, len(self.n_labels))
        if not self.rows.on_dask:
            labels.flags.writeable = False
        return labels

    def whole(self) -> LabelTable:
        raise self.rows.refusal(
            "This step",
            "Give it an Ensemble of fewer rows. To select members, ConsensusClustering's "
            "selection= works on a sample.",
        )

    def require_whole(self, what: str, advice: str) -> None:
        raise self.rows.refusal(what, advice)

    def take_members(self, members: np.ndarray) -> Self:
        return replace(
            self,
            read=partial(_read_members, self.read, members),
            n_labels=self.n_labels[members],
            sample=cache(lambda: self.sample().take_members(members)),
            member_weights=weights_of(self.member_weights, members),
        )

    def with_counts(self, counts: np.ndarray | None) -> Self:
        """The sample is drawn anew, by weight."""
        if counts is None and self.counts is None:
            return self
        weights = np.ones(self.n_samples, np.int64) if counts is None else counts
        rows = np.flatnonzero(weights)
        drawn_counts = weights[rows]
        if len(rows) > SAMPLE_ROWS:
            copies = np.random.default_rng(0).choice(weights.sum(), SAMPLE_ROWS, replace=False)
            rows, drawn_counts = np.unique(rows_of_copies(weights, copies), return_counts=True)

        @cache
        def sample() -> WholeTable:
            labels = self.rows.take(rows, partial(_read_then, self.read, _by_sample)).T.copy()
            return WholeTable(labels, self.n_labels, self.member_weights, drawn_counts)

        return replace(self, sample=sample, counts=counts)

    def with_member_weights(self, weights: np.ndarray) -> Self:
        sample = cache(lambda: self.sample().with_member_weights(weights))
        return replace(self, sample=sample, member_weights=weights)

    def map(self, step: Callable[[LabelTable], Any], dtype: Any, width: int | None = None) -> Any:
        """The host rows that ``step`` makes of each piece's table."""
        return self.rows.map(partial(_read_then, self.read, step), dtype, width)

    def overlap(self) -> np.ndarray:
        """Hᵀ H on the host: an exact sum over the pieces."""
        return self.rows.fold(partial(_overlap, self.read, self.counts))

    def jaccard(self) -> Array:
        counts = self.overlap()
        sizes = counts.diagonal()
        shares = counts / np.maximum(sizes[:, None] + sizes - counts, 1)
        return backend.active().to_device(shares.astype(np.float32))

    def agreement(self) -> Array:
        cells = cells_of(backend.active().to_device(self.overlap()))
        total = self.n_samples if self.counts is None else int(self.counts.sum())
        return entropy.agreement_of([cells], self.n_labels, total)


def _read_raw(vocabulary: Vocabulary, piece: Any, start: int) -> LabelTable:
    return LabelTable(backend.active().to_device(vocabulary.number(piece)), vocabulary.n_labels)


def _read_members(read: Reader, members: np.ndarray, piece: Any, start: int) -> LabelTable:
    return read(piece, start).take_members(members)


def _read_then(read: Reader, step: Callable[[LabelTable], Any], piece: Any, start: int) -> Any:
    return step(read(piece, start))


def _by_sample(table: LabelTable) -> np.ndarray:
    return backend.active().to_host(table.labels).T


def _overlap(read: Reader, counts: np.ndarray | None, piece: Any, start: int) -> np.ndarray:
    ops, table = backend.active(), read(piece, start)
    own = None if counts is None else ops.to_device(counts[start : start + table.n_rows])
    return ops.to_host(ops.overlap(table.labels, table.offsets, table.labels, table.offsets, own))
