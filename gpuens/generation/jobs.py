"""Running clusterers that fit one problem a call, in parallel through joblib."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from gpuens import backend
from gpuens.backend import Array
from gpuens.generation.landmarks import LandmarkMembers, View, fill_from_nearest
from gpuens.generation.plan import Plan
from gpuens.progress import progress
from gpuens.solvers.frame import Frame


class Job(NamedTuple):
    """``run(data, *arguments)`` gives labels for each of ``members``, which see the same data."""

    members: np.ndarray
    run: Callable[..., Sequence[np.ndarray]]
    arguments: tuple[Any, ...]


def fit_one_by_one(
    X: Array,
    plan: Plan,
    rows: np.ndarray | None,
    jobs: Sequence[Job],
    n_jobs: int | None,
    *,
    framed: bool = False,
    on_device: bool = False,
) -> tuple[LandmarkMembers, Array]:
    """The members and their labels for X. Jobs get the user's values unless ``framed``."""
    ops = backend.active()
    sample = X if rows is None else X[rows]
    view = View(Frame.around(sample, len(sample)))
    points = view.enter(sample)
    data = points if framed else sample
    data = data if on_device else ops.to_host(data)
    kept, features = plan.sample_mask(), plan.feature_mask()

    def seen_by(job: Job) -> tuple[np.ndarray, np.ndarray]:
        first = job.members[0]
        mask = np.ones(len(X), bool) if kept is None else kept[first]
        columns = np.arange(X.shape[1]) if features is None else np.flatnonzero(features[first])
        return np.flatnonzero(mask if rows is None else mask[rows]), columns

    def calls() -> Iterator[Any]:
        for job in jobs:
            own_rows, columns = seen_by(job)
            # Indexing copies, so a clusterer that works in place cannot touch the user's array.
            yield delayed(job.run)(data[own_rows[:, None], columns], *job.arguments)

    labels = np.empty((len(plan.seeds), len(sample)), np.int32)
    with progress("Members", len(labels), "members") as advance:
        for job, results in zip(
            jobs, Parallel(n_jobs, return_as="generator")(calls()), strict=True
        ):
            for member, result in zip(job.members, results, strict=True):
                labels[member] = fill_from_nearest(points, seen_by(job)[0], result)
            advance(len(job.members))
    fitted = LandmarkMembers(view, ops.to_host(points), labels)
    return fitted, ops.to_device(labels) if rows is None else fitted.label(X)
