"""Agglomerative members: Ward, average and complete trees, each cut at several k."""

from functools import partial

import numpy as np
from joblib import delayed, parallel_config

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.generation.data import Data
from gpuens.generation.landmarks import LandmarkMembers
from gpuens.generation.parallel import fit_in_parallel
from gpuens.generation.plan import Plan
from gpuens.generation.registry import register
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.distances import all_distances, link_by_distance

_RULES = np.array(["ward", "average", "complete"])
# The matrices of this many rows take 200 MB, and both memory and time grow with its square.
_AUTO_LANDMARKS = 5_000


@register
def agglomerative(
    data: Data, plan: Plan, rng: np.random.Generator
) -> tuple[LandmarkMembers, Array]:
    """Members take the rules in turn, and those that see the same data share their trees."""
    ops, back_end = backend.active(), backend.get_backend()
    rows = plan.landmark_rows(_AUTO_LANDMARKS)
    sample = data.take(rows)
    require_memory(8 * len(sample) ** 2, f"Linking {len(sample):,} rows", "Lower max_fit_samples.")
    space = data.space.around(sample)
    points, subsets, ks = space.enter(sample), plan.subsets(rows), plan.draw_ks()
    everyone = np.arange(plan.n_members)
    rules = _RULES[everyone % len(_RULES)]
    shared = plan.n_kept_samples == plan.n_samples and plan.n_kept_features == plan.n_features
    cut = partial(_cut_trees, back_end, data.space.is_squared)
    calls = (
        delayed(cut)(subsets[batch[0]].of(points), rules[batch], ks[batch])
        for batch in ([everyone] if shared else everyone[:, None])
    )
    with parallel_config(backend="threading"):
        labels = fit_in_parallel(calls, len(ks), plan.n_jobs if back_end == "numpy" else None)
    # Past the landmarks, a search for each member would cost far more than the trees did.
    features = plan.feature_mask() if rows is None else None
    fitted = LandmarkMembers.from_subsets(space, sample, subsets, labels, features)
    return fitted, ops.to_device(fitted.labels) if rows is None else data.label(fitted)


def _cut_trees(
    back_end: str, is_squared: bool, points: Array, rules: np.ndarray, ks: np.ndarray
) -> list[np.ndarray]:
    # The threads of joblib do not inherit the choice of back end.
    with backend.use_backend(back_end):
        point_of, firsts = distinct_points(points)
        distances = all_distances(points[backend.active().to_device(firsts)])
        counts = np.bincount(point_of)
        trees = {}
        for rule in dict.fromkeys(rules):
            # A mean depends on the distances themselves, and not only on their order.
            own = distances**2 if is_squared and rule == "average" else distances
            trees[rule] = link_by_distance(own, counts, rule)
    return [trees[rule].cut(k)[point_of] for rule, k in zip(rules, ks, strict=True)]
