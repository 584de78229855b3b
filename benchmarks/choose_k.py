"""How often choose_k is right, how fast it is, and how its time grows."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans

from benchmarks import common
from gpuens.stability.choose_k import choose_k

K_VALUES = range(2, 11)
SHAPES = [(300, 2), (1000, 3), (500, 10), (400, 50), (120, 2000)]
HIGHEST_KS = 8, 12, 15
COHORTS = "gbm", "yan", "srbct", "tcga_breast", "tissues", "yeoh_leukaemia"
HELD_OUT = (
    "cbmc",
    "pbmc_sorted",
    "hipc_1228",
    "satimage",
    "pendigits",
    "semeion",
    "clinc150",
    "stackoverflow",
)


def separated_blobs(
    shape: tuple[int, int], k: int, spacing: float, uneven: bool, rng: np.random.Generator
) -> np.ndarray:
    """Unit Gaussians whose two nearest centres are ``spacing`` apart, and more in many columns.

    Noise in d columns blurs a distance between n rows by about (d / n)^¼.
    """
    n, d = shape
    # Of several layouts, the most even: else two blobs would be one at the scale of the rest.
    layouts = rng.uniform(size=(30, k, d))
    centres = max(layouts, key=lambda layout: pdist(layout).min() / pdist(layout).max())
    centres *= spacing * max(1, (k * d / n) ** 0.25) / pdist(centres).min()
    shares = rng.permutation(np.geomspace(1, 4 if uneven else 1, k))
    classes = np.searchsorted(np.cumsum(shares) / shares.sum(), (np.arange(n) + 0.5) / n)
    return centres[classes] + rng.standard_normal(shape)


def _mixed(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    d = noise.shape[1]
    return noise @ rng.standard_normal((d, d), np.float32)


def _factors(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n, d = noise.shape
    return noise + rng.standard_normal((n, 2)) @ rng.standard_normal((2, d))


NOISES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "independent": lambda noise, rng: noise,
    "randomly mixed columns": _mixed,
    "two strong factors": _factors,
    "random walks": lambda noise, rng: noise.cumsum(axis=1),
    "uniform, not Gaussian": lambda noise, rng: rng.uniform(size=noise.shape),
}


def blob_cases(shape: tuple[int, int], quick: bool, seed: int) -> Iterator[tuple[np.ndarray, int]]:
    rng = np.random.default_rng([seed, *shape])
    for k, (spacing, uneven) in product(
        [3] if quick else range(2, 10), [(6, False), (8, True), (15, True)]
    ):
        yield separated_blobs(shape, k, spacing, uneven, rng), k


def _best_k(X: np.ndarray, quick: bool) -> int:
    return choose_k(X, range(2, 5) if quick else K_VALUES, random_state=0).best_k


def blobs(options: Any) -> None:
    """Separated blobs: K from 2 to 9, 6 to 15 deviations apart, sizes even or up to 4 to 1"""

    def row(shape: tuple[int, int]) -> tuple[Any, ...]:
        found = [(k, _best_k(X, options.quick)) for X, k in blob_cases(shape, options.quick, 1)]
        wrong = [f"{k} as {best}" for k, best in found if best != k]
        return "{} × {}".format(*shape), len(found) - len(wrong), len(found), ", ".join(wrong)

    shapes = [(60, 2)] if options.quick else SHAPES
    common.print_table(["data", "right", "cases", "wrong"], map(row, shapes))


def noise(options: Any) -> None:
    """Noise, where the right answer is 1"""
    shapes = [(60, 2)] if options.quick else SHAPES * 2

    def row(name: str) -> tuple[Any, ...]:
        rng = np.random.default_rng([1, len(name)])
        clouds = (NOISES[name](rng.standard_normal(shape), rng) for shape in shapes)
        return name, sum(_best_k(X, options.quick) == 1 for X in clouds), len(shapes)

    common.print_table(["noise", "right", "cases"], map(row, NOISES))


def clouds(options: Any) -> None:
    """One cloud of 2 to 200 independent columns and 50 to 500 rows: draws that give 1"""
    shapes = [(60, 3)] if options.quick else list(product([50, 150, 500], [2, 3, 5, 20, 200])) * 4
    cases: list[Any] = [*product(["normal", "uniform", "exponential", "lognormal"], ["euclidean"])]
    cases += product(["normal", "exponential"], ["cosine", "correlation"])

    def row(number: int) -> tuple[Any, ...]:
        (kind, metric), rng = cases[number], np.random.default_rng([2, number])
        choose = partial(choose_k, k_values=range(2, 9), metric=metric, random_state=rng)
        ones = sum(choose(getattr(rng, kind)(size=shape)).best_k == 1 for shape in shapes)
        return kind, metric, ones, len(shapes)

    common.print_table(["cloud", "metric", "right", "draws"], map(row, range(len(cases))))


def _in_each_range(X: np.ndarray, seed: int) -> list[int]:
    return [choose_k(X, range(2, top + 1), random_state=seed).best_k for top in HIGHEST_KS]


def _is_good(answers: list[int], n_classes: int) -> bool:
    return len(set(answers)) == 1 and answers[0] > 1 and abs(answers[0] - n_classes) <= 2


def _load_cohort(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    if name != "gbm":
        return common.load_set(data, name)
    with np.load(data / "gbm.npz") as file:
        return file["X"].astype(np.float64), file["y"]


def cohorts(options: Any) -> None:
    """Small, wide cohorts with k up to 8, 12 and 15. Good is one answer, within 2 of the classes"""
    if options.data is None or not (options.data / "gbm.npz").exists():
        print("Skipped: this needs --data, with gbm.npz beside sets/.")
        return
    seeds = range(1 if options.quick else 10)

    def row(name: str) -> tuple[Any, ...]:
        X, y = _load_cohort(options.data, name)
        found, k = [_in_each_range(X, seed) for seed in seeds], common.n_classes(y)
        good = sum(_is_good(answers, k) for answers in found)
        return name, "{} × {}".format(*X.shape), k, *found[0], f"{good} of {len(seeds)}"

    header = ["set", "shape", "classes", *(f"up to {top}" for top in HIGHEST_KS), "good seeds"]
    common.print_table(header, map(row, COHORTS[:1] if options.quick else COHORTS))


def _some_classes(y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """The rows of 2 to 6 classes, each with 15 to 40 samples."""
    classes, counts = np.unique(y[y >= 0], return_counts=True)
    large = classes[counts >= 40]
    chosen = rng.choice(large, rng.integers(2, min(6, len(large)) + 1), replace=False)
    rows = [rng.choice(np.flatnonzero(y == each), rng.integers(15, 41), False) for each in chosen]
    return np.concatenate(rows), len(chosen)


def subsets(options: Any) -> None:
    """Small cohorts drawn from sets that took no part in choosing the rule, judged likewise"""
    if options.data is None:
        print("Skipped: this needs --data.")
        return

    def row(name: str) -> tuple[Any, ...]:
        (X, y), rng = (
            common.load_set(options.data, name),
            np.random.default_rng(list(name.encode())),
        )
        draws = [_some_classes(y, rng) for _ in range(1 if options.quick else 10)]
        found = [(_in_each_range(X[rows], 0), k) for rows, k in draws]
        same, exact = (
            sum(len({*each}) == 1 for each, _ in found),
            sum({*each} == {k} for each, k in found),
        )
        return name, len(draws), same, sum(_is_good(*case) for case in found), exact

    names = [name for name in HELD_OUT if (options.data / "sets" / f"{name}.npz").exists()]
    if not names:
        print("Skipped: --data has none of these sets.")
        return
    names = names[:1] if options.quick else names
    common.print_table(["set", "draws", "one answer", "good", "exact"], map(row, names))


def _timing_data(n: int) -> np.ndarray:
    return separated_blobs((n, 20), 5, 8, False, np.random.default_rng(0))


def speed(options: Any) -> None:
    """Against consensusclustering with scikit-learn's k-means: the same k and 80% subsamples"""
    if not find_spec("consensusclustering"):
        print("Skipped: pip install consensusclustering")
        return
    from consensusclustering import ConsensusClustering

    highest, resamples = (3, 5) if options.quick else (10, 50)

    def row(n: int) -> tuple[Any, ...]:
        X = _timing_data(n)
        peer = ConsensusClustering(KMeans(n_init=1), 2, highest, resamples, 0.8, rng=0)
        job = partial(choose_k, X, range(2, highest + 1), n_resamples=resamples, random_state=0)
        ours, theirs = common.seconds(job), common.seconds(partial(peer.fit, X), 1, False)
        return n, common.duration(ours), common.duration(theirs), f"{theirs / ours:.0f}×"

    sizes = [60] if options.quick else [200, 500]
    common.print_table(["rows", "gpuens", "consensusclustering", "speed-up"], map(row, sizes))


