"""Agglomerative members: Ward, average and complete trees, each cut at several k."""

import numpy as np
from joblib import parallel_config

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.generation.jobs import Job, fit_one_by_one
from gpuens.generation.landmarks import LandmarkMembers
from gpuens.generation.plan import Plan
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.distances import all_distances, link_by_distance

_RULES = np.array(["ward", "average", "complete"])
_AUTO_LANDMARKS = 5_000


def fit_agglomerative_members(
    X: Array, plan: Plan, n_jobs: int | None
) -> tuple[LandmarkMembers, Array]:
    """The members and their labels for X. Those that see the same data share their trees."""
    rows = plan.landmark_rows(_AUTO_LANDMARKS)
    n = len(X if rows is None else rows)
    require_memory(8 * n**2, f"Linking {n:,} rows", "Lower max_fit_samples.")
    everyone = np.arange(len(plan.seeds))
    shared = plan.n_kept_samples == plan.n_samples and plan.n_kept_features == plan.n_features
    rules = _RULES[everyone % len(_RULES)]
    name = backend.get_backend()  # which joblib's threads do not inherit
    jobs = [
        Job(team, _cut_trees, (name, rules[team], plan.n_clusters[team]))
        for team in ([everyone] if shared else everyone[:, None])
    ]
    n_jobs = n_jobs if name == "numpy" else None
    with parallel_config(backend="threading"):
        return fit_one_by_one(X, plan, rows, jobs, n_jobs, framed=True, on_device=True)


def _cut_trees(points: Array, back_end: str, rules: np.ndarray, ks: np.ndarray) -> list[np.ndarray]:
    with backend.use_backend(back_end):
        point_of, firsts = distinct_points(points)
        distances = all_distances(points[backend.active().to_device(firsts)])
        counts = np.bincount(point_of)
        trees = {rule: link_by_distance(distances, counts, rule) for rule in dict.fromkeys(rules)}
    return [trees[rule].cut(k)[point_of] for rule, k in zip(rules, ks, strict=True)]
