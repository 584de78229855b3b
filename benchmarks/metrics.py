"""Metrics and sample weights: how well they cluster, how exact they are, and what they cost."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.neighbors import kneighbors_graph

from benchmarks.common import (
    ari,
    duration,
    load_set,
    n_classes,
    print_table,
    read_tsv,
    run_sections,
    seconds,
)
from gpuens import ConsensusClustering, backend
from gpuens.solvers.space import Space

N_NEIGHBOURS = 10


def mixed_rows(n: int, missing: float = 0, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Five groups in 10 numeric columns of unlike units, 8 of text and 2 of booleans."""
    rng = np.random.default_rng(seed)
    y = rng.integers(5, size=n)
    columns: dict[str, Any] = {
        f"number {i}": (rng.normal(0, 1.5, 5)[y] + rng.standard_normal(n)) * 10.0**i
        for i in range(10)
    }
    for i, count in enumerate([3, 4, 5, 6, 3, 4, 8, 12, 2, 2]):
        is_told = rng.random(n) < 0.6
        codes = np.where(is_told, rng.integers(count, size=5)[y], rng.integers(count, size=n))
        levels = np.array([f"level {level}" for level in range(count)], object)
        columns[f"category {i}"] = codes == 1 if count == 2 else levels[codes]
    table = pd.DataFrame(columns)
    return table.mask(rng.random(table.shape) < missing) if missing else table, y


def _cluster(X: Any, k: int, metric: Any, seed: int = 0, weights: Any = None) -> np.ndarray:
    model = ConsensusClustering(k, metric=metric, random_state=seed, verbose=False)
    return model.fit_predict(X, sample_weight=weights)


def _one_hot_kmeans(table: pd.DataFrame, k: int, seed: int) -> np.ndarray:
    numbers = table.select_dtypes("number")
    scaled = table.assign(**((numbers - numbers.mean()) / numbers.std()).fillna(0))
    return KMeans(k, n_init=10, random_state=seed).fit_predict(pd.get_dummies(scaled, dtype=float))


def _mixed_tables(options: Any) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    if options.quick:
        yield "toy", *mixed_rows(60)
        return
    for name in read_tsv(options.data, "mixed", "index.tsv"):
        table = pd.read_csv(options.data / "mixed" / f"{name}.csv").sample(frac=1, random_state=0)
        yield name, table.drop(columns="class"), pd.factorize(table["class"])[0]


