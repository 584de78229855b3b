"""K-means members, fitted as one batch."""

from dataclasses import dataclass

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import LEFT_OUT, MAX_COORDINATE
from gpuens.generation.data import Data
from gpuens.generation.plan import Plan
from gpuens.generation.registry import register
from gpuens.solvers import lloyd
from gpuens.solvers.kmeans import require_batch_memory
from gpuens.solvers.space import Space
from gpuens.storage import stored_as


@stored_as("k-means members")
@dataclass(frozen=True, eq=False)
class KMeansMembers:
    space: Space
    centres: np.ndarray
    n_labels: np.ndarray
    features: np.ndarray | None

    def label(self, X: Array) -> Array:
        ops = backend.active()
        features = None if self.features is None else ops.to_device(self.features)
        points, centres = self.space.enter(X), ops.to_device(self.centres)
        # New rows may lie outside the frame. Halving loses no bits, so it changes no label.
        while max(float(points.max()), -float(points.min())) > MAX_COORDINATE:
            points, centres = points / 256, centres / 256
        return lloyd.label(points, centres, self.n_labels, features)


@register
def kmeans(data: Data, plan: Plan, rng: np.random.Generator) -> tuple[KMeansMembers, Array]:
    """One run from k-means++ for each member."""
    ops = backend.active()
    sample, ks = data.take(plan.fit_rows), plan.draw_ks()
    require_batch_memory(sample, ks)
    space = data.space.around(sample)
    seen, features = plan.sample_mask(plan.fit_rows), plan.feature_mask()
    columns = None if features is None else ops.to_device(features)
    batch = lloyd.new_batch(space.enter(sample), ks, features=columns)
    if seen is not None:
        batch.labels[ops.to_device(~seen)] = LEFT_OUT
    start = lloyd.seed(batch, rng)
    centres = lloyd.iterate(batch, start, lloyd.DEFAULT_MAX_ITER, lloyd.DEFAULT_TOL)[1]
    fitted = KMeansMembers(space, ops.to_host(centres), ks, features)
    return fitted, batch.labels if plan.fit_rows is None and seen is None else data.label(fitted)
