"""Hybrid selection: four feature selectors nominate members, and a criterion weighs them."""

from collections.abc import Callable

import numpy as np

from gpuens.selection.information import disr, mrmr
from gpuens.selection.pool import Pool, best_first
from gpuens.selection.relief import relief_scores
from gpuens.selection.spec import spec_scores

SELECTORS: dict[str, Callable[[Pool, int], np.ndarray]] = {
    "spec": lambda pool, count: best_first(spec_scores(pool), count),
    "relief": lambda pool, count: best_first(relief_scores(pool), count),
    "mrmr": mrmr,
    "disr": disr,
}
# A perfect member costs nothing, and needs a finite log.
_LOWEST_COST = 1e-4


def member_weights(costs: np.ndarray, n_labels: np.ndarray) -> np.ndarray:
    """1 / (1 + cost / usual cost), where the usual cost is a power of k fitted to the pool.

    Both criteria drift with k, and would otherwise only pick the finest or the coarsest members.
    """
    log_costs, log_k = np.log(np.maximum(costs, _LOWEST_COST)), np.log(n_labels)
    log_costs, log_k = log_costs - log_costs.mean(), log_k - log_k.mean()
    slope = log_costs @ log_k / (log_k @ log_k) if np.ptp(n_labels) else 0
    return 1 / (1 + np.exp(log_costs - slope * log_k))


def nomination_scores(subsets: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Σ over the subsets that hold a member of the subset's weight times the member's."""
    subset_weights = np.array([weights[subset].mean() for subset in subsets])
    votes = np.zeros(len(weights))
    for subset, share in zip(subsets, subset_weights / subset_weights.sum(), strict=True):
        votes[subset] += share * weights[subset]
    return votes


def hybrid(pool: Pool, costs: np.ndarray, count: int) -> np.ndarray:
    subsets = [selector(pool, count) for selector in SELECTORS.values()]
    weights = pool.coverage * member_weights(costs, pool.table.n_labels)
    return best_first(nomination_scores(subsets, weights), count)
