"""Many k-means runs in one batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.inputs.arguments import (
    check_choice,
    check_count,
    check_n_clusters,
    check_number,
    check_random_state,
)
from gpuens.inputs.features import check_data
from gpuens.solvers import lloyd
from gpuens.solvers.frame import Frame
from gpuens.storage import Stored

# As many as scikit-learn makes for spectral clustering.
_RESTARTS = 10


@dataclass(frozen=True, eq=False, repr=False)
class KMeansResult(Stored):
    """What `kmeans` returns, in NumPy arrays.

    Attributes
    ----------
    labels : ndarray of shape (n_samples, n_runs)
        Fetched from the GPU when first read, since that can take longer than the fit.
    centers : list of ndarray of shape (k, n_features)
    inertia : ndarray of shape (n_runs,)
        The sum of squared distances from samples to their centres.
    n_iter : ndarray of shape (n_runs,)
    """

    _by_run: Array
    centers: list[np.ndarray]
    inertia: np.ndarray
    n_iter: np.ndarray

    @cached_property
    def labels(self) -> np.ndarray:
        return backend.to_host(self._by_run).T

    def __repr__(self) -> str:
        return f"KMeansResult({self._by_run.shape[1]:,} samples, {len(self.centers):,} runs)"

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "labels"}


def kmeans(
    X: Any,
    n_clusters: Any,
    *,
    init: Literal["k-means++"] | Sequence[Any] = "k-means++",
    max_iter: int = lloyd.DEFAULT_MAX_ITER,
    tol: float = lloyd.DEFAULT_TOL,
    random_state: Any = None,
) -> KMeansResult:
    """Run Lloyd's k-means once for each entry of ``n_clusters``, all in one batch.

    Each run has its own k and stops on its own. A cluster that empties is given the point that
    lies farthest from its centre. Memory is O(n · runs): no table of distances is kept.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    n_clusters : int or sequence of int
    init : "k-means++" or a list with one (k, n_features) array a run
    max_iter : int
    tol : float
        A run stops when its centres' squared moves sum to this share of the mean variance.
    random_state : int, NumPy generator or None

    Returns
    -------
    KMeansResult
        Each run's labels, centres, inertia and number of iterations.

    Examples
    --------
    >>> result = kmeans([[0.0], [1.0], [10.0], [11.0]], [1, 2], random_state=0)
    >>> result.inertia.tolist()
    [101.0, 1.0]
    """
    max_iter, tol = check_count("max_iter", max_iter), check_number("tol", tol, 0, np.inf)
    rng = check_random_state(random_state)
    if scipy.sparse.issparse(X):
        raise TypeError(
            "Sparse X is not supported by kmeans, whose centres are dense. Use "
            "generate(X, base='kmeans'), or reduce X first, as with sklearn's TruncatedSVD."
        )
    X = check_data(X)
    ks = np.array([check_n_clusters(k, len(X)) for k in np.array(n_clusters, object).ravel()])
    if not ks.size:
        raise ValueError("n_clusters must hold at least one number of clusters.")
    given = _check_init(init, ks, X.shape[1])
    require_batch_memory(X, ks)

    ops = backend.active()
    frame = Frame.around(X, len(X), also=given)
    batch = lloyd.new_batch(frame.enter(X), ks)
    start = lloyd.seed(batch, rng) if given is None else frame.enter(ops.to_device(given))
    assigner, centres, n_iter = lloyd.iterate(batch, start, max_iter, tol)
    return KMeansResult(
        batch.labels,
        centers=np.split(frame.leave(ops.to_host(centres)), batch.offsets[1:-1]),
        inertia=lloyd.inertia(batch, assigner, centres) / frame.scale / frame.scale,
        n_iter=n_iter,
    )


def _check_init(init: Any, ks: np.ndarray, n_features: int) -> np.ndarray | None:
    if isinstance(init, str):
        check_choice("init, unless it is a list of centres,", init, ["k-means++"])
        return None
    starts = [backend.to_host(centres, np.float64) for centres in init]
    if len(starts) != len(ks):
        raise ValueError(f"init needs one array of centres a run: {len(ks)}, not {len(starts)}.")
    for run, (centres, k) in enumerate(zip(starts, ks, strict=True)):
        if centres.shape != (k, n_features):
            raise ValueError(
                f"init[{run}] must have shape ({k}, {n_features}), not {centres.shape}."
            )
        if not np.isfinite(centres).all():
            raise ValueError(f"init[{run}] holds NaN or infinity.")
    return np.concatenate(starts)


def require_batch_memory(X: Array, ks: np.ndarray) -> None:
    n, d = X.shape
    require_memory(
        8 * n * len(ks) + 4 * n * d + 40 * int(ks.sum()) * d,
        f"Running k-means {len(ks):,} times on {n:,} samples",
        "Use fewer members or fewer samples.",
    )


def best_kmeans(
    points: Array,
    n_clusters: int,
    rng: np.random.Generator,
    weights: Array | None = None,
    n_restarts: int = _RESTARTS,
    max_iter: int = 100,
) -> Array:
    """The labels of the best of several restarts, on the back end. Weights are whole numbers."""
    total = len(points) if weights is None else int(weights.sum())
    framed = Frame.around(points, total).enter(points)
    batch = lloyd.new_batch(framed, np.full(n_restarts, n_clusters), weights)
    assigner, centres, _ = lloyd.iterate(batch, lloyd.seed(batch, rng), max_iter, lloyd.DEFAULT_TOL)
    return batch.labels[int(lloyd.inertia(batch, assigner, centres).argmin())].copy()
