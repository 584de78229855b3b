"""K-means members, fitted as one batch."""

from dataclasses import dataclass

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import LEFT_OUT, MAX_COORDINATE
from gpuens.generation.plan import Plan
from gpuens.solvers import lloyd
from gpuens.solvers.frame import Frame


@dataclass(frozen=True, eq=False)
class KMeansMembers:
    frame: Frame
    centres: np.ndarray
    n_labels: np.ndarray
    features: np.ndarray | None

    def label(self, X: Array) -> Array:
        ops = backend.active()
        features = None if self.features is None else ops.to_device(self.features)
        points, centres = self.frame.enter(X), ops.to_device(self.centres)
        # New rows may lie outside the frame. Halving loses no bits, so it changes no label.
        while max(float(points.max()), -float(points.min())) > MAX_COORDINATE:
            points, centres = points / 256, centres / 256
        return lloyd.label(points, centres, self.n_labels, features)


def fit_kmeans_members(
    X: Array, plan: Plan, rng: np.random.Generator
) -> tuple[KMeansMembers, Array]:
    """The members and their labels for X."""
    ops = backend.active()
    rows = plan.fit_rows
    sample = X if rows is None else X[rows]
    frame, kept, features = (
        Frame.around(sample, len(sample)),
        plan.sample_mask(),
        plan.feature_mask(),
    )
    seen = None if features is None else ops.to_device(features)
    batch = lloyd.new_batch(frame.enter(sample), plan.n_clusters, features=seen)
    if kept is not None:
        batch.labels[ops.to_device(~(kept if rows is None else kept[:, rows]))] = LEFT_OUT
    start = lloyd.seed(batch, rng)
    centres = lloyd.iterate(batch, start, lloyd.DEFAULT_MAX_ITER, lloyd.DEFAULT_TOL)[1]
    fitted = KMeansMembers(frame, ops.to_host(centres), plan.n_clusters, features)
    return fitted, batch.labels if rows is None and kept is None else fitted.label(X)
