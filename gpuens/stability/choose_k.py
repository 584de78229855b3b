"""From data to a number of clusters."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.generation.external import k_parameter
from gpuens.generation.registry import check_base
from gpuens.inputs.arguments import check_count, check_number, check_random_state
from gpuens.progress import progress
from gpuens.solvers.space import Space
from gpuens.stability import pairs, tuning
from gpuens.stability.clarity import count_islands, held_out_silhouette, size_entropy
from gpuens.stability.misfit import misfit_for
from gpuens.stability.nulls import KINDS, Nulls
from gpuens.stability.reference import PrincipalAxes
from gpuens.stability.resampling import Resampler, batch_axes, is_kmeans, kmeans_axes
from gpuens.stability.result import KChoice
from gpuens.stability.skewed import SkewedCloud
from gpuens.stability.trials import Trials
from gpuens.stability.verdict import Evidence, merit_of


def choose_k(
    X: Any,
    k_values: Iterable[int],
    *,
    base: Literal["kmeans", "spectral", "agglomerative", "leiden", "density", "gmm", "auto"]
    | BaseEstimator
    | Sequence[Any] = "kmeans",
    n_resamples: int = 50,
    sample_fraction: float = 0.8,
    random_state: Any = None,
) -> KChoice:
    """Find the number of clusters, or that there are none, by consensus clustering.

    Subsamples are clustered at each k, and their co-association gives the CDF's area and its change
    (Monti et al. 2003) and PAC (Şenbabaoğlu et al. 2014). Those favour some k even on noise, so the
    same is done to Gaussian and uniform references with the covariance of X. John et al. (2020)
    test PAC against such references. We test the clusters' fit, as the gap statistic does, because
    noise stretched along one axis splits in two as stably as two real clusters.

    Time and memory are linear in the rows. Pairs are counted among at most 2,000 rows, and members
    are fitted on at most 10,000 and then label the rest. The built-in bases see wide data through
    its leading principal axes: for k-means, two more than the highest k and at least 12.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    k_values : sequence of int
        The numbers of clusters to try. 1 is always a possible answer, and gets no row.
    base : str, a clusterer with ``n_clusters`` or ``n_components``, or a list of these
        As in `generate`.
    n_resamples : int
        Subsamples for each k.
    sample_fraction : float
        The share of rows in each.
    random_state : int, NumPy generator or None

    Returns
    -------
    KChoice
        ``best_k``, which is 1 if there are no clusters; the figures for each k; and ``labels(k)``.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    >>> choose_k(X, range(2, 7), random_state=0).best_k
    3
    """
    _check_takes_k(base)
    n_resamples = check_count("n_resamples", n_resamples)
    share = check_number("sample_fraction", sample_fraction, 0, 1, open_low=True)
    rng = check_random_state(random_state)
    names = None
    _, X = Space.fit(X)
    n, d = X.shape
    ks = _check_k_values(k_values, n, share)
    require_memory(
        n * n_resamples * len(ks) * _narrowest(ks[-1]).itemsize,
        f"Keeping {n_resamples * len(ks):,} clusterings of {n:,} samples",
        "Lower n_resamples, or try fewer k_values.",
        on_host=True,
    )

    ops = backend.active()
    # Each step has its own generator, so that a wider range changes no draw for the narrower one.
    seed = int(rng.integers(2**63))
    for_rows, for_axes, for_nulls = np.random.default_rng(seed).spawn(3)
    n_fitted = max(tuning.MAX_FIT_ROWS, int(tuning.FIT_ROWS_PER_CLUSTER * ks[-1] / share))
    fit_rows = _some_rows(n, n_fitted, for_rows)
    fitted = ops.to_device(fit_rows)
    paired = ops.to_device(_some_rows(len(fit_rows), pairs.MAX_PAIR_ROWS, for_rows))
    axes = PrincipalAxes.of(X, fitted, _n_axes(base, int(ks[-1]), d), for_axes)
    sample = X if len(fit_rows) == n else X[fitted]
    points = axes.project(sample)
    nulls = Nulls.of(axes, points, SkewedCloud.like(_widest(sample, axes), for_nulls))
    if is_kmeans(base) or (isinstance(base, str) and len(axes.lengths) < d):
        X = points if sample is X else axes.project(X)

    resampler, misfit_of = Resampler(base, share), misfit_for(base, points)
    trials = Trials(resampler, nulls, ks, n_resamples, seed)
    members, cdfs, figures = {}, [], []
    with progress("Choosing k", len(ks) * n_resamples + trials.most_runs, "runs") as advance:
        tables = resampler.tables(X, ks, n_resamples, seed, None if len(fit_rows) == n else fit_rows)
        for k, table in zip(ks.tolist(), tables, strict=True):
            members[k] = ops.to_host(table.labels.astype(_narrowest(table.n_labels.max())))
            table = table if len(fit_rows) == n else table.take_rows(fitted)
            cdf, area = pairs.distribution(table.take_rows(paired))
            cdfs.append(cdf)
            separation = held_out_silhouette(points[:, : kmeans_axes(k)] if is_kmeans(base) else points, table, np.random.default_rng(seed))
            figures.append((area, misfit_of(table, k), separation, size_entropy(table)))
            advance(n_resamples)
        area, misfit, separation, entropy = np.transpose(figures)
        merit, wanted = merit_of(ks, n, separation, entropy), np.ones((len(KINDS), len(ks)), bool)
        for done, count in pairwise((0, *tuning.ROUNDS)):
            trials.run(range(done, count), wanted, advance)
            evidence = Evidence(ks, merit, misfit, trials.misfits)
            wanted = evidence.in_doubt

    columns = {
        "area": area,
        "delta_area": _relative_change(area),
        "pac": pairs.pac_of(np.array(cdfs)),
        "null_pac": np.nanmean(trials.pacs, axis=0),
        "null_pac_sd": np.nanstd(trials.pacs, axis=0, ddof=1),
        "gap": evidence.gap,
        **{f"p_{kind}": p for kind, p in zip(KINDS, evidence.p_values, strict=True)},
        "separation": separation,
        "entropy": entropy,
        "score": evidence.score,
    }
    too_short = evidence.wants_higher_k or count_islands(points[paired]) > ks[-1]
    return KChoice(evidence.candidates, bool(too_short), columns, np.array(cdfs), members, seed, names)


def _n_axes(base: Any, highest_k: int, n_features: int) -> int:
    """A user's clusterer gets the user's columns, since its distance may not survive a rotation."""
    if not isinstance(base, str):
        return n_features
    return max(batch_axes(highest_k), tuning.MIN_AXES if is_kmeans(base) else tuning.MIN_OTHER_AXES)


def _narrowest(n_labels: Any) -> np.dtype:
    return np.min_scalar_type(-max(1, int(n_labels)))


def _relative_change(areas: np.ndarray) -> np.ndarray:
    """Monti's Δ: the first area itself, then each one's growth over the last."""
    previous = np.concatenate([[0], areas[:-1]])
    return (areas - previous) / np.where(previous > 0, previous, 1)


def _some_rows(n: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.arange(n) if n <= count else np.sort(rng.choice(n, count, replace=False))


def _check_k_values(k_values: Any, n: int, share: float) -> np.ndarray:
    if isinstance(k_values, str) or not np.iterable(k_values):
        raise TypeError(f"k_values must be a sequence, such as range(2, 10), not {k_values!r}.")
    ks = sorted({check_count("Each of k_values", k) for k in k_values} - {1})
    if not ks:
        raise ValueError("k_values must hold at least one k of 2 or more.")
    size = int(share * n + 1e-9)
    if ks[-1] > size:
        raise ValueError(
            f"k_values goes up to k={ks[-1]}, but a subsample holds only {size} of the "
            f"n_samples={n} rows. Lower k_values, or raise sample_fraction."
        )
    return np.array(ks)


def _check_takes_k(base: Any) -> None:
    for each in check_base(base):
        if not isinstance(each, str) and k_parameter(each) is None:
            raise ValueError(
                f"base must let k be set, through n_clusters or n_components; "
                f"{type(each).__name__} picks its own. Use ConsensusClustering for that."
            )


def _widest(sample, axes):
    ops = backend.active()
    framed = axes.frame.enter(sample)
    widest = np.argsort(-ops.to_host(framed.var(axis=0)), kind="stable")[: max(tuning.SKEWED_COLUMNS, len(axes.lengths))]
    return ops.to_host(framed[:, ops.to_device(widest)]).T.astype(np.float64, order="C")
