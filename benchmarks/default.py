"""The default recipe's time: beside Leiden, at many clusters, and on a million rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs

from benchmarks import rivals
from benchmarks.common import (
    ari,
    duration,
    in_new_process,
    load_set,
    n_classes,
    print_table,
    read_tsv,
    run_sections,
    seconds,
)
from gpuens import ConsensusClustering

_RARE_ROWS = 100


def leiden(options: Any) -> None:
    """Beside a neighbour graph and Leiden searched to K, on the sets of 10,000 rows and more"""
    if options.quick or "Leiden" not in rivals.installed():
        print("Skipped: it needs igraph and umap-learn, and the full sets.")
        return
    index, ratios = read_tsv(options.data, "sets", "index.tsv"), list[float]()

    def rows() -> Iterator[list[Any]]:
        for name in (name for name, row in index.items() if int(row["n"]) >= 10_000):
            X, y = load_set(options.data, name)
            ours = seconds(partial(ConsensusClustering(n_classes(y), random_state=0).fit, X))
            theirs = seconds(partial(rivals.leiden, X, n_classes(y)), warm_up=not ratios)
            ratios.append(theirs / ours)
            shape = f"{len(X):,} × {X.shape[1]}"
            yield [
                name,
                shape,
                n_classes(y),
                duration(ours),
                duration(theirs),
                f"{ratios[-1]:.2f}×",
            ]
        yield ["**geometric mean**", "", "", "", "", f"{np.exp(np.log(ratios).mean()):.2f}×"]

    print_table(["set", "size", "K", "gpuens", "graph + Leiden", "ratio"], rows())


def without_k(options: Any) -> None:
    """The time when K is not given over the time when it is, on every set"""
    index = read_tsv(options.data, "sets", "index.tsv")

    def ratio(name: str) -> float:
        X, y = load_set(options.data, name)
        given, found = (
            seconds(partial(ConsensusClustering(k, random_state=0).fit, X), 1, len(X) < 10_000)
            for k in (n_classes(y), None)
        )
        return found / given

    ratios = {
        name: ratio(name) for name, row in index.items() if not options.quick or int(row["n"]) < 100
    }
    worst, mean = max(ratios, key=ratios.__getitem__), np.exp(np.log([*ratios.values()]).mean())
    over = sum(each > 1.5 for each in ratios.values())
    row = [len(ratios), f"{mean:.2f}×", over, f"{ratios[worst]:.2f}× ({worst})"]
    print_table(["sets", "geometric mean", "sets over 1.5×", "worst"], [row])


def many_clusters(options: Any) -> None:
    """Blobs that touch, in 20 columns"""

    def row(k: int) -> list[Any]:
        X, y = make_blobs(
            200 if options.quick else 10_000, 20, centers=k, cluster_std=3, random_state=0
        )
        model = ConsensusClustering(k, random_state=0)
        return [f"{len(X):,}", k, duration(seconds(partial(model.fit, X))), ari(y, model.labels_)]

    print_table(["rows", "K", "time", "ARI"], map(row, [2, 20] if options.quick else [50, 500]))


def _blobs(n: int, spread: float) -> tuple[np.ndarray, np.ndarray]:
    return make_blobs(n, 32, centers=10, cluster_std=spread, random_state=1)


def _fit_blobs(n: int, spread: float) -> tuple[float, float]:
    (X, y), model = _blobs(n, spread), ConsensusClustering(10, random_state=0)
    return seconds(partial(model.fit, X), 1), ari(y, model.labels_)


def million(options: Any) -> None:
    """Ten float64 blobs in 32 columns; memory is the whole process's"""
    n = 300 if options.quick else 1_000_000

    def row(name: str, spread: float) -> list[Any]:
        (ours, score), peak = in_new_process(_fit_blobs, n, spread)
        (X, y), found = _blobs(n, spread), []
        theirs = seconds(lambda: found.append(rivals.kmeans(X, 10)), 1, warm_up=False)
        cells = [duration(ours), score, f"{peak:.2f} GB", duration(theirs), ari(y, found[0])]
        return [name, f"{n:,}", *cells, f"{theirs / ours:.2f}×"]

    header = ["blobs", "rows", "gpuens", "ARI", "peak memory", "`KMeans(10, n_init=10)`", "ARI"]
    print_table([*header, "ratio"], [row("apart", 2), row("overlapping", 9)])


def rare(options: Any) -> None:
    """A remote cluster of 100 rows beside three blobs in 16 columns: seeds on which it is exact"""
    import dask.array as da

    n, n_seeds = (600, 1) if options.quick else (1_000_000, 5)

    def is_found(gap: float, on_dask: bool, seed: int) -> bool:
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((n, 16), np.float32)
        X[:, 0] += gap * rng.integers(3, size=n)
        X[rows := np.sort(rng.choice(n, _RARE_ROWS, replace=False)), 1] += 30
        X[rows, 0] = rng.standard_normal(_RARE_ROWS)
        data = da.from_array(X, (n // 4, -1), name=False) if on_dask else X
        labels = np.asarray(ConsensusClustering(4, random_state=seed).fit_predict(data))
        return np.array_equal(np.flatnonzero(labels == labels[rows[0]]), rows)

    def tally(gap: float, on_dask: bool) -> str:
        return f"{sum(is_found(gap, on_dask, seed) for seed in range(n_seeds))} of {n_seeds}"

    print_table(
        ["the blobs", "rows", "in memory", "on Dask"],
        (
            [name, f"{n:,}", tally(gap, False), tally(gap, True)]
            for name, gap in {"lie apart": 30, "overlap": 4}.items()
        ),
    )


if __name__ == "__main__":
    run_sections(__doc__, [leiden, without_k, many_clusters, million, rare])
