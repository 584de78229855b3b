"""Fitted members, which can label any rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.space import Space
from gpuens.storage import stored_as


class Group(Protocol):
    """The fitted members of one base: a dataclass of host arrays, under `stored_as`."""

    @property
    def n_labels(self) -> np.ndarray:
        """How many clusters each member has."""

    def label(self, X: Array) -> Array:
        """int32 labels of checked features, members by rows. No row's depend on another row."""


class Fitted(NamedTuple):
    """What a base returns. It may also be a plain pair of the first two."""

    group: Group
    labels: Array
    """int32 on the back end, members by all the data's rows."""
    bases: list[str] | None = None
    """Each member's family, if it is not the base itself."""
    weights: np.ndarray | None = None
    """How far each member is trusted, summing to 1. None means all alike."""
    unexplained: np.ndarray | None = None
    """Features of rows that a sample of the data lacks, and that a consensus must see too."""
    survey: Any = None
    """A `Survey`, if the group labels rows by landmarks."""


@stored_as("members")
@dataclass(frozen=True, eq=False)
class Members:
    """With b groups, member i is in group i mod b."""

    space: Space
    groups: list[Group]
    kept_clusters: np.ndarray | None = None
    """Which of the groups' clusters the ensemble has, since it drops empty ones. None means all."""

    @property
    def count(self) -> int:
        return sum(len(group.n_labels) for group in self.groups)

    @property
    def items_per_row(self) -> int:
        """How many values labelling makes of a row: its labels, and its features under a metric."""
        return self.count + (0 if self.space.embedding is None else self.space.embedding.width)

    def label(self, X: Any, first_row: int = 0) -> LabelTable:
        """Every member's label for rows as the user gives them, numbered as in the ensemble."""
        X = self.space.read(X, first_row)
        return self.kept(self.table([group.label(X) for group in self.groups]))

    def keeping(self, clusters: np.ndarray) -> Self:
        """With only some of the clusters that are kept so far."""
        if self.kept_clusters is None:
            return replace(self, kept_clusters=clusters)
        kept = self.kept_clusters.copy()
        kept[self.kept_clusters] = clusters
        return replace(self, kept_clusters=kept)

    def kept(self, table: LabelTable) -> LabelTable:
        if self.kept_clusters is None:
            return table
        return table.keep_clusters(backend.active().to_device(self.kept_clusters))

    def table(self, labels_by_group: list[Array]) -> LabelTable:
        if len(self.groups) == 1:
            return LabelTable(labels_by_group[0], self.groups[0].n_labels)
        shape = self.count, labels_by_group[0].shape[1]
        labels, n_labels = backend.active().xp.empty(shape, np.int32), np.empty(shape[0], np.int64)
        for first, (group, part) in enumerate(zip(self.groups, labels_by_group, strict=True)):
            own = slice(first, None, len(self.groups))
            labels[own], n_labels[own] = part, group.n_labels
        return LabelTable(labels, n_labels)
