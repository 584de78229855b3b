"""Random problems that a simple method can solve: each kind has a baseline that suits it."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

Problem = tuple[np.ndarray, np.ndarray]


def _classes(rng: np.random.Generator, n_clusters: int, most_rows: int) -> np.ndarray:
    """Classes of at least 15 rows, even in size or up to about a hundred times apart."""
    n = np.exp(rng.uniform(np.log(min(40 * n_clusters, most_rows)), np.log(most_rows)))
    shares = np.exp(rng.choice([0, 0.5, 1.2]) * rng.standard_normal(n_clusters))
    return np.repeat(np.arange(n_clusters), np.maximum(n * shares / shares.sum(), 15).astype(int))


def _centres(rng: np.random.Generator, n_clusters: int, d: int, gap: float) -> np.ndarray:
    """Random centres, no two of which are nearer than ``gap``."""
    pool = rng.uniform(-1, 1, (3 * n_clusters, d))
    chosen = [0]
    for _ in range(n_clusters - 1):
        chosen.append(int(cdist(pool, pool[chosen]).min(axis=1).argmax()))
    distances = cdist(pool[chosen], pool[chosen])
    return pool[chosen] * gap / distances[distances > 0].min()


def _layout(rng: np.random.Generator, most_rows: int) -> tuple[int, int, np.ndarray]:
    n_clusters = int(rng.choice([2, 2, 3, 3, 4, 5, 6, 8, 12, 20, 40]))
    d = int(rng.choice([1, 2, 2, 3, 5, 10, 20, 50, 200]))
    return n_clusters, d, _classes(rng, n_clusters, most_rows)


def blobs(rng: np.random.Generator, most_rows: int) -> Problem:
    """Round Gaussians that touch or overlap a little."""
    n_clusters, d, y = _layout(rng, most_rows)
    centres = _centres(rng, n_clusters, d, rng.uniform(3.5, 8) + d / 100)
    return centres[y] + rng.standard_normal((len(y), d)), y


def stretched(rng: np.random.Generator, most_rows: int) -> Problem:
    """Gaussians that each have a shape and a spread of their own."""
    n_clusters, d, y = _layout(rng, most_rows)
    X = _centres(rng, n_clusters, d, rng.uniform(5, 10))[y]
    for label in range(n_clusters):
        turn = np.linalg.qr(rng.standard_normal((d, d)))[0]
        widths = rng.uniform(0.4, 1.3) * np.exp(0.5 * rng.standard_normal(d))
        X[y == label] += rng.standard_normal(((y == label).sum(), d)) * widths @ turn
    return X, y


def textured(rng: np.random.Generator, most_rows: int) -> Problem:
    """Blobs with heavy tails, skew, whole numbers, or rows that are repeated under faint noise."""
    n_clusters, d, y = _layout(rng, most_rows)
    texture, shape = rng.integers(6), (len(y), d)
    noise = rng.standard_normal(shape)
    if texture == 0:
        noise = rng.standard_t(5, shape) * 0.8
    elif texture == 1:
        noise = rng.exponential(1, shape)
    X = _centres(rng, n_clusters, d, rng.uniform(6, 10))[y] + noise
    if texture == 2:
        X = X.round()
    elif texture == 3:
        X[:, ::2] = X[:, ::2].round()
    elif texture > 3:
        n_repeated = n_clusters if texture == 4 else max(len(y) // 8, 10 * n_clusters)
        repeated = np.repeat(rng.choice(len(y), n_repeated), rng.integers(8, 40))
        rows = np.concatenate([np.arange(len(y)), repeated])
        jitter = 10 ** rng.uniform(-6, -2) * rng.standard_normal((len(rows), d))
        X, y = X[rows] + jitter, y[rows]
    return X, y


def curves(rng: np.random.Generator, most_rows: int) -> Problem:
    """Rings, spiral arms or waves side by side, perhaps turned into more columns."""
    n_clusters = int(rng.integers(2, 6))
    y = np.repeat(np.arange(n_clusters), rng.integers(300, 300 + most_rows // 8, n_clusters))
    along, figure = rng.random(len(y)), rng.integers(3)
    if figure == 0:
        place = (1 + y) * np.exp(2j * np.pi * along)
    elif figure == 1:
        place = n_clusters * (0.5 + along) * np.exp(2j * np.pi * (along + y / n_clusters))
    else:
        place = 12 * along + 1j * (1.4 * y + np.sin(12 * along))
    X = np.c_[place.real, place.imag] + rng.normal(0, rng.uniform(0.03, 0.11), (len(y), 2))
    if (d := int(rng.choice([2, 2, 3, 20]))) > 2:
        X = X @ np.linalg.qr(rng.standard_normal((d, 2)))[0].T + rng.normal(0, 0.03, (len(y), d))
    return X, y


def counts(rng: np.random.Generator, most_rows: int) -> Problem:
    """Logarithms of expression counts, where a few of many genes tell the types apart."""
    n_clusters, n_genes = int(rng.integers(2, 11)), 600
    y = _classes(rng, n_clusters, most_rows // 3)
    markers = rng.random((n_clusters, n_genes)) < rng.uniform(0.02, 0.08)
    means = np.exp(rng.normal(0, 1, n_genes) + markers * rng.normal(0, 1.3, markers.shape))
    depths = rng.lognormal(0, rng.uniform(0.05, 0.3), (len(y), 1))
    return np.log1p(rng.negative_binomial(2, 2 / (2 + means[y] * depths))), y


def records(rng: np.random.Generator, most_rows: int) -> Problem:
    """Standardised measurements, flags, ratings and tallies, of which some tell nothing."""
    n_clusters, d = int(rng.choice([2, 2, 3, 4, 6])), int(rng.integers(4, 21))
    y = _classes(rng, n_clusters, most_rows // 2)
    centres = _centres(rng, n_clusters, d, rng.uniform(3.5, 7))
    X = np.c_[centres[y], np.zeros((len(y), rng.integers(d // 2 + 1)))]
    X += rng.standard_normal(X.shape)
    kinds = rng.choice(4, X.shape[1], p=rng.dirichlet([2, 2, 1, 1]))
    for column, kind in zip(X.T, kinds, strict=True):
        if kind == 1:
            column[:] = column > np.quantile(column, rng.uniform(0.1, 0.9))
        elif kind == 2:
            column[:] = (column / column.std()).round().clip(-2, 2)
        elif kind == 3:
            column[:] = rng.poisson(2 * np.exp(0.6 * column / column.std()))
    return (X - X.mean(axis=0)) / X.std(axis=0), y


KINDS: dict[str, Callable[[np.random.Generator, int], Problem]] = {
    kind.__name__: kind for kind in (blobs, stretched, textured, curves, counts, records)
}


def easy_problem(kind: str, seed: int, most_rows: int = 6_000) -> Problem:
    """Features and classes, shuffled."""
    rng = np.random.default_rng([list(KINDS).index(kind), seed])
    X, y = KINDS[kind](rng, most_rows)
    order = rng.permutation(len(y))
    return X[order], y[order]
