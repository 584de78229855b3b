"""Members that are fitted on landmark rows, and give any other row its nearest landmark's label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import take_columns
from gpuens.generation.plan import Subset
from gpuens.solvers.space import Space
from gpuens.storage import stored_as


@stored_as("landmark members")
@dataclass(frozen=True, eq=False)
class LandmarkMembers:
    space: Space
    landmarks: np.ndarray
    """Points in that space."""
    labels: np.ndarray
    """int32, members by landmarks."""
    features: np.ndarray | None = None
    """Members by columns: those that each measures in. If None, all share one search."""

    @classmethod
    def from_subsets(
        cls,
        space: Space,
        sample: Array,
        subsets: Sequence[Subset],
        labels: Sequence[np.ndarray],
        features: np.ndarray | None,
    ) -> Self:
        """From each member's labels for its own rows. The others take the nearest one's."""
        points = space.enter(sample)
        filled = np.empty((len(labels), len(points)), np.int32)
        for member, ((rows, columns), own) in enumerate(zip(subsets, labels, strict=True)):
            filled[member, rows] = own
            if len(rows) < len(points):
                others = np.setdiff1d(np.arange(len(points)), rows, assume_unique=True)
                measured = None if features is None else columns
                nearest = space.nearest(points[rows], sample[others], measured)
                filled[member, others] = own[backend.to_host(nearest)]
        return cls(space, backend.to_host(points), filled, features)

    @property
    def n_labels(self) -> np.ndarray:
        return self.labels.max(axis=1).astype(np.int64) + 1

    def label(self, X: Array) -> Array:
        ops = backend.active()
        landmarks, labels = ops.to_device(self.landmarks), ops.to_device(self.labels)
        nearest = self.space.nearest(landmarks, X)
        found = take_columns(labels, nearest)
        if self.features is None:
            return found
        # A landmark keeps its own labels, though in a member's columns it may tie with others.
        new = ops.xp.flatnonzero((landmarks[nearest] != self.space.enter(X)).any(axis=1))
        if len(X := X[new]):
            for member, mask in enumerate(self.features):
                nearest = self.space.nearest(landmarks, X, np.flatnonzero(mask))
                found[member, new] = labels[member][nearest]
        return found


class View:
    """Pickles of format 1 name this class. Their upgrade reads it into a `Space`."""
