"""Members from any scikit-learn-style clusterer, cuML's included.

Such a member labels other rows by its own ``predict``. Without one, it gives the label of the
nearest row that it was fitted on, in its own columns, transform and metric.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from joblib import delayed
from sklearn.base import clone
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.backend.memory import require_memory
from gpuens.generation.data import Data
from gpuens.generation.landmarks import LandmarkMembers
from gpuens.generation.members import Group
from gpuens.generation.parallel import fit_in_parallel
from gpuens.generation.plan import Plan, Subset
from gpuens.generation.third_party_metrics import check_agrees, is_pairwise, metric_of, steps_of
from gpuens.inputs.labels import read_labels
from gpuens.solvers.space import Space
from gpuens.storage import stored_as

# A member's search indexes its fitted rows anew for each block, which must repay that.
_MIN_BLOCK_ROWS = 1 << 16


@stored_as("external member")
@dataclass(frozen=True, eq=False)
class ExternalMember:
    name: str
    rows: np.ndarray
    columns: np.ndarray
    labels: np.ndarray
    """int32, for its own rows."""
    predictor: Any = None
    """The fitted clusterer, if it has ``predict``."""
    raw_labels: np.ndarray | None = None
    """What the predictor calls each of the member's clusters."""
    transforms: list[Any] | None = None
    """Without a predictor: the earlier steps of a pipeline."""
    metric: dict[str, Any] | None = None
    """Without a predictor: its distance as options of ``NearestNeighbors``, unless Euclidean."""

    def label(self, X: Array, landmarks: Array) -> np.ndarray:
        import pandas as pd

        with _naming(self.name):
            if self.predictor is not None:
                predicted = backend.to_host(self.predictor.predict(X[:, self.columns]))
                return pd.Index(self.raw_labels).get_indexer(predicted)
            known, new = Subset(self.rows, self.columns).of(landmarks), X[:, self.columns]
            for step in self.transforms or []:
                known, new = step.transform(known), step.transform(new)
            return self.labels[_nearest(known, new, self.metric)]


@stored_as("external members")
@dataclass(frozen=True, eq=False)
class ExternalMembers:
    members: list[ExternalMember]
    landmarks: np.ndarray
    """The rows that were fitted on, as the user gave them; none of them if the members predict."""
    on_device: bool

    @property
    def n_labels(self) -> np.ndarray:
        return np.array([member.labels.max() + 1 for member in self.members], np.int64)

    def label(self, X: Array) -> Array:
        send = backend.active().to_device if self.on_device else backend.to_host
        # Some clusterers predict only in the precision that they were fitted in.
        kind = np.float32 if self.landmarks.dtype == np.float32 else np.float64
        labels, landmarks = np.empty((len(self.members), len(X)), np.int32), send(self.landmarks)
        for rows in row_chunks(len(X), X.shape[1], _MIN_BLOCK_ROWS):
            block = send(X[rows], kind)
            for own, member in zip(labels, self.members, strict=True):
                own[rows] = member.label(block, landmarks)
        return backend.active().to_device(labels)


def is_clusterer(base: Any) -> bool:
    return not isinstance(base, type) and all(
        hasattr(base, method) for method in ("fit", "get_params", "set_params")
    )


def fit_external_members(
    base: Any, data: Data, plan: Plan, rng: np.random.Generator
) -> tuple[Group, Array]:
    """Each member is a clone of ``base`` with its own seed and k."""
    ops = backend.active()
    # Read from the class, so that cuML is never imported unless the user did so.
    on_device = any(kind.__module__.partition(".")[0] == "cuml" for kind in type(base).__mro__)
    check_agrees(base, data.space.metric)
    takes_matrix = is_pairwise(base)
    # Among a sample of its rows, a sparse graph has hardly any edges left.
    rows = None if takes_matrix and scipy.sparse.issparse(data.matrix) else plan.landmark_rows()
    sample, subsets = data.take(rows), plan.subsets(rows)
    given = sample if on_device else ops.to_host(sample)
    gets_distances = takes_matrix and not data.rows_are_pairwise
    if takes_matrix and data.rows_are_pairwise:
        subsets = [Subset(own.rows, data.places_of(rows)[own.rows]) for own in subsets]

    def seen_by(own: Subset) -> Any:
        if not gets_distances:
            return own.of(given)
        return _distances(data, data.places_of(rows)[own.rows], own.of(given))

    calls = (
        delayed(_fit_member)(_configured(base, int(k), int(seed)), number, own, seen_by(own))
        for k, seed, number, own in zip(
            plan.draw_ks(), plan.seeds, plan.numbers, subsets, strict=True
        )
    )
    members = fit_in_parallel(calls, plan.n_members, None if on_device else plan.n_jobs)

    fitted: Group
    first = members[0]
    if gets_distances or (first.predictor is None and not first.transforms and not first.metric):
        # Such members measure as we do, and can share one search.
        space, own_labels = data.space.around(sample), [member.labels for member in members]
        fitted = LandmarkMembers.from_subsets(
            space, sample, subsets, own_labels, plan.feature_mask()
        )
        return fitted, ops.to_device(fitted.labels) if rows is None else data.label(fitted)
    landmarks = ops.to_host(given if first.predictor is None else given[:0]).copy()
    fitted = ExternalMembers(members, landmarks, on_device)
    if rows is None and plan.n_kept_samples == plan.n_samples:
        return fitted, ops.to_device(np.array([member.labels for member in members]))
    labels = data.label(fitted)
    if rows is None:
        for index, member in enumerate(members):
            labels[index, ops.to_device(member.rows)] = ops.to_device(member.labels)
    return fitted, labels


