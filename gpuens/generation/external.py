"""Members from any scikit-learn-style clusterer, cuML's included."""

from typing import Any

import numpy as np
from sklearn.base import clone

from gpuens import backend
from gpuens.backend import Array
from gpuens.generation.jobs import Job, fit_one_by_one
from gpuens.generation.landmarks import LandmarkMembers
from gpuens.generation.plan import Plan
from gpuens.inputs.features import is_on_device
from gpuens.inputs.labels import read_labels


def is_clusterer(base: Any) -> bool:
    return not isinstance(base, type) and all(
        hasattr(base, method) for method in ("fit", "get_params", "set_params")
    )


def fit_external_members(
    X: Array, plan: Plan, base: Any, n_jobs: int | None
) -> tuple[LandmarkMembers, Array]:
    """The members and their labels for X. Each is a clone with its own seed and k."""
    # Read from the class, so that cuML is never imported unless the user did so.
    on_device = any(kind.__module__.partition(".")[0] == "cuml" for kind in type(base).__mro__)
    jobs = [
        Job(np.array([index]), _fit_member, (_configured(base, int(k), int(seed)), int(number)))
        for index, (k, seed, number) in enumerate(
            zip(plan.n_clusters, plan.seeds, plan.numbers, strict=True)
        )
    ]
    return fit_one_by_one(
        X, plan, plan.landmark_rows(), jobs, None if on_device else n_jobs, on_device=on_device
    )


def _configured(base: Any, k: int, seed: int) -> Any:
    member = clone(base)
    present = member.get_params()
    changes: dict[str, Any] = {
        name: seed for name in present if name.split("__")[-1] == "random_state"
    }
    # In a pipeline only the last step clusters: a PCA's n_components is not k.
    prefix = f"{member.steps[-1][0]}__" if hasattr(member, "steps") else ""
    if present.get(f"{prefix}distance_threshold") is None:
        takes_k = [
            prefix + name for name in ("n_clusters", "n_components") if prefix + name in present
        ]
        changes.update(dict.fromkeys(takes_k[:1], k))
    member.set_params(**changes)
    return member


def _fit_member(data: Array, member: Any, number: int) -> list[np.ndarray]:
    try:
        if hasattr(member, "fit_predict"):
            labels = member.fit_predict(data)
        else:
            member.fit(data)
            labels = member.labels_ if hasattr(member, "labels_") else member.predict(data)
        if is_on_device(labels):
            with backend.use_backend("numpy"):
                labels = backend.active().to_device(labels)
        labels = np.asarray(labels)
        if labels.shape != (len(data),):
            raise ValueError(f"it gave labels of shape {labels.shape} for {len(data)} rows")
        if labels.dtype.kind in "if" and not (labels >= 0).any():
            return [np.full(len(data), -1, np.int32)]
        return [read_labels(labels[:, None])[0][0]]
    except Exception as error:
        raise RuntimeError(f"Member {number} ({type(member).__name__}) failed: {error}") from error
