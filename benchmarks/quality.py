"""The default recipe beside scikit-learn's clusterers."""

import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn import cluster, datasets
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score, silhouette_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import GaussianMixture

from benchmarks.common import ari, load_set, n_classes, print_table, read_tsv, run_sections
from gpuens import ConsensusClustering

# No choice in the recipe was made by looking at these, nor at the sets of `_generated`.
HELD_BACK = [
    "atom",
    "s2",
    "spiral",
    "unbalance",
    "dermatology",
    "satimage",
    "semeion",
    "wine",
    "yan",
    "yeast",
]
_SEEDS = 3


def _mixture(X: np.ndarray, k: int, seed: int) -> GaussianMixture:
    return GaussianMixture(
        k, covariance_type="full" if X.shape[1] < 1000 else "diag", random_state=seed
    )


def _spectral(X: np.ndarray, k: int, seed: int) -> cluster.SpectralClustering:
    solver = "lobpcg" if len(X) > 12_000 else None  # ARPACK's factorisation takes minutes there
    return cluster.SpectralClustering(
        k, affinity="nearest_neighbors", eigen_solver=solver, random_state=seed
    )


_MODELS: dict[str, Callable[[np.ndarray, int, int], Any]] = {
    "gpuens": lambda X, k, seed: ConsensusClustering(k, random_state=seed),
    "k-means": lambda X, k, seed: cluster.KMeans(k, n_init=10, random_state=seed),
    "Ward": lambda X, k, seed: cluster.AgglomerativeClustering(k),
    "mixture": _mixture,
    "spectral": _spectral,
}


def _scores(X: np.ndarray, y: np.ndarray) -> list[float]:
    with warnings.catch_warnings(action="ignore"):
        return [
            float(np.mean([
                ari(y, make(X, n_classes(y), seed).fit_predict(X))
                for seed in range(1 if name == "Ward" else _SEEDS)
            ]))
            for name, make in _MODELS.items()
        ]  # fmt: skip


def _groups(options: Any) -> dict[str, str]:
    index = read_tsv(options.data, "sets", "index.tsv")
    return {
        name: row["group"]
        for name, row in index.items()
        if not options.quick or int(row["n"]) < 250
    }


@cache
def _scores_on(data: Any, name: str) -> list[float]:
    return _scores(*load_set(data, name))


def sets(options: Any) -> None:
    """ARI with the true K, mean of three seeds"""
    groups = _groups(options)

    def rows() -> Iterator[list[Any]]:
        yield from ([name, *_scores_on(options.data, name)] for name in groups)
        means = {
            group: [name for name in groups if groups[name] == group] for group in groups.values()
        }
        means |= {"held back": [name for name in HELD_BACK if name in groups], "all": list(groups)}
        for title, names in means.items():
            yield [
                f"**{title}** ({len(names)})",
                *np.mean([_scores_on(options.data, n) for n in names], 0),
            ]

    print_table(["set", *_MODELS], rows())