def _time_at(n: int) -> float:
    choose_k(_timing_data(100), [2], random_state=0)
    job = partial(choose_k, _timing_data(n), K_VALUES, random_state=0)
    return common.seconds(job, 1, False)


def scaling(options: Any) -> None:
    """Time and peak memory as rows grow: 20 columns, k from 2 to 10"""

    def rows() -> Iterator[tuple[Any, ...]]:
        last = None
        for n in [100] if options.quick else [1_000, 10_000, 100_000, 1_000_000]:
            time, peak = common.in_new_process(_time_at, n)
            yield f"{n:,}", common.duration(time), f"{time / last:.1f}×" if last else "", peak
            last = time

    common.print_table(["rows", "time", "growth", "peak GB"], rows())


def real(options: Any) -> None:
    """Labelled sets of at most 9 classes, k from 2 to 10. Classes need not be clusters"""
    if options.data is None:
        print("Skipped: this needs --data.")
        return

    def row(name: str) -> tuple[Any, ...]:
        X, y = common.load_set(options.data, name)
        choice = choose_k(X, K_VALUES, random_state=0)
        return name, common.n_classes(y), choice.best_k, common.ari(y, choice.labels())

    index = common.read_tsv(options.data, "sets", "index.tsv")
    names = [name for name, entry in index.items() if int(entry["classes"]) < K_VALUES[-1]]
    names = names[:1] if options.quick else names
    common.print_table(["set", "classes", "best_k", "ARI"], map(row, names))


if __name__ == "__main__":
    common.run_sections(__doc__, [blobs, noise, clouds, cohorts, subsets, speed, scaling, real])
