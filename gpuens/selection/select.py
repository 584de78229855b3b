"""From an ensemble to its best members."""

from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
import scipy.sparse

from gpuens.ensemble import Ensemble
from gpuens.inputs.arguments import (
    check_choice,
    check_count,
    check_n_clusters,
    check_number,
    check_random_state,
)
from gpuens.inputs.features import refuse_dask
from gpuens.selection.biweight import biweight, scatter_quality
from gpuens.selection.hybrid import SELECTORS, hybrid
from gpuens.selection.pool import Pool
from gpuens.selection.quality import compactness, scatter_of, separation
from gpuens.solvers.space import Metric, Space

Selection = Literal["hybrid", "spec", "relief", "mrmr", "disr", "biweight"]
Criterion = Literal["auto", "compactness", "separation"]
METHODS, CRITERIA = get_args(Selection), get_args(Criterion)


def check_selection(method: Any, keep: Any, n_members: int) -> int:
    """Check the arguments of `select` that need no data, and say how many members it will keep."""
    check_choice("The selection method", method, METHODS)
    n_members = check_count("n_members", n_members)
    if isinstance(keep, bool) or not isinstance(keep, Real):
        raise TypeError(f"keep must be a count or a fraction of the members, not {keep!r}.")
    if not isinstance(keep, Integral):
        share = check_number("keep, as a fraction,", keep, 0, 1, open_low=True)
        return max(1, int(share * n_members + 0.5))
    if check_count("keep", keep) > n_members:
        raise ValueError(f"keep={keep} is more than the number of members ({n_members}).")
    return int(keep)


def select(
    ensemble: Any,
    n_clusters: int,
    *,
    X: Any = None,
    metric: Metric = "euclidean",
    method: Selection = "hybrid",
    keep: float = 0.3,
    criterion: Criterion = "auto",
    random_state: Any = None,
) -> np.ndarray:
    """The indices of the members worth fusing, best first.

    Each member is read as a nominal feature of the samples, and the class that feature selection
    needs is a preliminary consensus. Renaming clusters changes nothing, a member earns nothing on
    the samples that it leaves out, and time and memory are linear in the number of samples.

    Parameters
    ----------
    ensemble : Ensemble, or a table of shape (n_samples, n_members)
        The weights that `generate` was given hold here too.
    n_clusters : int
        The number of clusters wanted in the end.
    X : array-like of shape (n_samples, n_features), optional
        The data, for the compactness in ``"hybrid"`` and the quality in ``"biweight"``.
    metric : str
        How X is measured, as in `generate`.
    method : str
        ``"spec"``, ``"relief"``, ``"mrmr"``, ``"disr"``, their weighted vote ``"hybrid"`` (after
        Yu et al. 2014), or MCEMS's ``"biweight"``. docs/selection.md defines them.
    keep : int or float
        A count, or a fraction of the members: 1 keeps one, and 1.0 ranks them all.
    criterion : "auto", "compactness" or "separation"
        How ``"hybrid"`` weighs a member. Compactness needs X. ``"auto"`` is compactness if X is
        given, else separation.
    random_state : int, NumPy generator or None

    Returns
    -------
    ndarray of int
        The kept members' places in the ensemble, best first, as `Ensemble.subset` takes them.

    Examples
    --------
    >>> table = [[0, 0, 5], [0, 1, 5], [0, 0, 5], [1, 1, 7], [1, 0, 7], [1, 1, 7]]
    >>> sorted(select(table, 2, keep=2, random_state=0).tolist())
    [0, 2]
    """
    refuse_dask(ensemble, "The label table")
    if not isinstance(ensemble, Ensemble):
        ensemble = Ensemble(ensemble)
    count = check_selection(method, keep, ensemble.n_members)
    n_clusters = check_n_clusters(n_clusters, ensemble.n_samples)
    check_choice("criterion", criterion, CRITERIA)
    rng = check_random_state(random_state)
    if X is not None:
        # The members of a base that takes distances are judged on those, read as features.
        is_plain = metric == "euclidean" and not scipy.sparse.issparse(X)
        X = Space().read(X) if is_plain else Space.fit(X, metric)[1]
        if len(X) != ensemble.n_samples:
            raise ValueError(
                f"X has {len(X):,} rows, but the ensemble labels {ensemble.n_samples:,} samples."
            )
    elif criterion == "compactness":
        raise ValueError("criterion='compactness' needs X. Pass it, or use 'separation'.")

    # A member that splits nothing has no score under any method, and comes last.
    splits = ensemble.clusters_per_member > 1
    useful, idle = np.flatnonzero(splits), np.flatnonzero(~splits)
    if len(useful) > 1:
        pool = Pool(ensemble.subset(useful) if len(idle) else ensemble, n_clusters, rng)
        useful = useful[_rank(pool, X, method, min(count, len(useful)), criterion)]
    idle = idle[np.argsort(-ensemble.clusters_per_member[idle], kind="stable")]
    return np.concatenate([useful, idle])[:count]


def _rank(pool: Pool, X: Any, method: str, count: int, criterion: str) -> np.ndarray:
    if method in SELECTORS:
        return SELECTORS[method](pool, count)
    if method == "biweight":
        return biweight(pool.table, pool.coverage * scatter_quality(scatter_of(pool, X)), count)
    if X is None or criterion == "separation":
        return hybrid(pool, separation(pool.table), count)
    return hybrid(pool, compactness(scatter_of(pool, X)), count)
