"""From data to an ensemble."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble import Ensemble
from gpuens.ensemble.table import LabelTable
from gpuens.generation.agglomerative import fit_agglomerative_members
from gpuens.generation.external import fit_external_members, is_clusterer
from gpuens.generation.graph_members import fit_graph_members
from gpuens.generation.kmeans_members import fit_kmeans_members
from gpuens.generation.plan import Plan, draw_plan
from gpuens.generation.sample import Sample, check_or_chunk
from gpuens.inputs.arguments import check_count, check_random_state
from gpuens.solvers.kmeans import require_batch_memory

_BUILT_IN = ("auto", "kmeans", "spectral", "agglomerative")


class _Group(Protocol):
    """Fitted members of one base. They hold NumPy arrays only, so they open on any machine."""

    @property
    def n_labels(self) -> np.ndarray: ...

    def label(self, X: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Members:
    """Fitted members, which can label any rows. With b bases, member i is of base i mod b."""

    groups: list[_Group]

    @property
    def count(self) -> int:
        return sum(len(group.n_labels) for group in self.groups)

    def table(self, labels_by_group: list[Array]) -> LabelTable:
        if len(self.groups) == 1:
            return LabelTable(labels_by_group[0], self.groups[0].n_labels)
        shape = sum(map(len, labels_by_group)), labels_by_group[0].shape[1]
        labels, n_labels = backend.active().xp.empty(shape, np.int32), np.empty(shape[0], np.int64)
        for first, (group, part) in enumerate(zip(self.groups, labels_by_group, strict=True)):
            own = slice(first, None, len(self.groups))
            labels[own], n_labels[own] = part, group.n_labels
        return LabelTable(labels, n_labels)

    def label(self, X: Array) -> LabelTable:
        """Every member's label for every row. Some clusters may be empty."""
        return self.table([group.label(X) for group in self.groups])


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
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Ensemble:
    """Cluster X many times, each time differently.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        With a Dask array, or an array too large for the free memory, the members are fitted on a
        sample, and label the other rows in chunks whenever the ensemble is read.
    n_members : int
    base : str, clusterer, or a list of these
        ``"kmeans"``, ``"spectral"``, ``"agglomerative"``, or ``"auto"``: our best recipe, which a
        release may change. A scikit-learn or cuML clusterer is cloned for each member, with a new
        seed and, if it takes one, a new k. The bases in a list take turns.
    n_clusters : int, optional
        The number of clusters wanted in the end, as a hint for the default ``k_range``.
    k_range : (int, int), optional
        Each member's k is drawn uniformly from this range, both ends included. docs/members.md
        gives the defaults.
    sample_fraction : float
        The share of rows that each member sees. The others are -1 in that member.
    feature_fraction : float
        The share of columns that each member sees.
    max_fit_samples : int, "auto" or None
        For speed, members are fitted on this many rows and then label the rest. ``"auto"`` suits
        each base; None fits on every row.
    n_jobs : int, optional
        How many scikit-learn or agglomerative members joblib fits at once.
    random_state : int, NumPy generator or None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> generate(load_iris().data, 20, base="kmeans", k_range=(3, 3), random_state=0)
    Ensemble(150 samples, 20 members, 3 to 3 clusters each)
    """
    check_base(base)
    rng = check_random_state(random_state)
    X = check_or_chunk(X, n_members, max_fit_samples)
    plan = draw_plan(
        X.shape, n_members, n_clusters, k_range, sample_fraction, feature_fraction,
        max_fit_samples, rng,
    )  # fmt: skip
    return ensemble_for(X, base, plan, rng, n_jobs)


def check_base(base: Any) -> list[Any]:
    bases = list(base) if isinstance(base, list | tuple) else [base]
    for each in bases or [base]:
        if not (each in _BUILT_IN if isinstance(each, str) else is_clusterer(each)):
            raise ValueError(
                f"base must be {', '.join(map(repr, _BUILT_IN))}, an instance of a scikit-learn "
                f"clusterer, or a list of these; got {each!r}."
            )
    return bases


def fit_members(
    X: Array, base: Any, plan: Plan, rng: np.random.Generator, n_jobs: int | None = None
) -> tuple[Members, LabelTable]:
    """Fit the members of a plan on checked data. Their table has no holes for resampling yet."""
    bases = check_base(base)[: len(plan.seeds)]
    if n_jobs is not None:
        check_count("n_jobs", n_jobs, -(2**15))
    require_batch_memory(X, plan.n_clusters)
    fitted: list[tuple[_Group, Array]] = []
    for first, each in enumerate(bases):
        own = plan.take(np.arange(first, len(plan.seeds), len(bases)))
        if not isinstance(each, str):
            fitted.append(fit_external_members(X, own, each, n_jobs))
        elif each == "agglomerative":
            fitted.append(fit_agglomerative_members(X, own, n_jobs))
        elif each == "kmeans":
            fitted.append(fit_kmeans_members(X, own, rng))
        else:
            fitted.append(fit_graph_members(X, own, rng, adaptive=each == "auto"))
    members = Members([group for group, _ in fitted])
    return members, members.table([labels for _, labels in fitted])


def ensemble_for(
    X: Array, base: Any, plan: Plan, rng: np.random.Generator, n_jobs: int | None = None
) -> Ensemble:
    """The ensemble of a plan on checked or chunked data, in the plan's order."""
    sample = Sample.draw(X, plan)
    members, table = fit_members(sample.X, base, sample.plan, rng, n_jobs)
    return sample.ensemble(table, members.label)
