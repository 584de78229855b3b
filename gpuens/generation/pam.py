"""K-medoids members, which minimise the sum of distances in the fit's metric."""

from functools import partial

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.generation.data import Data
from gpuens.generation.kmeans_members import KMeansMembers
from gpuens.generation.plan import Plan
from gpuens.generation.registry import register
from gpuens.progress import progress
from gpuens.solvers.frame import Frame
from gpuens.solvers.medoids import k_medoids
from gpuens.solvers.space import Space

# The matrices of this many rows take 200 MB, and both memory and time grow with its square.
_AUTO_LANDMARKS = 5_000


@register
def pam(data: Data, plan: Plan, rng: np.random.Generator) -> tuple[KMeansMembers, Array]:
    """One run for each member. Those that see the same columns share their distances.

    Features order pairs of rows as the metric does, so medoids label rows as any centres do.
    """
    ops, rows = backend.active(), plan.landmark_rows(_AUTO_LANDMARKS)
    sample = data.take(rows)
    what, advice = f"Finding medoids among {len(sample):,} rows", "Lower max_fit_samples."
    for on_host in False, True:
        require_memory(8 * len(sample) ** 2, what, advice, on_host=on_host)
    frame = Frame.around(sample, len(sample))
    space = Space(frame=frame)
    points, subsets, ks = space.enter(sample), plan.subsets(rows), plan.draw_ks()
    features, everyone = plan.feature_mask(), np.arange(plan.n_members)
    metric = partial(_in_metric, data.space, frame) if data.space.is_squared else None
    medoids: list[np.ndarray] = []
    with progress("Members", plan.n_members, "members") as advance:
        for batch in [everyone] if features is None else everyone[:, None]:
            seen = points.take(ops.to_device(subsets[batch[0]].columns), axis=1)
            own_rows = [subsets[member].rows for member in batch]
            medoids += k_medoids(seen, metric, own_rows, ks[batch], plan.seeds[batch])
            advance(len(batch))
    n_labels = np.array([len(own) for own in medoids])
    centres = ops.to_host(points[ops.to_device(np.concatenate(medoids))])
    if features is not None:
        centres *= np.repeat(features, n_labels, axis=0)
    fitted = KMeansMembers(space, centres, n_labels, features)
    return fitted, data.label(fitted)


def _in_metric(space: Space, frame: Frame, squares: np.ndarray) -> np.ndarray:
    """The metric's distances, from squares within the frame."""
    return space.distances(squares / frame.scale**2)