def _generated() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(2)
    arms, along = np.arange(1500) % 5, rng.normal(1, 0.3, 1500)
    turn = 2 * np.pi * arms / 5 + 0.25 * np.exp(along) + rng.normal(0, 0.05, 1500) / along
    rings = np.repeat([0, 1, 2], [200, 500, 800])
    angle, radius = rng.uniform(0, 7, 1500), 1 + rings + rng.normal(0, 0.13, 1500)
    circles = np.c_[radius * np.cos(angle), radius * np.sin(angle)]
    sheared, kinds = datasets.make_blobs(1500, centers=5, random_state=7)
    roll, place = datasets.make_swiss_roll(2400, noise=0.3, random_state=0)
    gaps = (place - place.min()) / np.ptp(place) * 4 % 1 < 0.85
    types = rng.choice(6, 600, p=[0.35, 0.25, 0.2, 0.1, 0.06, 0.04])
    means = np.exp(
        rng.normal(0, 1, 2000) + rng.normal(0, 1.2, (6, 2000)) * (rng.random((6, 2000)) < 0.03)
    )
    counts = rng.negative_binomial(2, 2 / (2 + means[types] * rng.lognormal(0, 0.3, (600, 1))))
    return {
        "pinwheel": (np.c_[along * np.cos(turn), along * np.sin(turn)], arms),
        "three rings": (circles, rings),
        "rings in 20 dimensions": (
            circles @ rng.normal(size=(2, 20)) + rng.normal(0, 0.4, (1500, 20)),
            rings,
        ),
        "sheared blobs": (sheared @ [[0.6, -0.6], [-0.4, 0.8]], kinds),
        "unequal spreads": datasets.make_blobs(
            [900, 300, 100], cluster_std=[2.5, 1, 0.4], random_state=4
        ),
        "cut Swiss roll": (
            roll[gaps],
            ((place - place.min()) / np.ptp(place) * 3.999).astype(int)[gaps],
        ),
        "simulated expression": (np.log1p(counts), types),
        "sub-clusters in noise": datasets.make_classification(
            1500,
            30,
            n_informative=8,
            n_classes=4,
            n_clusters_per_class=1,
            class_sep=2,
            random_state=0,
        ),
    }


def unseen(options: Any) -> None:
    """ARI on generated sets that the recipe was not tuned on, mean of three seeds"""
    step = 10 if options.quick else 1
    scores = {name: _scores(X[::step], y[::step]) for name, (X, y) in _generated().items()}
    scores["**mean**"] = np.mean(list(scores.values()), axis=0).tolist()
    print_table(["set", *_MODELS], ([name, *row] for name, row in scores.items()))


def _by_silhouette(X: np.ndarray) -> np.ndarray:
    runs = [cluster.KMeans(k, random_state=0).fit_predict(X) for k in range(2, 31)]
    size = min(len(X), 2000)
    return max(
        runs, key=lambda labels: silhouette_score(X, labels, sample_size=size, random_state=0)
    )


def unknown_k(options: Any) -> None:
    """Mean ARI over the sets when K is not given; ours over ten seeds, since it varies"""
    models: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "HDBSCAN": cluster.HDBSCAN(copy=True).fit_predict,
        "k-means by silhouette, k ≤ 30": _by_silhouette,
    }
    loaded = [load_set(options.data, name) for name in _groups(options)]

    def score(fit: Callable[[np.ndarray], np.ndarray]) -> float:
        return float(np.mean([ari(y, fit(X)) for X, y in loaded]))

    ours = [score(ConsensusClustering(random_state=seed).fit_predict) for seed in range(10)]
    row = [float(np.mean(ours)), min(ours), max(ours), *map(score, models.values())]
    print_table(["gpuens", "worst seed", "best seed", *models], [row])


def details(options: Any) -> None:
    """NMI (max), how confidence ranks errors (AUC), and predict; mean of three seeds"""

    def measure(X: np.ndarray, y: np.ndarray, seed: int) -> list[float]:
        model = ConsensusClustering(n_classes(y), random_state=seed)
        labels = model.fit_predict(X)
        classes = linear_sum_assignment(contingency_matrix(labels, y), maximize=True)[1]
        whole = [
            normalized_mutual_info_score(y, labels, average_method="max"),
            roc_auc_score(np.unique(y)[classes[labels]] == y, model.confidence_),
            np.mean(model.predict(X) == labels),
        ]
        half = len(X) // 2
        return [
            *whole,
            ari(y[:half], model.fit_predict(X[:half])),
            ari(y[half:], model.predict(X[half:])),
        ]

    def row(name: str) -> list[Any]:
        X, y = load_set(options.data, name)
        return [name, *np.mean([measure(X, y, seed) for seed in range(_SEEDS)], axis=0)]

    header = ["set", "NMI", "AUC", "predict = labels_", "ARI, fitted half", "ARI, new half"]
    print_table(
        header, map(row, ["iris"] if options.quick else ["pendigits", "letter", "s2", "engytime"])
    )


if __name__ == "__main__":
    run_sections(__doc__, [sets, unseen, unknown_k, details])
