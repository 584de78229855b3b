"""MCEMS's bi-weighting (Li, Rezaeipanah and Tag El Din 2022): diversity and quality."""

import numpy as np
from scipy.special import entr

from gpuens import backend
from gpuens.selection.pool import best_first, per_member
from gpuens.selection.quality import Scatter, compactness
from gpuens.table import LabelTable


def diversity(table: LabelTable) -> np.ndarray:
    """The mean absolute difference between a member's label entropy and the others'."""
    sizes = backend.active().to_host(table.cluster_sizes)
    entropy = per_member(table, entr(sizes / np.repeat(per_member(table, sizes), table.n_labels)))
    return np.abs(entropy[:, None] - entropy).sum(axis=1) / max(1, table.n_members - 1)


def _scaled(values: np.ndarray) -> np.ndarray:
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-6 else np.ones_like(values)


def biweight(table: LabelTable, scatter: Scatter, count: int) -> np.ndarray:
    quality = _scaled(1 - compactness(scatter))
    return best_first(quality * (1 + _scaled(diversity(table))) / 2, count)
