"""Clustering subsamples at every k."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import slices
from gpuens.backend.interface import LEFT_OUT, MAX_TRIALS
from gpuens.ensemble.table import LabelTable
from gpuens.generation.data import Data
from gpuens.generation.generate import fit_members
from gpuens.generation.plan import plan_at_each_k
from gpuens.solvers import lloyd
from gpuens.solvers.frame import Frame
from gpuens.solvers.kmeans import require_batch_memory
from gpuens.solvers.space import Space
from gpuens.stability import tuning

# Labels in one batch. It is fixed, so that results do not depend on the memory at hand.
_BATCH_LABELS = 1 << 25


def is_kmeans(base: Any) -> bool:
    return isinstance(base, str) and base == "kmeans"


def kmeans_axes(k: int) -> int:
    """k centres span k − 1 principal axes, and further ones add only noise."""
    return max(k, tuning.MIN_KMEANS_AXES)


def batch_axes(k: int) -> int:
    """Values of k share a batch up to 6, up to 12, up to 18 and so on, whichever are asked for."""
    return -(-k // tuning.MIN_KMEANS_AXES) * tuning.MIN_KMEANS_AXES


@dataclass(frozen=True, eq=False)
class Resampler:
    """What is done alike to the data and to each reference."""

    base: Any
    sample_fraction: float
    space: Space
    """That of the data, from which a base may read the metric's own distances."""

    def tables(
        self,
        X: Array,
        ks: np.ndarray,
        n_resamples: int,
        seed: int,
        fit_rows: np.ndarray | None = None,
        matrix: Any = None,
    ) -> Iterator[LabelTable]:
        """One table for each k. All k see the same subsamples, in as few batches as fit.

        For k-means, X holds coordinates along principal axes. ``matrix`` is as in `Data`.
        """
        data = Data(self.space, X, matrix=matrix)
        run = self._kmeans_tables if is_kmeans(self.base) else self._member_tables
        per_batch = max(1, _BATCH_LABELS // (n_resamples * len(X)))
        for some in slices(len(ks), per_batch):
            yield from run(data, ks[some], n_resamples, seed, fit_rows)

    def _member_tables(
        self, data: Data, ks: np.ndarray, n_resamples: int, seed: int, fit_rows: np.ndarray | None
    ) -> Iterator[LabelTable]:
        rng = np.random.default_rng(seed)
        plan = plan_at_each_k(data.shape, rng, ks, n_resamples, self.sample_fraction, fit_rows)
        table = fit_members(data, self.base, plan, rng).ensemble.table.whole()
        for own in slices(table.n_members, n_resamples):
            yield LabelTable(table.labels[own], table.n_labels[own])

    def _kmeans_tables(
        self, data: Data, ks: np.ndarray, n_resamples: int, seed: int, fit_rows: np.ndarray | None
    ) -> Iterator[LabelTable]:
        """Each k has its own axes and random numbers, so no other k can change its table."""
        ops, X, rng = backend.active(), data.take(None), np.random.default_rng(seed)
        plan = plan_at_each_k(X.shape, rng, ks[:1], n_resamples, self.sample_fraction, fit_rows)
        seen = plan.sample_mask()
        left_out = ops.to_device(np.zeros((n_resamples, len(X)), bool) if seen is None else ~seen)
        fitted = slice(None) if fit_rows is None else ops.to_device(fit_rows)
        for width, group in groupby(ks.tolist(), batch_axes):
            own_ks, points = list(group), ops.xp.ascontiguousarray(X[:, :width])
            points = Frame.around(points, len(points)).enter(points)
            labels = _run_kmeans(points, fitted, own_ks, left_out, seed)
            for k, own in zip(own_ks, labels, strict=True):
                yield LabelTable(own, np.full(n_resamples, k))


def _run_kmeans(
    points: Array, fitted: slice | Array, ks: list[int], left_out: Array, seed: int
) -> Array:
    """Labels by k, resample and row."""
    ops, n_resamples = backend.active(), len(left_out)
    sizes, sample = np.repeat(ks, n_resamples), points[fitted]
    require_batch_memory(sample, sizes)
    visible = np.arange(points.shape[1]) < np.maximum(sizes, tuning.MIN_KMEANS_AXES)[:, None]
    features = None if visible.all() else ops.to_device(visible)
    batch = lloyd.new_batch(sample, sizes, features=features)
    batch.labels[ops.xp.tile(left_out[:, fitted], (len(ks), 1))] = LEFT_OUT
    draws = [np.random.default_rng([seed, k]).random((n_resamples * k, MAX_TRIALS)) for k in ks]
    start = lloyd.seed(batch, lloyd.Draws(np.concatenate(draws), None))
    centres = lloyd.iterate(batch, start, lloyd.DEFAULT_MAX_ITER, lloyd.DEFAULT_TOL)[1]
    is_whole = len(sample) == len(points)
    labels = batch.labels if is_whole else lloyd.label(points, centres, sizes, features)
    labels = labels.reshape(len(ks), n_resamples, len(points))
    # All bits set is -1. Unlike a choice between two values, this leaves no branch to guess.
    labels |= -left_out.view(np.int8)
    return labels
