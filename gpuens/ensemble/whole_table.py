"""A label table that is held all at once. `ChunkedTable` answers the same calls."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble import entropy, matrices
from gpuens.ensemble.canonical import stand_ins
from gpuens.ensemble.table import LabelTable, take_columns, weights_of
from gpuens.storage import stored_as


@stored_as("label table")
@dataclass(frozen=True, eq=False)
class WholeTable:
    by_member: Array
    """int32, members by samples and numbered without gaps, on the back end that made it."""
    n_labels: np.ndarray
    member_weights: np.ndarray | None = None
    counts: np.ndarray | None = None
    """int64 on the host: how many copies each sample counts as. None means one each."""
    is_chunked: ClassVar[bool] = False

    @property
    def n_samples(self) -> int:
        return self.by_member.shape[1]

    @cached_property
    def labels(self) -> np.ndarray:
        """Samples by members, read-only, on the host."""
        view = backend.to_host(self.by_member).T
        view.flags.writeable = False
        return view

    @cached_property
    def _sent(self) -> dict[backend.Backend, LabelTable]:
        return {}

    def whole(self) -> LabelTable:
        """The labels on the back end in use, sent there once."""
        ops = backend.active()
        if ops not in self._sent:
            counts = None if self.counts is None else ops.to_device(self.counts)
            self._sent[ops] = LabelTable(
                ops.to_device(self.by_member), self.n_labels, counts, self.member_weights
            )
        return self._sent[ops]

    def require_whole(self, what: str, advice: str) -> None:
        """Refuses nothing."""

    def sample(self) -> Self:
        """The rows that a consensus is solved on, which here are all of them.

        Those of weight zero can decide nothing, and so are shown as rows that do count.
        """
        return self if self.counts is None or self.counts.all() else self._with_stand_ins

    @cached_property
    def _with_stand_ins(self) -> Self:
        table = self.whole()
        return replace(self, by_member=take_columns(table.labels, stand_ins(table)))

    def with_counts(self, counts: np.ndarray | None) -> Self:
        return replace(self, counts=counts)

    def with_member_weights(self, weights: np.ndarray) -> Self:
        return replace(self, member_weights=weights)

    def take_members(self, members: np.ndarray) -> Self:
        trust = weights_of(self.member_weights, members)
        return type(self)(self.by_member[members], self.n_labels[members], trust, self.counts)

    def jaccard(self) -> Array:
        return matrices.jaccard(self.whole())

    def agreement(self) -> Array:
        return entropy.agreement(self.whole())
