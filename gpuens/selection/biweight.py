"""MCEMS's bi-weighting (Li, Rezaeipanah and Tag El Din 2022): diversity and quality."""

import numpy as np
from scipy.special import entr

from gpuens import backend
from gpuens.ensemble.table import LabelTable
from gpuens.selection.pool import best_first
from gpuens.selection.quality import Scatter, compactness

# Float32 cannot show a smaller share of the variance.
_LOWEST_VARIANCE = 1e-6
# Diversity can reorder members of like quality, but cannot lift a poor one over a good one.
_DIVERSITY_BONUS = 0.5


def diversity(table: LabelTable) -> np.ndarray:
    """The mean absolute difference between a member's label entropy and the others'."""
    sizes = backend.active().to_host(table.cluster_sizes)
    entropy = table.per_member(entr(sizes / np.repeat(table.per_member(sizes), table.n_labels)))
    return np.abs(entropy[:, None] - entropy).sum(axis=1) / max(1, table.n_members - 1)


def scatter_quality(scatter: Scatter) -> np.ndarray:
    """The log of the root mean square distance overall over that within clusters.

    Every sample counts, so a cut that only peels off a few outliers earns little.
    """
    return -np.log(np.maximum(compactness(scatter), _LOWEST_VARIANCE)) / 2


def _scaled(values: np.ndarray) -> np.ndarray:
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-6 else np.ones_like(values)


def biweight(table: LabelTable, quality: np.ndarray, count: int) -> np.ndarray:
    """The best by quality, raised by diversity. Both are first scaled to [0, 1] over the pool.

    The paper averages the two. That ranks the worst members high, since nothing differs more from
    the rest than a useless cut does.
    """
    quality = _scaled(quality)
    return best_first(quality * (1 + _DIVERSITY_BONUS * _scaled(diversity(table))), count)
