"""How often the default recipe is right, beside what people run instead."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import HDBSCAN
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks import rivals
from benchmarks.common import ari, load_set, n_classes, print_table, read_tsv, run_sections
from benchmarks.generated import KINDS, easy_problem
from benchmarks.separated import separated_problem
from gpuens import ConsensusClustering

_N_SEEDS = 3
# No choice in the recipe was made on generated problems from this seed on.
_FIRST_UNSEEN_SEED = 5_000
_BANDS = (0, 0.2, 0.4, 0.6, 0.8, 0.95, 1)
_FAR_BEHIND, _BEHIND = 0.25, 0.05


def _kinds(options: Any) -> dict[str, str]:
    index = read_tsv(options.data, "sets", "index.tsv")
    return {
        name: row["group"]
        for name, row in index.items()
        if not options.quick or int(row["n"]) < 250
    }


def _rivals(options: Any) -> list[str]:
    """The others take long to import and to compile, even for a toy."""
    return ["k-means"] if options.quick else list(rivals.installed())


def _by_kind(kinds: dict[str, str], scores: dict[str, list[float]]) -> Iterator[list[Any]]:
    """Each kind's means, and then the mean of those."""
    means = []
    for kind in dict.fromkeys(kinds.values()):
        own = [scores[name] for name in kinds if kinds[name] == kind]
        means.append(np.mean(own, axis=0))
        yield [kind, len(own), *means[-1]]
    yield ["**score**", len(kinds), *np.mean(means, axis=0)]


class Run(NamedTuple):
    labels: np.ndarray
    confidence: np.ndarray
    outlier_scores: np.ndarray
    levels: list[np.ndarray]


@cache
def _runs(data: Any, name: str, k_is_given: bool) -> list[Run]:
    """One for each seed, which also puts the rows in an order of its own."""
    X, y = load_set(data, name)
    runs = []
    for seed in range(_N_SEEDS):
        order = np.random.default_rng(seed).permutation(len(X))
        model = ConsensusClustering(n_classes(y) if k_is_given else None, random_state=seed)
        model, back = model.fit(X[order]), np.argsort(order)
        levels = [] if k_is_given else [level[back] for level in model.levels_]
        runs.append(
            Run(model.labels_[back], model.confidence_[back], model.outlier_scores_[back], levels)
        )
    return runs


def rival_score(data: Any, name: str, rival: str) -> float:
    X, y = load_set(data, name)
    return ari(y, rivals.installed()[rival](X, n_classes(y)))


def _our_score(data: Any, name: str, k_is_given: bool = True) -> float:
    y = load_set(data, name)[1]
    return float(np.mean([ari(y, run.labels) for run in _runs(data, name, k_is_given)]))


def sets(options: Any) -> None:
    """ARI with the true K: ours is the mean of three seeds, and each rival has one"""
    kinds, names = _kinds(options), _rivals(options)
    scores = {
        name: [_our_score(options.data, name), *(rival_score(options.data, name, n) for n in names)]
        for name in kinds
    }
    print_table(["set", "gpuens", *names], ([name, *row] for name, row in scores.items()))
    print()
    print_table(["kind", "sets", "gpuens", *names], _by_kind(kinds, scores))
    behind = [name for name, (ours, *theirs) in scores.items() if ours < max(theirs) - _FAR_BEHIND]
    print(f"\nOver {_FAR_BEHIND} behind the best rival: {', '.join(behind) or 'none'}.")


def steadiness(options: Any) -> None:
    """Mean ARI between two seeds, each with the rows in an order of its own"""

    def between(k_is_given: bool) -> float:
        pairs = (
            pair
            for name in _kinds(options)
            for pair in combinations(_runs(options.data, name, k_is_given), 2)
        )
        return float(np.mean([ari(one.labels, other.labels) for one, other in pairs]))

    print_table(["K given", "K not given"], [[between(True), between(False)]])


