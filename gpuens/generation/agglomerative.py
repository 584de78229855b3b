"""Agglomerative members: Ward, average and complete trees, each cut at several k."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.generation.jobs import Job, fit_one_by_one
from gpuens.generation.landmarks import LandmarkMembers
from gpuens.generation.plan import Plan
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.distances import all_distances, link_by_distance
from gpuens.validation import require_memory

_RULES = np.array(["ward", "average", "complete"])
_AUTO_LANDMARKS = 5_000


def fit_agglomerative_members(X: Array, plan: Plan) -> tuple[LandmarkMembers, Array]:
    """The members and their labels for X. Those that see the same data share their trees."""
    rows = plan.landmark_rows(_AUTO_LANDMARKS)
    n = len(X if rows is None else rows)
    require_memory(8 * n**2, f"Linking {n:,} rows", "Lower max_fit_samples.")
    everyone = np.arange(len(plan.seeds))
    shared = plan.n_kept_samples == plan.n_samples and plan.n_kept_features == plan.n_features
    jobs = [
        Job(team, _cut_trees, (_RULES[team % len(_RULES)].tolist(), plan.n_clusters[team].tolist()))
        for team in ([everyone] if shared else everyone[:, None])
    ]
    return fit_one_by_one(X, plan, rows, jobs, None, framed=True, on_device=True)


def _cut_trees(points: Array, rules: list[str], ks: list[int]) -> list[np.ndarray]:
    point_of, firsts = distinct_points(points)
    distances = all_distances(points[backend.active().to_device(firsts)])
    counts = np.bincount(point_of)
    trees = {rule: link_by_distance(distances, counts, rule) for rule in dict.fromkeys(rules)}
    return [trees[rule].cut(k)[point_of] for rule, k in zip(rules, ks, strict=True)]
