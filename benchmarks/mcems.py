"""MCEMS against single linkages, its choice of K, and its cost."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from scipy.stats import wilcoxon
from sklearn.datasets import make_blobs

from benchmarks.common import (
    ari,
    duration,
    in_new_process,
    load_set,
    n_classes,
    print_table,
    read_tsv,
    run_sections,
)
from gpuens.estimators.mcems import MCEMS
from gpuens.solvers.linkage import Tree

LINKAGES = ("single", "average", "centroid", "complete", "ward")
MAX_ROWS = 1_500
Sets = Iterator[tuple[str, np.ndarray, np.ndarray]]


def _sets(options: Any, large: bool, rows: slice = slice(MAX_ROWS)) -> Sets:
    """The sets of up to `MAX_ROWS` rows, or that many random rows of each larger one."""
    if options.quick:
        for seed in range(3):
            X, y = make_blobs(60, cluster_std=2.5, random_state=seed + 3 * large)
            yield f"blobs{seed}", X, y
        return
    for name, row in read_tsv(options.data, "sets", "index.tsv").items():
        if (int(row["n"]) > MAX_ROWS) == large:
            X, y = load_set(options.data, name)
            yield name, X[rows], y[rows]


def _compare(sets: Sets) -> None:
    scores: list[list[float]] = []
    correlations: list[list[float]] = []

    def measure() -> Iterator[list[Any]]:
        for name, X, y in sets:
            k, distances = n_classes(y), pdist(X)
            given, chosen = MCEMS(k).fit(X), MCEMS().fit(X)
            trees = [hierarchy.linkage(distances, rule) for rule in LINKAGES]
            cuts = [Tree.from_scipy(tree).cut(k) for tree in trees]
            scores.append([ari(y, labels) for labels in (given.labels_, chosen.labels_, *cuts)])
            correlations.append(
                [given.cophenetic_correlation_, chosen.cophenetic_correlation_]
                + [hierarchy.cophenet(tree, distances)[0] for tree in trees]
            )
            yield [name, k, chosen.n_clusters_, *scores[-1]]

    methods = ["MCEMS", "MCEMS choosing K", *LINKAGES]
    print_table(["set", "K", "chosen K", *methods], measure())
    aris = np.array(scores).T
    print()
    print_table(
        ["method", "mean ARI", "MCEMS wins / loses", "Wilcoxon p", "mean cophenetic correlation"],
        (
            [method, own.mean(), *_paired_test(aris[0] - own), correlation]
            for method, own, correlation in zip(
                methods, aris, np.mean(correlations, 0), strict=True
            )
        ),
    )
    print(f"\nChoosing K keeps {aris[1].mean() / aris[0].mean():.0%} of the ARI.")


def _paired_test(gains: np.ndarray) -> list[str]:
    if not gains.any():
        return ["", ""]
    return [f"{(gains > 0).sum()} / {(gains < 0).sum()}", f"{wilcoxon(gains).pvalue:.2g}"]


def accuracy(options: Any) -> None:
    """ARI on the sets of up to 1,500 rows, which the defaults were tuned on"""
    _compare(_sets(options, large=False))


def larger(options: Any) -> None:
    """ARI on 1,500 rows of each larger set; these helped to tune only the choice of K"""
    _compare(_sets(options, large=True))


def held_out(options: Any) -> None:
    """ARI on problems that took no part in tuning: random classes of those sets' last rows"""
    rng = np.random.default_rng(0)

    def problems() -> Sets:
        for name, X, y in _sets(options, large=True, rows=slice(-MAX_ROWS, None)):
            classes = np.unique(y[y >= 0])
            for draw in range(2 if len(classes) > 2 else 1):
                some = rng.choice(classes, rng.integers(2, len(classes) + 1), replace=False)
                rows = np.flatnonzero(np.isin(y, some))[-rng.choice([300, 600, 1_200]) :]
                yield f"{name} {draw + 1}", X[rows], y[rows]

    _compare(problems())


def variants(options: Any) -> None:
    """Mean ARI of other settings on the sets of up to 1,500 rows"""
    settings: list[dict[str, Any]] = [
        {},
        {"members": list(LINKAGES[:4]), "keep": 1.0},
        {"members": list(LINKAGES[:4])},
        {"beta": 0.5},
        {"linkage": "complete"},
        {"linkage": "single"},
        {"n_clusters": None, "merge_threshold": 0.25},
    ]
    sets = list(_sets(options, large=False))

    def mean_ari(setting: dict[str, Any]) -> float:
        fits = (MCEMS(n_classes(y)).set_params(**setting).fit(X) for _, X, y in sets)
        return float(
            np.mean([ari(y, fit.labels_) for fit, (*_, y) in zip(fits, sets, strict=True)])
        )

    print_table(["setting", "mean ARI"], ([each or "default", mean_ari(each)] for each in settings))


def _timed_fit(n: int, n_clusters: int | None) -> tuple[float, float]:
    X, y = make_blobs(n, n_features=16, centers=10, cluster_std=3, random_state=0)
    MCEMS(3, max_exact=50).fit(X[:60])
    start = perf_counter()
    labels = MCEMS(n_clusters, random_state=0).fit(X).labels_
    return perf_counter() - start, ari(y, labels)


def scale(options: Any) -> None:
    """Time and peak host memory on 10 blobs in 16 dimensions"""
    cases = [(1_000, 10), (5_000, 10), (10_000, 10), (100_000, 10), (100_000, None)]

    def measure() -> Iterator[list[Any]]:
        for n, k in [(100, 10)] if options.quick else cases:
            (time, score), peak = in_new_process(_timed_fit, n, k)
            yield [f"{n:,}", k or "chosen", duration(time), f"{peak:.2f} GB", score]

    print_table(["rows", "K", "time", "peak memory", "ARI"], measure())


if __name__ == "__main__":
    run_sections(__doc__, [accuracy, larger, held_out, variants, scale])
