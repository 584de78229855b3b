"""Agglomerative members: Ward, average and complete trees, each cut at several k."""

import numpy as np
from scipy.cluster.hierarchy import linkage

from gpuens import backend
from gpuens.backend import Array
from gpuens.generation.host_members import Job, fit_one_by_one
from gpuens.generation.landmarks import LandmarkMembers
from gpuens.generation.plan import Plan
from gpuens.solvers.linkage import Tree
from gpuens.validation import require_memory

_RULES = ("ward", "average", "complete")
_AUTO_LANDMARKS = 5_000


def fit_agglomerative_members(
    X: Array, plan: Plan, n_jobs: int | None
) -> tuple[LandmarkMembers, Array]:
    """The members and their labels for X. Those that see the same data share their trees."""
    rows = plan.landmark_rows(_AUTO_LANDMARKS)
    n = len(X if rows is None else rows)
    require_memory(8 * n**2, f"Linking {n:,} rows", "Lower max_fit_samples.", on_host=True)
    everyone = np.arange(len(plan.seeds))
    shared = plan.n_kept_samples == plan.n_samples and plan.n_kept_features == plan.n_features
    teams = (
        [everyone[first :: len(_RULES)] for first in everyone[: len(_RULES)]]
        if shared
        else everyone[:, None]
    )
    jobs = [
        Job(team, _cut_tree, (_RULES[team[0] % len(_RULES)], plan.n_clusters[team]))
        for team in teams
    ]
    return fit_one_by_one(X, plan, rows, jobs, n_jobs, framed=True)


def _cut_tree(points: Array, rule: str, ks: np.ndarray) -> list[np.ndarray]:
    points = backend.active().to_host(points)
    if len(points) == 1:
        return [np.zeros(1, np.int32)] * len(ks)
    tree = Tree.from_scipy(linkage(points, rule))
    # Merges at height 0 join copies of a row, which no cut may part.
    distinct = tree.n_leaves - np.count_nonzero(tree.similarity == 1)
    return [tree.cut(int(min(k, distinct))) for k in ks]
