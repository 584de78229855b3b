"""Placing new rows of labels in a consensus that is already made."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.consensus import support
from gpuens.ensemble.table import LabelTable
from gpuens.storage import stored_as

# The chance of a member's cluster that no sample of a final cluster fell in.
_UNSEEN = 1e-4
VERDICT = np.dtype([("label", np.int64), ("confidence", np.float32)])
"""Both answers for a row as one value, so that one pass over chunks gives both."""


@stored_as("row classifier")
@dataclass(frozen=True, eq=False)
class RowClassifier:
    """A row of labels seen before keeps its cluster. Any other gets the likeliest, by naive Bayes.

    It holds NumPy arrays only, and each row's answer is independent of the others.
    """

    coverage: np.ndarray
    known_keys: np.ndarray
    known_labels: np.ndarray
    parent: "RowClassifier | None" = None
    """That of the consensus which this one was cut from. Answers are nested with its own."""
    is_nested: np.ndarray | None = None
    """The parent's clusters by these: which pairs share rows."""

    @classmethod
    def learn(cls, table: LabelTable, labels: Array, n_clusters: int) -> Self:
        """From weighted rows and their final clusters, none of which may be -1."""
        ops = backend.active()
        keys, firsts = ops.xp.unique(ops.hash_rows(table.labels), return_index=True)
        shares = support.coverage(table, labels, n_clusters)
        return cls(ops.to_host(shares), ops.to_host(keys), ops.to_host(labels[firsts]))

    def nested_in(self, parent: "RowClassifier", theirs: np.ndarray, ours: np.ndarray) -> Self:
        """Bound to a parent, given both one's labels for the same rows."""
        is_nested = np.zeros((parent.coverage.shape[1], self.coverage.shape[1]), bool)
        is_nested[theirs, ours] = True
        return replace(self, parent=parent, is_nested=is_nested)

    def classify(self, table: LabelTable) -> tuple[Array, Array]:
        """Each row's cluster and confidence: -1 and 0 where no member labels it."""
        ops, labels = backend.active(), self.labels_of(table)
        confidence = support.own_membership(table, labels, ops.to_device(self.coverage))
        return ops.xp.where(table.labels.max(axis=0) >= 0, labels, -1), confidence

    def labels_of(self, table: LabelTable) -> Array:
        """Each row's cluster, even where no member labels it."""
        ops = backend.active()
        xp = ops.xp
        shares, known = ops.to_device(self.coverage), ops.to_device(self.known_keys)
        keys = ops.hash_rows(table.labels)
        places = xp.minimum(xp.searchsorted(known, keys), len(known) - 1)
        labels = ops.to_device(self.known_labels)[places]
        if len(new := xp.flatnonzero(known[places] != keys)):
            labels[new] = support.vote(table.take_rows(new), xp.log(shares + _UNSEEN))
        if self.parent is not None:
            is_nested, above = ops.to_device(self.is_nested), self.parent.labels_of(table)
            if len(stray := xp.flatnonzero(~is_nested[above, labels])):
                logs = table.take_rows(stray).sum_over_clusters(xp.log(shares + _UNSEEN))
                labels[stray] = xp.where(is_nested[above[stray]], logs, -np.inf).argmax(axis=1)
        return labels

    def verdicts(self, table: LabelTable) -> np.ndarray:
        """`classify` as host records of `VERDICT`."""
        out = np.empty(table.n_rows, VERDICT)
        out["label"], out["confidence"] = map(backend.active().to_host, self.classify(table))
        return out

    def memberships(self, table: LabelTable) -> np.ndarray:
        ops = backend.active()
        return ops.to_host(support.memberships(table, ops.to_device(self.coverage)))


def split_verdicts(verdicts: Any) -> tuple[Any, Any]:
    """The labels and the confidences, from NumPy or Dask records."""
    return verdicts["label"].copy(), verdicts["confidence"].copy()
