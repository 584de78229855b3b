"""From data to a number of clusters."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator

from gpuens import backend
from gpuens.backend.memory import require_memory
from gpuens.generation.external import k_parameter
from gpuens.generation.registry import check_base
from gpuens.generation.third_party_metrics import check_agrees, is_pairwise
from gpuens.inputs.arguments import (
    check_choice,
    check_count,
    check_number,
    check_random_state,
    recorded_seed,
)
from gpuens.inputs.names import row_names
from gpuens.progress import progress
from gpuens.solvers.space import METRICS, Metric, check_rows
from gpuens.stability import pairs, tuning
from gpuens.stability.clarity import count_islands, held_out_silhouette, size_entropy
from gpuens.stability.cohort import Cohort
from gpuens.stability.misfit import misfit_for
from gpuens.stability.nulls import KINDS
from gpuens.stability.resampling import Resampler, is_kmeans, kmeans_axes
from gpuens.stability.result import KChoice
from gpuens.stability.trials import Trials
from gpuens.stability.verdict import Evidence, merit_of


def choose_k(
    X: Any,
    k_values: Iterable[int],
    *,
    base: Literal["kmeans", "pam", "spectral", "agglomerative", "leiden", "density", "gmm", "auto"]
    | BaseEstimator
    | Sequence[Any] = "kmeans",
    metric: Metric = "euclidean",
    n_resamples: int = 50,
    sample_fraction: float = 0.8,
    random_state: Any = None,
) -> KChoice:
    """Find the number of clusters, or that there are none, by consensus clustering.

    Subsamples are clustered at each k, and their co-association gives the CDF's area and its change
    (Monti et al. 2003) and PAC (Şenbabaoğlu et al. 2014). Those favour some k even on noise, so the
    same is done to Gaussian, uniform and skewed references with the covariance of X. A k is real if
    its clusters fit better than all of theirs, as in the gap statistic. Real k are ranked by that
    gap and by how clear their clusters are, less a price for each cluster. No k's figures depend on
    the others that are tried.

    Time and memory are linear in the rows. Pairs are counted among at most 2,000 rows, and members
    are fitted on at most 10,000 and then label the rest. The built-in bases see wide data through
    its leading principal axes: for k-means, k of them and at least 6.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    k_values : sequence of int
        The numbers of clusters to try. 1 is always a possible answer, and gets no row.
    base : str, a clusterer with ``n_clusters`` or ``n_components``, or a list of these
        As in `generate`.
    metric : str
        As in `generate`. It holds for the references too.
    n_resamples : int
        Subsamples for each k.
    sample_fraction : float
        The share of rows in each.
    random_state : int, NumPy generator or None

    Returns
    -------
    KChoice
        ``best_k``, which is 1 if there are no clusters; other ``candidates``; whether the range
        was too short; the figures for each k; and ``labels(k)``.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    >>> choose_k(X, range(2, 7), random_state=0).best_k
    3
    """
    metric = _check_base_and_metric(base, metric)
    n_resamples = check_count("n_resamples", n_resamples)
    share = check_number("sample_fraction", sample_fraction, 0, 1, open_low=True)
    seed = int(check_random_state(random_state).integers(2**63))
    names, X = row_names(X), check_rows(X, metric)
    n = X.shape[0]
    ks = _check_k_values(k_values, n, share)
    require_memory(
        n * n_resamples * len(ks) * _narrowest(ks[-1]).itemsize,
        f"Keeping {n_resamples * len(ks):,} clusterings of {n:,} samples",
        "Lower n_resamples, or try fewer k_values.",
        on_host=True,
    )

    cohort = Cohort.of(X, metric, base, int(ks[-1]), share, seed)
    resampler = Resampler(base, share, cohort.space)
    trials = Trials(resampler, cohort.nulls, ks, n_resamples, seed)
    with progress("Choosing k", len(ks) * n_resamples + trials.most_runs, "runs") as advance:
        members, figures = _cluster(cohort, resampler, ks, n_resamples, seed, advance)
        cdfs, area, misfit, separation, entropy = map(np.array, zip(*figures, strict=True))
        pac, wanted = pairs.pac_of(cdfs), np.ones((len(KINDS), len(ks)), bool)
        merit = merit_of(ks, n, separation, entropy, None if is_kmeans(base) else pac)
        for done, count in pairwise((0, *tuning.ROUNDS)):
            trials.run(range(done, count), wanted, advance)
            evidence = Evidence(ks, X.shape, merit, misfit, trials.misfits)
            wanted = evidence.in_doubt

    columns = {
        "area": area,
        "delta_area": _relative_change(area),
        "pac": pac,
        "null_pac": np.nanmean(trials.pacs, axis=0),
        "null_pac_sd": np.nanstd(trials.pacs, axis=0, ddof=1),
        "gap": evidence.gap,
        **{f"p_{kind}": p for kind, p in zip(KINDS, evidence.p_values, strict=True)},
        "separation": separation,
        "entropy": entropy,
        "score": evidence.score,
    }
    too_short = evidence.wants_higher_k or count_islands(cohort.points[cohort.paired]) > int(ks[-1])
    choice = KChoice(evidence.candidates, too_short, columns, cdfs, members, seed, names)
    choice.metric, choice.parameters = (
        metric,
        {
            "base": base if isinstance(base, str) else repr(base),
            "metric": metric,
            "n_resamples": n_resamples,
            "sample_fraction": float(sample_fraction),
            **recorded_seed(random_state),
        },
    )
    return choice


def _cluster(
    cohort: Cohort,
    resampler: Resampler,
    ks: np.ndarray,
    n_resamples: int,
    seed: int,
    advance: Callable[[int], None],
) -> tuple[dict[int, np.ndarray], list[tuple[Any, ...]]]:
    """For each k, the members' labels; and their CDF, its area, misfit, separation and entropy."""
    ops, base, points, rows = backend.active(), resampler.base, cohort.points, cohort.fit_rows
    misfit_of, members, figures = misfit_for(base, points), {}, []
    tables = resampler.tables(cohort.features, ks, n_resamples, seed, rows, cohort.matrix)
    for k, whole in zip(ks.tolist(), tables, strict=True):
        members[k] = ops.to_host(whole.labels.astype(_narrowest(whole.n_labels.max())))
        table = whole if rows is None else whole.take_rows(ops.to_device(rows))
        cdf, area = pairs.distribution(table.take_rows(cohort.paired))
        seen = points[:, : kmeans_axes(k)] if is_kmeans(base) else points
        separation = held_out_silhouette(seen, table, np.random.default_rng(seed))
        figures.append((cdf, area, misfit_of(table, k), separation, size_entropy(table)))
        advance(n_resamples)
    return members, figures


def _narrowest(n_labels: Any) -> np.dtype:
    return np.min_scalar_type(-max(1, int(n_labels)))


def _relative_change(areas: np.ndarray) -> np.ndarray:
    """Monti's Δ: the first area itself, then each one's growth over the last."""
    previous = np.concatenate([[0], areas[:-1]])
    return (areas - previous) / np.where(previous > 0, previous, 1)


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


def _check_base_and_metric(base: Any, metric: Any) -> Any:
    """The metric. Under the default, a clusterer that takes distances says that X holds them."""
    bases = check_base(base)
    if check_choice("metric", metric, METRICS) == "euclidean" and any(map(is_pairwise, bases)):
        metric = "precomputed"
    for each in bases:
        check_agrees(each, metric)
        if not isinstance(each, str) and k_parameter(each) is None:
            raise ValueError(
                f"base must let k be set, through n_clusters or n_components; "
                f"{type(each).__name__} picks its own. Use ConsensusClustering for that."
            )
    return metric