def _distances(data: Data, places: np.ndarray, features: Array) -> Any:
    """Among some of the user's rows: as the user gave them, or else from their features."""
    if scipy.sparse.issparse(data.matrix):
        return data.matrix[places][:, places]
    what = f"The distances among {len(places):,} rows"
    require_memory(24 * len(places) ** 2, what, "Lower max_fit_samples.", on_host=True)
    if data.matrix is not None:
        distances = data.matrix[np.ix_(places, places)].astype(np.float64).clip(0)
    else:
        features = backend.to_host(features, np.float64)
        centred = features - np.median(features, axis=0)
        distances = data.space.distances(euclidean_distances(centred, squared=True))
    np.fill_diagonal(distances, 0)
    return (distances + distances.T) / 2


def _configured(base: Any, k: int, seed: int) -> Any:
    member = clone(base)
    present = member.get_params()
    member.set_params(**{name: seed for name in present if name.split("__")[-1] == "random_state"})
    # In a pipeline only the last step clusters: a PCA's n_components is not k.
    clusterer = steps_of(member)[-1]
    if name := k_parameter(clusterer):
        clusterer.set_params(**{name: k})
    return member


def k_parameter(base: Any) -> str | None:
    """The parameter of a clusterer's last step that sets k, unless it picks its own."""
    present = steps_of(base)[-1].get_params()
    if present.get("distance_threshold") is not None:
        return None
    return next((name for name in ("n_clusters", "n_components") if name in present), None)


@contextmanager
def _naming(member: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RuntimeError(f"{member} failed: {error}") from error


def _fit_member(model: Any, number: int, subset: Subset, X: Array) -> list[ExternalMember]:
    name = f"Member {number} ({type(model).__name__})"
    n = X.shape[0]
    with _naming(name):
        raw = backend.to_host(_fit_labels(model, X))
        if raw.shape != (n,):
            raise ValueError(f"it gave labels of shape {raw.shape} for {n} rows")
        all_noise = raw.dtype.kind in "if" and not (raw >= 0).any()
        labels = np.full(n, -1, np.int32) if all_noise else read_labels(raw[:, None])[0][0]
    if hasattr(model, "predict"):
        numbers, firsts = np.unique(labels, return_index=True)
        return [ExternalMember(name, *subset, labels, model, raw[firsts[numbers >= 0]])]
    *transforms, clusterer = steps_of(model)
    metric = metric_of(clusterer)
    return [ExternalMember(name, *subset, labels, transforms=transforms, metric=metric)]


def _fit_labels(model: Any, X: Array) -> Any:
    if hasattr(model, "fit_predict"):
        return model.fit_predict(X)
    model.fit(X)
    clusterer = steps_of(model)[-1]
    return clusterer.labels_ if hasattr(clusterer, "labels_") else model.predict(X)


def _nearest(known: Any, new: Any, metric: dict[str, Any] | None) -> np.ndarray:
    """For each new row, the nearest known one."""
    if metric is None and not scipy.sparse.issparse(known):
        known, new = Space().read(known), Space().read(new)
        space = Space().around(known)
        return backend.to_host(space.nearest(space.enter(known), new))
    if not scipy.sparse.issparse(known):
        known, new = backend.to_host(known), backend.to_host(new)
    options = dict(metric or {})
    if options.get("metric") == "similarity":
        return new.argmax(axis=1)
    # Left to themselves, these two metrics take their scales from the rows that are clustered.
    if options.get("metric") == "seuclidean" and not options["metric_params"]:
        options["metric_params"] = {"V": known.var(axis=0, ddof=1)}
    if options.get("metric") == "mahalanobis" and not options["metric_params"]:
        options["metric_params"] = {"VI": np.linalg.inv(np.atleast_2d(np.cov(known.T)))}
    search = NearestNeighbors(n_neighbors=1, **options).fit(known)
    return search.kneighbors(new, return_distance=False)[:, 0]
