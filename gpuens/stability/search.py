"""From data to a number of clusters."""

import math
from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.progress import progress
from gpuens.stability import pairs, verdict
from gpuens.stability.reference import PrincipalAxes
from gpuens.stability.resampling import Resampler, log_scatter, moments_of
from gpuens.stability.result import KChoice
from gpuens.validation import (
    check_count,
    check_data,
    check_number,
    check_random_state,
    require_memory,
)

_MAX_FIT_ROWS = 10_000
_FIT_ROWS_PER_CLUSTER = 50
_MAX_AXES = 256
_N_REFERENCES = 10
_REFERENCE_PAIR_ROWS = 256
# With this many subsamples a pair, any disagreement is about as likely as PAC's bounds make it.
_REFERENCE_MEETINGS = 6.4


def choose_k(
    X: Any,
    k_values: Any,
    *,
    base: Any = "kmeans",
    n_resamples: int = 50,
    sample_fraction: float = 0.8,
    random_state: Any = None,
) -> KChoice:
    """Find the number of clusters, or that there are none, by consensus clustering."""
    n_resamples = check_count("n_resamples", n_resamples, 2)
    share = check_number("sample_fraction", sample_fraction, 0, 1, open_low=True)
    rng = check_random_state(random_state)
    X = check_data(X)
    n, d = X.shape
    ks = _check_k_values(k_values, n, share)
    narrow = np.min_scalar_type(-int(ks[-1]))
    require_memory(
        n * n_resamples * len(ks) * narrow.itemsize,
        f"Keeping {n_resamples * len(ks):,} clusterings of {n:,} samples",
        "Lower n_resamples, or try fewer k_values.",
        on_host=True,
    )

    ops = backend.active()
    n_fit = math.ceil(max(_MAX_FIT_ROWS, _FIT_ROWS_PER_CLUSTER * ks[-1] / share))
    fit_rows = _some_rows(n, n_fit, rng)
    fitted = ops.to_device(fit_rows)
    paired = ops.to_device(fit_rows[_some_rows(len(fit_rows), pairs.MAX_PAIR_ROWS, rng)])
    # A clusterer of the user's may measure distance in ways that a rotation would change.
    euclidean = isinstance(base, str)
    axes = PrincipalAxes.of(X, fitted, _MAX_AXES if euclidean else d, rng)
    if euclidean and len(axes.lengths) < d:
        X = axes.project(X)
        moments = moments_of(X[fitted])
    else:
        moments = moments_of(axes.project(X[fitted]))

    per_reference = min(n_resamples, math.ceil(_REFERENCE_MEETINGS / share**2 - 1e-9))
    n_runs = len(ks) * (n_resamples + 2 * _N_REFERENCES * per_reference)
    with progress("Choosing k", n_runs, "runs") as advance:
        resampler = Resampler(base, ks, share, advance)
        members, cdfs, areas, scatter = {}, [], [], []
        tables = resampler.tables(X, n_resamples, fit_rows if n_fit < n else None, rng)
        for k, table in zip(ks.tolist(), tables, strict=True):
            kind = np.min_scalar_type(-max(1, int(table.n_labels.max())))
            members[k] = ops.to_host(table.labels.astype(kind))
            cdf, area = pairs.distribution(table.take_rows(paired))
            cdfs.append(cdf)
            areas.append(area)
            scatter.append(log_scatter(table.take_rows(fitted), moments))
        null = np.array(
            [
                [
                    _measure_reference(resampler, axes, axes.draw(rng, uniform), per_reference, rng)
                    for _ in range(_N_REFERENCES)
                ]
                for uniform in (False, True)
            ]
        )

    low, high = (round(bound * pairs.CDF_STEPS) for bound in pairs.AMBIGUOUS)
    pac = np.array([cdf[high] - cdf[low] for cdf in cdfs])
    columns = {"area": np.array(areas), "delta_area": _relative_change(np.array(areas)), "pac": pac}
    columns |= verdict.judge(ks, pac, np.array(scatter), null)
    seed = int(rng.integers(2**63))
    return KChoice(verdict.best_k(ks, columns), columns, np.array(cdfs), members, seed)


def _measure_reference(
    resampler: Resampler, axes: PrincipalAxes, cloud: Array, count: int, rng: np.random.Generator
) -> list[tuple[float, float]]:
    """PAC and log scatter at each k."""
    X = cloud if isinstance(resampler.base, str) else axes.restore(cloud)
    moments = moments_of(cloud)
    paired = backend.active().xp.arange(min(len(cloud), _REFERENCE_PAIR_ROWS))
    return [
        (pairs.ambiguous_share(table.take_rows(paired)), log_scatter(table, moments))
        for table in resampler.tables(X, count, None, rng)
    ]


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
