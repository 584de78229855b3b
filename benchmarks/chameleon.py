"""Chameleon's accuracy, speed and growth. The peer is `chameleon-cluster` from PyPI."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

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
from gpuens import Chameleon, combine

Shape = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From x and y in the unit square to each point's class, or -1 outside every cluster."""


def _rings(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    band = np.hypot(x - 0.5, y - 0.5) / 0.16
    return np.where((band % 1 > 0.45) & (band < 3), band // 1, -1)


def _waves(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    band = (y - 0.1 - 0.06 * np.sin(12 * x)) / 0.22
    return np.where((band % 1 < 0.55) & (band > 0) & (band < 4), band // 1, -1)


def _combs(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    tooth = x % 0.34
    lower = (y < 0.14) | ((tooth < 0.11) & (y < 0.78))
    upper = (y > 0.86) | ((np.abs(tooth - 0.225) < 0.055) & (y > 0.22))
    return np.select([lower, upper], [0, 1], -1)


def _face(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    radius = np.hypot(x - 0.5, y - 0.5)
    parts = [
        np.abs(radius - 0.45) < 0.04,
        np.hypot(x - 0.36, y - 0.68) < 0.09,
        np.hypot(x - 0.64, y - 0.68) < 0.09,
        (np.abs(x - 0.5) < 0.06) & (np.abs(y - 0.46) < 0.09),
        (np.abs(radius - 0.29) < 0.045) & (y < 0.42),
    ]
    return np.select(parts, range(len(parts)), -1)


def _tiles(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    column, row = 3 * x**1.5, 3 * y
    return np.where((column % 1 > 0.25) & (row % 1 > 0.2), 3 * (column // 1) + row // 1, -1)


SHAPES: dict[str, Shape] = {
    shape.__name__[1:]: shape for shape in (_rings, _waves, _combs, _face, _tiles)
}


def noisy_shape(name: str, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Points inside a figure, and a tenth of noise: most of it uniform, the rest on two lines."""
    rng = np.random.default_rng(seed)
    candidates = rng.random((10 * n, 2))
    inside = candidates[SHAPES[name](*candidates.T) >= 0][: n - n // 10]
    noise = rng.random((n // 10, 2))
    streaks = noise[: len(noise) // 5]
    streaks[:, 0] = rng.choice(rng.random(2), len(streaks))
    X = rng.permutation(np.concatenate([inside, noise]))
    return X, SHAPES[name](*X.T).astype(int)


def _scores(X: np.ndarray, y: np.ndarray, k: int | None, n_seeds: int) -> list[float]:
    return [ari(y, Chameleon(k, random_state=seed).fit_predict(X)) for seed in range(n_seeds)]


def _sets(options: Namespace, names: Any) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if options.quick:
        yield "tiles", *noisy_shape("tiles", 400, 0)
    else:
        yield from ((name, *load_set(options.data, name)) for name in names)


def peer(options: Namespace) -> None:
    """The paper's data, with defaults and the true K"""

    def row(name: str, X: np.ndarray, y: np.ndarray) -> list[Any]:
        k = n_classes(y)
        scores = _scores(X, y, k, 1 if options.quick else 10)
        ours = seconds(lambda: Chameleon(k, random_state=0).fit(X))
        cells = [name, float(np.mean(scores)), min(scores), duration(ours)]
        if not find_spec("pychameleon"):
            return [*cells, "not installed", "", ""]
        other = import_module("pychameleon").Chameleon(k)
        theirs = seconds(lambda: other.fit(X), warm_up=False)
        return [*cells, ari(y, other.labels_), duration(theirs), f"{theirs / ours:.1f}×"]

    print_table(
        ["set", "mean ARI", "worst seed", "time", "peer's ARI", "peer's time", "speed-up"],
        (row(*data) for data in _sets(options, ["t4_8k", "t7_10k"])),
    )


def shapes(options: Namespace) -> None:
    """Noisy figures that played no part in choosing the defaults"""
    sizes, n_draws = ((400,), 1) if options.quick else ((3_000, 10_000), 5)

    def row(name: str, n: int) -> list[Any]:
        draws = [noisy_shape(name, n, seed) for seed in range(n_draws)]
        given = [_scores(X, y, n_classes(y), 1)[0] for X, y in draws]
        found = [_scores(X, y, None, 1)[0] for X, y in draws]
        return [name, f"{n:,}", float(np.mean(given)), min(given), float(np.mean(found))]

    rows = [row(name, n) for name in SHAPES for n in sizes]
    mean = ["mean", "", *np.mean([cells[2:] for cells in rows], axis=0).tolist()]
    print_table(["figure", "rows", "mean ARI", "worst draw", "ARI without K"], [*rows, mean])


def suite(options: Namespace) -> None:
    """Mean ARI over the public sets, one seed"""
    index = {} if options.quick else read_tsv(options.data, "sets", "index.tsv")
    groups: dict[str, list[list[float]]] = {}
    for name, X, y in _sets(options, index):
        k = n_classes(y)
        models = [
            Chameleon(k, random_state=0),
            Chameleon(random_state=0),
            KMeans(k, random_state=0),
        ]
        scores = [ari(y, model.fit_predict(X)) for model in models]
        for group in index.get(name, {"group": "toy"})["group"], "all":
            groups.setdefault(group, []).append(scores)
    print_table(
        ["sets", "count", "true K", "without K", "k-means, true K"],
        ([group, len(rows), *np.mean(rows, axis=0).tolist()] for group, rows in groups.items()),
    )


def _fit_figure(n: int) -> tuple[float, float]:
    X, y = noisy_shape("face", n, 0)
    model = Chameleon(n_classes(y), random_state=0)
    return seconds(lambda: model.fit(X)), ari(y, model.labels_)


def growth(options: Namespace) -> None:
    """Time and peak memory as the rows grow tenfold"""
    sizes = (400,) if options.quick else (10_000, 100_000)
    runs = {n: in_new_process(_fit_figure, n) for n in sizes}
    base = runs[sizes[0]][0][0]
    print_table(
        ["rows", "time", "growth", "peak GB", "ARI"],
        (
            [f"{n:,}", duration(time), f"{time / base:.1f}×", peak, score]
            for n, ((time, score), peak) in runs.items()
        ),
    )


def _fuse(n: int) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, n)
    table = np.stack([np.where(rng.random(n) < 0.3, rng.integers(0, 10, n), y) for _ in range(30)])
    results = []

    def job() -> None:
        results.append(combine(table.T, 10, method="chameleon", random_state=0).labels)

    return seconds(job, repeats=1, warm_up=False), ari(y, results[0])


def consensus(options: Namespace) -> None:
    """combine(method="chameleon") on 30 members, 30% of whose labels are random"""
    n = 300 if options.quick else 1_000_000
    (time, score), peak = in_new_process(_fuse, n)
    print_table(["rows", "time", "peak GB", "ARI"], [[f"{n:,}", duration(time), peak, score]])


if __name__ == "__main__":
    run_sections(__doc__, [peer, shapes, suite, growth, consensus])
