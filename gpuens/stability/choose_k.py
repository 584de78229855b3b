"""From data to a number of clusters."""

import math
from collections.abc import Iterable, Iterator, Sequence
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
from gpuens.stability.misfit import Misfit, cut_of, scatter_of
from gpuens.stability.reference import PrincipalAxes
from gpuens.stability.resampling import Resampler
from gpuens.stability.result import KChoice
from gpuens.stability.verdict import Evidence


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
    fit_rows = _some_rows(
        n, max(tuning.MAX_FIT_ROWS, int(tuning.FIT_ROWS_PER_CLUSTER * ks[-1] / share)), rng
    )
    fitted = ops.to_device(fit_rows)
    paired = ops.to_device(fit_rows[_some_rows(len(fit_rows), pairs.MAX_PAIR_ROWS, rng)])
    axes = PrincipalAxes.of(X, fitted, _n_axes(base, int(ks[-1]), d), rng)
    misfit_of = _misfit_for(base, axes.project(X[fitted]))
    if isinstance(base, str) and len(axes.lengths) < d:
        X = axes.project(X)

    per_reference = min(n_resamples, math.ceil(tuning.REFERENCE_MEETINGS / share**2 - 1e-9))
    n_runs = len(ks) * (n_resamples + 2 * tuning.ROUNDS[-1] * per_reference)
    members, cdfs, areas, misfits = {}, [], [], []
    with progress("Choosing k", n_runs, "runs") as advance:
        resampler = Resampler(base, ks, share, advance)
        tables = resampler.tables(X, n_resamples, fit_rows if len(fit_rows) < n else None, rng)
        for k, table in zip(ks.tolist(), tables, strict=True):
            members[k] = ops.to_host(table.labels.astype(_narrowest(table.n_labels.max())))
            cdf, area = pairs.distribution(table.take_rows(paired))
            cdfs.append(cdf)
            areas.append(area)
            misfits.append(misfit_of(table.take_rows(fitted)))
        pac = pairs.pac_of(np.array(cdfs))
        for null_pacs, gaussian, uniform in _references(resampler, axes, per_reference, rng):
            evidence = Evidence(
                ks, n_resamples, pac, null_pacs, np.array(misfits), gaussian, uniform
            )
            if not evidence.in_doubt:
                advance(2 * (tuning.ROUNDS[-1] - len(null_pacs)) * per_reference * len(ks))
                break

    columns = {
        "area": np.array(areas),
        "delta_area": _relative_change(np.array(areas)),
        "pac": pac,
        "null_pac": null_pacs.mean(axis=0),
        "null_pac_sd": null_pacs.std(axis=0, ddof=1),
        "gap": evidence.gap,
        "p_gaussian": evidence.p_gaussian,
        "p_uniform": evidence.p_uniform,
        "score": evidence.score,
    }
    return KChoice(evidence.best_k, columns, np.array(cdfs), members, int(rng.integers(2**63)))


def _references(
    resampler: Resampler, axes: PrincipalAxes, n_resamples: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """After each round: the Gaussian references' PAC and misfit, and the uniform ones' misfit."""
    paired = backend.active().xp.arange(min(axes.n_rows, tuning.REFERENCE_PAIR_ROWS))
    figures: list[list[float]] = [[], [], []]
    pacs, gaussian, uniform = figures
    for count in range(1, tuning.ROUNDS[-1] + 1):
        for misfits in gaussian, uniform:
            cloud = axes.draw(rng, uniform=misfits is uniform)
            misfit_of = _misfit_for(resampler.base, cloud)
            X = cloud if isinstance(resampler.base, str) else axes.restore(cloud)
            for table in resampler.tables(X, n_resamples, None, rng):
                misfits.append(misfit_of(table))
                if misfits is gaussian:
                    pacs.append(pairs.ambiguous_share(table.take_rows(paired)))
        if count in tuning.ROUNDS:
            yield np.reshape(figures, (3, count, -1))


def _is_kmeans(base: Any) -> bool:
    return isinstance(base, str) and base == "kmeans"


def _misfit_for(base: Any, points: Array) -> Misfit:
    return scatter_of(points) if _is_kmeans(base) else cut_of(points)


def _n_axes(base: Any, highest_k: int, n_features: int) -> int:
    """k centres span k − 1 axes; in many more, Lloyd's iterations stall on the noise.

    A user's clusterer gets the user's columns, since its distance may not survive a rotation.
    """
    if not isinstance(base, str):
        return n_features
    return max(highest_k + 2, tuning.MIN_KMEANS_AXES if _is_kmeans(base) else tuning.MIN_OTHER_AXES)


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
