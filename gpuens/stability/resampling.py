"""Clustering subsamples at every k, and measuring how tight and how stable the clusters are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.generation.members import ensemble_for
from gpuens.generation.plan import Plan, draw_plan
from gpuens.table import LabelTable

# Labels in one batch. It is fixed, so that results do not depend on the memory at hand.
_BATCH_LABELS = 1 << 25
# Float32 squared norms cannot show a smaller share of the variance.
_LEAST_SCATTER = 1e-6


@dataclass(frozen=True, eq=False)
class Resampler:
    """What is done alike to the data and to each reference."""

    base: Any
    k_values: np.ndarray
    sample_fraction: float
    advance: Callable[[int], None]

    def tables(
        self, X: Array, n_resamples: int, fit_rows: np.ndarray | None, rng: np.random.Generator
    ) -> Iterator[LabelTable]:
        """One table for each k. All k share the same subsamples, and as many as fit one batch."""
        plan = draw_plan(X.shape, n_resamples, None, (1, 1), self.sample_fraction, 1.0, None, rng)
        per_batch = max(1, _BATCH_LABELS // (n_resamples * len(X)))
        for start in range(0, len(self.k_values), per_batch):
            ks = self.k_values[start : start + per_batch]
            table = ensemble_for(X, self.base, _at_each_k(plan, ks, fit_rows), rng)._table()
            for first in range(0, table.n_members, n_resamples):
                own = slice(first, first + n_resamples)
                yield LabelTable(table.labels[own], table.n_labels[own])
                self.advance(n_resamples)


def _at_each_k(plan: Plan, ks: np.ndarray, fit_rows: np.ndarray | None) -> Plan:
    count = len(plan.seeds)
    repeated = plan.take(np.tile(np.arange(count), len(ks)))
    return replace(repeated, n_clusters=np.repeat(ks, count), fit_rows=fit_rows)


def moments_of(points: Array) -> Array:
    """Each row as 1, its squared norm and its coordinates: what `log_scatter` sums."""
    xp = backend.active().xp
    norms = xp.square(points).sum(axis=1, keepdims=True)
    return xp.concatenate([xp.ones_like(norms), norms, points], axis=1)


def log_scatter(table: LabelTable, moments: Array) -> float:
    """The members' mean log share of the variance that is left within their clusters."""
    ops = backend.active()
    xp = ops.xp
    total = float(moments[:, 1].mean(dtype=np.float64))
    if not (total and table.n_clusters):
        return 0.0
    sums = table.sum_over_rows(moments)
    within = sums[:, 1] - xp.square(sums[:, 2:]).sum(axis=1) / xp.maximum(sums[:, 0], 1)
    owners = np.repeat(np.arange(table.n_members), table.n_labels)
    scatter, rows = (np.bincount(owners, ops.to_host(part)) for part in (within, sums[:, 0]))
    shares = scatter[rows > 0] / rows[rows > 0] / total
    return float(np.log(np.maximum(shares, _LEAST_SCATTER)).mean())
