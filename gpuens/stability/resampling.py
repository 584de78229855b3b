"""Clustering subsamples at every k."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable
from gpuens.generation.members import ensemble_for
from gpuens.generation.plan import draw_plan

# Labels in one batch. It is fixed, so that results do not depend on the memory at hand.
_BATCH_LABELS = 1 << 25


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
        """One table for each k. All k see the same subsamples, in as few batches as fit."""
        plan = draw_plan(X.shape, n_resamples, None, (1, 1), self.sample_fraction, 1.0, None, rng)
        per_batch = max(1, _BATCH_LABELS // (n_resamples * len(X)))
        for start in range(0, len(self.k_values), per_batch):
            ks = self.k_values[start : start + per_batch]
            batch = plan.take(np.tile(np.arange(n_resamples), len(ks)))
            batch = replace(batch, n_clusters=np.repeat(ks, n_resamples), fit_rows=fit_rows)
            table = ensemble_for(X, self.base, batch, rng)._table()
            for first in range(0, table.n_members, n_resamples):
                own = slice(first, first + n_resamples)
                yield LabelTable(table.labels[own], table.n_labels[own])
                self.advance(n_resamples)
