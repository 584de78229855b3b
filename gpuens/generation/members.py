"""From data to an ensemble."""

from typing import Any

import numpy as np

from gpuens.backend import Array
from gpuens.ensemble import Ensemble
from gpuens.generation.kmeans_members import kmeans_members
from gpuens.generation.plan import Plan, draw_plan
from gpuens.solvers.kmeans import require_batch_memory
from gpuens.validation import check_choice, check_data, check_random_state


def generate(
    X: Any,
    n_members: int = 50,
    *,
    base: Any = "auto",
    n_clusters: int | None = None,
    k_range: tuple[int, int] | None = None,
    sample_fraction: float = 1.0,
    feature_fraction: float = 1.0,
    max_fit_samples: int | str | None = "auto",
    random_state: Any = None,
) -> Ensemble:
    """Cluster X many times, each time differently.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    n_members : int
    base : "auto" or "kmeans"
        The members' algorithm. ``"auto"`` is our best recipe, which a release may change.
    n_clusters : int, optional
        The number of clusters wanted in the end, as a hint for the default ``k_range``.
    k_range : (int, int), optional
        Each member's k is drawn uniformly from this range, both ends included. The default runs
        from ``n_clusters`` (or 2) to √n, capped at 150 but at least 2 · ``n_clusters``.
    sample_fraction : float
        The share of rows that each member sees. The others are -1 in that member.
    feature_fraction : float
        The share of columns that each member sees.
    max_fit_samples : int, "auto" or None
        For speed, members are fitted on this many rows and then label the rest. ``"auto"`` is
        50,000, or 50 a cluster if that is more; None fits on every row.
    random_state : int, NumPy generator or None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> generate(load_iris().data, 20, base="kmeans", k_range=(3, 3), random_state=0)
    Ensemble(150 samples, 20 members, 3 to 3 clusters each)
    """
    check_choice("base", base, ["auto", "kmeans"])
    rng = check_random_state(random_state)
    X = check_data(X)
    plan = draw_plan(
        X.shape, n_members, n_clusters, k_range, sample_fraction, feature_fraction,
        max_fit_samples, rng,
    )  # fmt: skip
    return ensemble_for(X, base, plan, rng)


def ensemble_for(X: Array, base: Any, plan: Plan, rng: np.random.Generator) -> Ensemble:
    """Fit the members of a plan on checked data, in the plan's order."""
    require_batch_memory(X, plan.n_clusters)
    table = kmeans_members(X, plan, rng)
    table = table.keep_clusters(table.cluster_sizes > 0)
    return Ensemble._from_parts(table.labels, table.n_labels)
