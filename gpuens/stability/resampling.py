"""Clustering subsamples at every k."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuens.backend import Array
from gpuens.backend.blocks import slices
from gpuens.ensemble.table import LabelTable
from gpuens.generation.data import Data
from gpuens.generation.generate import fit_members
from gpuens.generation.plan import plan_at_each_k
from gpuens.solvers.space import Space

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
        plan = plan_at_each_k(
            X.shape, rng, self.k_values, n_resamples, self.sample_fraction, fit_rows
        )
        per_batch = n_resamples * max(1, _BATCH_LABELS // (n_resamples * len(X)))
        for members in slices(plan.n_members, per_batch):
            batch = plan.take(np.arange(plan.n_members)[members])
            table = fit_members(Data(Space(), X), self.base, batch, rng).ensemble.table.whole()
            for first in range(0, table.n_members, n_resamples):
                own = slice(first, first + n_resamples)
                yield LabelTable(table.labels[own], table.n_labels[own])
                self.advance(n_resamples)
