"""K-means members, fitted as one batch."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import LEFT_OUT, KMeansBatch
from gpuens.generation.plan import Plan
from gpuens.solvers import lloyd
from gpuens.solvers.frame import Frame
from gpuens.table import LabelTable


def kmeans_members(X: Array, plan: Plan, rng: np.random.Generator) -> LabelTable:
    """The members' labels for every row; some of their clusters may be empty."""
    ops = backend.active()
    points = Frame.around(X, len(X)).enter(X)
    kept, features = plan.sample_mask(), plan.feature_mask()

    def batch_of(rows: Array) -> KMeansBatch:
        seen = None if features is None else ops.to_device(features)
        batch = lloyd.new_batch(points[rows], plan.n_clusters, features=seen)
        if kept is not None:
            batch.labels[~ops.to_device(kept[:, rows])] = LEFT_OUT
        return batch

    batch = batch_of(slice(None) if plan.fit_rows is None else plan.fit_rows)
    start = lloyd.seed(batch, rng)
    centres = lloyd.iterate(batch, start, lloyd.DEFAULT_MAX_ITER, lloyd.DEFAULT_TOL)[1]
    if plan.fit_rows is not None:
        batch = batch_of(slice(None))
        ops.assigner(batch).assign(centres, np.arange(len(plan.seeds)), tally=False)
    return LabelTable(batch.labels, plan.n_clusters)