def _with_mean(rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
    scores = []
    for row in rows:
        scores.append(row[1:])
        yield row
    yield ["mean", *np.mean(scores, axis=0)]


def gower(options: Any) -> None:
    """ARI on mixed tables with K given, as the mean of three seeds"""
    seeds = range(1 if options.quick else 3)

    def rows() -> Iterator[list[Any]]:
        for name, table, y in _mixed_tables(options):
            k = n_classes(y)
            ours = np.mean([ari(y, _cluster(table, k, "gower", seed)) for seed in seeds])
            yield [name, ours, np.mean([ari(y, _one_hot_kmeans(table, k, s)) for s in seeds])]

    print_table(["table", "Gower", "one-hot k-means"], _with_mean(rows()))


def scale(options: Any) -> None:
    """A million rows of 20 columns in five groups"""
    n, rng = 200 if options.quick else 1_000_000, np.random.default_rng(0)

    def tables() -> Iterator[tuple[str, str, pd.DataFrame, np.ndarray]]:
        y = rng.integers(5, size=n)
        numbers = pd.DataFrame(rng.normal(0, 1.5, (5, 20))[y] + rng.standard_normal((n, 20)))
        yield "numbers", "euclidean", numbers, y
        yield "numbers", "cosine", numbers, y
        yield "mixed", "gower", *mixed_rows(n)
        yield "mixed, 5% missing", "gower", *mixed_rows(n, 0.05)

    def rows() -> Iterator[list[Any]]:
        times = []
        for name, metric, table, y in tables():
            score = ari(y, _cluster(table, 5, metric))
            times.append(seconds(partial(_cluster, table, 5, metric), 1, False))
            yield [name, metric, duration(times[-1]), f"{times[-1] / times[0]:.2f}×", score]

    print_table(["table", "metric", "time", "against the first", "ARI"], rows())


def _gower_distances(table: pd.DataFrame) -> np.ndarray:
    sums, shared = np.zeros((2, len(table), len(table)))
    for _, column in table.items():
        both = np.outer(column.notna(), column.notna())
        if column.dtype.kind in "iuf":
            scaled = column.to_numpy(float) / (column.max() - column.min() or 1)
            sums += np.where(both, np.abs(scaled[:, None] - scaled), 0)
        else:
            codes = pd.factorize(column)[0]
            sums += both & (codes[:, None] != codes)
        shared += both
    return sums / np.maximum(shared, 1)


def _agreement(X: Any, metric: str, true: np.ndarray) -> float:
    """The share of the neighbours found that are no farther than the true tenth."""
    features = backend.to_host(Space.fit(X, metric)[1], np.float64)
    found, true = np.square(features).sum(axis=1) - 2 * features @ features.T, true.copy()
    np.fill_diagonal(found, np.inf)
    np.fill_diagonal(true, np.inf)
    nearest = found.argpartition(N_NEIGHBOURS)[:, :N_NEIGHBOURS]
    tenth = np.partition(true, N_NEIGHBOURS - 1)[:, N_NEIGHBOURS - 1, None]
    return float((np.take_along_axis(true, nearest, axis=1) <= tenth * (1 + 1e-6)).mean())


def neighbours(options: Any) -> None:
    """The share of each row's ten nearest neighbours that are the definition's"""

    def shares(n: int) -> dict[str, float]:
        table, with_gaps = mixed_rows(n)[0], mixed_rows(n, 0.05)[0]
        X = table.select_dtypes("number").to_numpy() / 10.0 ** np.arange(10)
        ranks = rankdata(X, axis=1)
        found = {
            "cosine": _agreement(X, "cosine", cdist(X, X, "cosine")),
            "correlation": _agreement(X, "correlation", cdist(X, X, "correlation")),
            "spearman": _agreement(X, "spearman", cdist(ranks, ranks, "correlation")),
            "gower": _agreement(table, "gower", _gower_distances(table)),
            "gower, 5% missing": _agreement(with_gaps, "gower", _gower_distances(with_gaps)),
        }
        for name in "euclidean", "cosine", "cityblock":
            given = cdist(X, X, name)
            found[f"precomputed {name}"] = _agreement(given, "precomputed", given)
        return found

    sizes = (30, 40) if options.quick else (1_000, 3_000)
    table = pd.DataFrame([shares(n) for n in sizes]).T
    print_table(["metric", *(f"{n:,} rows" for n in sizes)], table.itertuples())


def _small_sets(options: Any) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Every third set of the suite that has up to 6,000 rows."""
    index = read_tsv(options.data, "sets", "index.tsv")
    for name in [name for name, row in index.items() if int(row["n"]) <= 6_000][::3]:
        yield name, *load_set(options.data, name)


def precomputed(options: Any) -> None:
    """ARI with K given: from the features, their distances, or a graph of 15 neighbours"""

    def rows() -> Iterator[list[Any]]:
        for name, X, y in _small_sets(options):
            k, graph = n_classes(y), kneighbors_graph(X, 15, mode="distance")
            given = (X, "euclidean"), (cdist(X, X), "precomputed"), (graph, "precomputed")
            yield [name, *(ari(y, _cluster(each, k, metric)) for each, metric in given)]

    print_table(["set", "features", "matrix", "graph"], _with_mean(rows()))


def weights(options: Any) -> None:
    """ARI with K given, under weights that say nothing about the classes"""
    rng = np.random.default_rng(0)

    def rows() -> Iterator[list[Any]]:
        for name, X, y in _small_sets(options):
            n, k = len(X), n_classes(y)
            kinds = None, rng.uniform(0.5, 1.5, n), rng.integers(1, 4, n), rng.integers(50, 150, n)
            yield [name, *(ari(y, _cluster(X, k, "euclidean", 0, each)) for each in kinds)]

    print_table(["set", "none", "0.5 to 1.5", "1 to 3", "50 to 150"], _with_mean(rows()))


if __name__ == "__main__":
    run_sections(__doc__, [gower, scale, neighbours, precomputed, weights])