def _is_right(y: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For the rows that have a class, once clusters are matched to classes one to one."""
    found, classes = (np.unique(each[y >= 0], return_inverse=True)[1] for each in (labels, y))
    clusters, matches = linear_sum_assignment(contingency_matrix(found, classes), maximize=True)
    class_of = np.full(found.max() + 1, -1)
    class_of[clusters] = matches
    return class_of[found] == classes


def confidence(options: Any) -> None:
    """The share of rows in each band of confidence, and how many of those are right"""
    columns, aucs = [], []
    for k_is_given in True, False:
        rows, right, own = np.zeros(len(_BANDS) - 1), np.zeros(len(_BANDS) - 1), []
        for name in _kinds(options):
            y = load_set(options.data, name)[1]
            for run in _runs(options.data, name, k_is_given):
                is_right, values = _is_right(y, run.labels), run.confidence[y >= 0].clip(0, 1)
                rows += np.histogram(values, _BANDS)[0] / len(values)
                right += np.histogram(values[is_right], _BANDS)[0] / len(values)
                # With hardly a wrong label, there is nothing to rank.
                if is_right.mean() < 0.98:
                    own.append(roc_auc_score(is_right, values))
        columns += [rows / rows.sum(), right / np.maximum(rows, 1e-9)]
        aucs += ["", np.mean(own or 1.0)]
    bands = [f"{low} to {high}" for low, high in pairwise(_BANDS)]
    header = ["confidence", "K given: rows", "right", "K not given: rows", "right"]
    print_table(header, [*zip(bands, *columns, strict=True), ["mean AUC", *aucs]])


def unknown_k(options: Any) -> None:
    """ARI when K is not given, and that of the best of the levels: mean of three seeds"""

    def both(name: str) -> list[float]:
        y, runs = load_set(options.data, name)[1], _runs(options.data, name, False)
        best = [max(ari(y, level) for level in run.levels) for run in runs]
        return [_our_score(options.data, name, False), float(np.mean(best))]

    kinds = _kinds(options)
    print_table(
        ["kind", "sets", "`labels_`", "best of `levels_`"],
        _by_kind(kinds, {name: both(name) for name in kinds}),
    )
    ones = [name for name in kinds if not _runs(options.data, name, False)[0].labels.any()]
    print(f"\nOne cluster on the first seed: {', '.join(ones) or 'none'}.")


def outliers(options: Any) -> None:
    """On sets with noise rows, K not given: the scores' AUC, and the shares that score above 0.5"""

    def row(name: str) -> list[Any]:
        is_noise, runs = load_set(options.data, name)[1] < 0, _runs(options.data, name, False)
        scores = np.array([run.outlier_scores for run in runs])
        auc = np.mean([roc_auc_score(is_noise, own) for own in scores])
        return [name, auc, np.mean(scores[:, is_noise] > 0.5), np.mean(scores[:, ~is_noise] > 0.5)]

    names = [name for name in _kinds(options) if load_set(options.data, name)[1].min() < 0]
    if not names:
        print("Skipped: no set has noise rows.")
        return
    print_table(["set", "AUC", "of the noise", "of the rest"], map(row, names))


def _unseen_seeds(options: Any, count: int) -> range:
    return range(_FIRST_UNSEEN_SEED, _FIRST_UNSEEN_SEED + (1 if options.quick else count))


def easy(options: Any) -> None:
    """ARI on generated problems, beside HDBSCAN for curves and k-means for the rest"""

    def both(kind: str, seed: int) -> tuple[float, float]:
        X, y = easy_problem(kind, seed, 600 if options.quick else 12_000)
        ours = ConsensusClustering(n_classes(y), random_state=seed).fit_predict(X)
        if kind == "curves":
            return ari(y, ours), ari(y, HDBSCAN(15, copy=True).fit_predict(X))
        return ari(y, ours), ari(y, rivals.kmeans(X, n_classes(y)))

    def row(kind: str) -> list[Any]:
        ours, theirs = np.array([both(kind, seed) for seed in _unseen_seeds(options, 40)]).T
        wins, losses = (ours > theirs + _BEHIND).sum(), (ours < theirs - _BEHIND).sum()
        return [kind, len(ours), ours.mean(), theirs.mean(), wins, losses, (theirs - ours).max()]

    header = ["kind", "problems", "gpuens", "baseline", f"ahead by {_BEHIND}", "behind by that"]
    print_table([*header, "worst loss"], map(row, KINDS))


def separated(options: Any) -> None:
    """Problems in which every distance within a cluster is below every distance between clusters"""

    def is_exact(seed: int, k_is_given: bool) -> bool:
        X, y = separated_problem(seed, 300 if options.quick else 30_000, is_plain=not k_is_given)
        model = ConsensusClustering(n_classes(y) if k_is_given else None, random_state=seed)
        return ari(y, model.fit_predict(X)) == 1

    seeds = _unseen_seeds(options, 100)
    counts = [sum(is_exact(seed, k_is_given) for seed in seeds) for k_is_given in (True, False)]
    print_table(["problems", "exact with K", "exact without"], [[len(seeds), *counts]])


def clouds(options: Any) -> None:
    """How often one cloud of 100 to 10,000 rows and 2 to 200 columns is found to be one cluster"""

    def is_one(cloud: str, seed: int) -> bool:
        rng = np.random.default_rng(seed)
        n, d = np.exp(rng.uniform(np.log([100, 2]), np.log([10_000, 201]))).astype(int)
        X = getattr(rng, cloud)(size=(200 if options.quick else n, d))
        return ConsensusClustering(random_state=seed).fit(X).n_clusters_ == 1

    seeds = _unseen_seeds(options, 100)
    rows = (
        [cloud, len(seeds), sum(is_one(cloud, seed) for seed in seeds)]
        for cloud in ("normal", "uniform", "exponential")
    )
    print_table(["cloud", "draws", "one cluster"], rows)


if __name__ == "__main__":
    run_sections(
        __doc__, [sets, steadiness, confidence, unknown_k, outliers, easy, separated, clouds]
    )
