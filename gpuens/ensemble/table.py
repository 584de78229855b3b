"""The label table as the algorithms see it: on the back end, and read as the 0/1 matrix H."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks, row_chunks
from gpuens.backend.indexing import offsets_of, owners_of

BYTES_PER_LABEL = 12
"""An int32 label table, and the two copies of it that a consensus works on."""


def take_columns(labels: Array, columns: Array) -> Array:
    """``labels[:, columns]``, C-contiguous, with the members shared out among threads."""
    xp = backend.active().xp
    out, columns = xp.empty((len(labels), len(columns)), labels.dtype), columns.astype(np.intp)

    def fill(members: slice) -> None:
        out[members] = labels[members].take(columns, axis=1)

    map_row_chunks(fill, len(labels), 4 * len(columns))
    return out


def weights_of(member_weights: np.ndarray | None, members: np.ndarray) -> np.ndarray | None:
    return None if member_weights is None else member_weights[members]


@dataclass(frozen=True, eq=False)
class LabelTable:
    """Labels of n rows by m members. The C clusters are ordered by member, then by label."""

    labels: Array
    """int32 (m, n), C-contiguous, with -1 for no label."""
    n_labels: np.ndarray
    """How many clusters each member has, on the host."""
    weights: Array | None = None
    """int64 (n,): how many samples each row stands for. None means one each."""
    member_weights: np.ndarray | None = None
    """How far each member is trusted, on the host. None means all alike."""

    @property
    def n_members(self) -> int:
        return self.labels.shape[0]

    @property
    def n_rows(self) -> int:
        return self.labels.shape[1]

    @cached_property
    def n_samples(self) -> int:
        return self.n_rows if self.weights is None else int(self.weights.sum())

    @property
    def n_clusters(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def offsets(self) -> np.ndarray:
        return offsets_of(self.n_labels)

    @cached_property
    def has_holes(self) -> bool:
        """Whether any label is missing. The kernels call a missing label a hole."""
        return bool(self.labels.min() < 0)

    @cached_property
    def labels_per_row(self) -> Array:
        """How many members label each row, in float32."""
        return self.sum_over_clusters(backend.active().xp.ones(self.n_clusters, np.float32))

    @cached_property
    def owners(self) -> Array:
        """The member that each cluster belongs to."""
        return backend.active().to_device(owners_of(self.n_labels))

    @cached_property
    def cluster_trust(self) -> Array:
        """The weight of each cluster's member in float32, with a mean of 1 over the members."""
        trust = np.ones(self.n_members) if self.member_weights is None else self.member_weights
        return backend.active().to_device(
            np.repeat(trust / trust.mean(), self.n_labels), np.float32
        )

    @cached_property
    def row_weights(self) -> Array:
        xp = backend.active().xp
        return xp.ones(self.n_rows, np.int64) if self.weights is None else self.weights

    @cached_property
    def cluster_sizes(self) -> Array:
        """How many samples each cluster holds, in float64."""
        everything = backend.active().xp.zeros(self.n_rows, np.int32)
        return self.crossed_with(everything, 1)[:, 0].astype(np.float64)

    def sum_over_clusters(self, values: Array) -> Array:
        """H @ values: for each row, the sum of the values of the clusters that hold it."""
        ops = backend.active()
        sums = ops.sum_over_clusters(self.labels, self.offsets, values.reshape(len(values), -1))
        return sums if values.ndim == 2 else sums[:, 0]

    def sum_over_rows(self, values: Array) -> Array:
        """Hᵀ @ values, for 2-D values. Row weights are not applied."""
        return backend.active().sum_over_samples(self.labels, self.offsets, values)

    def crossed_with(self, groups: Array, n_groups: int) -> Array:
        """How many samples of each cluster fall in each group of rows: int64 (C, n_groups)."""
        other = groups.astype(np.int32, copy=False)[None]
        return backend.active().overlap(
            self.labels, self.offsets, other, offsets_of([n_groups]), self.weights
        )

    def per_member(self, values: Array) -> np.ndarray:
        """Sums over each member's clusters, on the host."""
        values = backend.active().to_host(values)
        return np.bincount(owners_of(self.n_labels), values, self.n_members)

    def look_up(self, values: Array, missing: Any) -> Array:
        """Each label replaced by its cluster's value: (m, n)."""
        ops = backend.active()
        xp = ops.xp
        # A slot in front of each member's values takes its -1.
        padded = xp.full(self.n_clusters + self.n_members, missing, values.dtype)
        padded[xp.arange(self.n_clusters) + self.owners + 1] = values
        starts = ops.to_device(self.offsets[:-1] + np.arange(self.n_members) + 1)
        out = xp.empty(self.labels.shape, values.dtype)

        def fill(members: slice) -> None:
            out[members] = padded.take(self.labels[members] + starts[members, None])

        map_row_chunks(fill, self.n_members, 4 * self.n_rows)
        return out

    def take_rows(self, rows: Array, weights: Array | None = None) -> Self:
        """Some rows, with new weights. Clusters keep their numbers, so some may be empty."""
        return replace(self, labels=take_columns(self.labels, rows), weights=weights)

    def take_members(self, members: np.ndarray) -> Self:
        labels = self.labels[backend.active().to_device(members)]
        trust = weights_of(self.member_weights, members)
        return replace(self, labels=labels, n_labels=self.n_labels[members], member_weights=trust)

    def keep_clusters(self, kept: Array) -> Self:
        """Make the labels of clusters outside a mask missing, and close up the numbering."""
        ops = backend.active()
        mask = ops.to_host(kept)
        if mask.all():
            return self
        running = offsets_of(mask)
        before_member = np.repeat(running[self.offsets[:-1]], self.n_labels)
        numbers = ops.to_device(np.where(mask, running[:-1] - before_member, -1), np.int32)
        return replace(
            self, labels=self.look_up(numbers, -1), n_labels=np.diff(running[self.offsets])
        )

    def chunks(self, items_per_row: int, min_rows: int = 1) -> Iterator[tuple[slice, Self]]:
        """Runs of rows, without weights, each small enough for a temporary of that width."""
        xp = backend.active().xp
        for rows in row_chunks(self.n_rows, items_per_row + self.n_members, min_rows):
            labels = xp.ascontiguousarray(self.labels[:, rows])
            yield rows, replace(self, labels=labels, weights=None)
