"""How often the default recipe is right, beside what people run instead."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import Any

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


@cache
def _runs(data: Any, name: str, k_is_given: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """Labels and confidence for each seed, which also puts the rows in an order of its own."""
    X, y = load_set(data, name)
    runs = []
    for seed in range(_N_SEEDS):
        order = np.random.default_rng(seed).permutation(len(X))
        model = ConsensusClustering(n_classes(y) if k_is_given else None, random_state=seed)
        model.fit(X[order])
        runs.append((model.labels_[np.argsort(order)], model.confidence_[np.argsort(order)]))
    return runs


def rival_score(data: Any, name: str, rival: str) -> float:
    X, y = load_set(data, name)
    return ari(y, rivals.installed()[rival](X, n_classes(y)))


def _our_score(data: Any, name: str, k_is_given: bool = True) -> float:
    y = load_set(data, name)[1]
    return float(np.mean([ari(y, labels) for labels, _ in _runs(data, name, k_is_given)]))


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
    """With the true K: ARI between seeds, and how confidence ranks right labels above wrong ones"""
    between, aucs = [], []
    for name in _kinds(options):
        y, runs = load_set(options.data, name)[1], _runs(options.data, name, True)
        between += [ari(one[0], other[0]) for one, other in combinations(runs, 2)]
        for labels, confidence in runs:
            found, classes = (
                np.unique(each[y >= 0], return_inverse=True)[1] for each in (labels, y)
            )
            matched = linear_sum_assignment(contingency_matrix(found, classes), maximize=True)
            is_right = matched[1][found] == classes
            # With hardly a wrong label, there is nothing to rank.
            if is_right.mean() < 0.98:
                aucs.append(roc_auc_score(is_right, confidence[y >= 0]))
    print_table(["mean ARI between seeds", "mean AUC"], [[np.mean(between), np.mean(aucs or 1.0)]])


def unknown_k(options: Any) -> None:
    """ARI when K is not given, mean of three seeds"""
    kinds = _kinds(options)
    scores = {name: [_our_score(options.data, name, False)] for name in kinds}
    print_table(["kind", "sets", "gpuens"], _by_kind(kinds, scores))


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
    seeds, exact = _unseen_seeds(options, 100), 0
    for seed in seeds:
        X, y = separated_problem(seed, 300 if options.quick else 30_000)
        exact += ari(y, ConsensusClustering(n_classes(y), random_state=seed).fit_predict(X)) == 1
    print_table(["problems", "solved exactly"], [[len(seeds), exact]])


if __name__ == "__main__":
    run_sections(__doc__, [sets, steadiness, unknown_k, easy, separated])
