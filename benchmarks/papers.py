"""Reproduce the published tables."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

import gpuens
from benchmarks.common import (
    ari,
    load_pool,
    load_set,
    n_classes,
    print_table,
    read_tsv,
    run_sections,
)
from gpuens.consensus.registry import METHODS

SETS = ["aggregation", "ctg", "diabetes", "ecoli", "ionosphere", "soybean", "thyroid", "yeast"]
# Du, Ding and Shao 2023, tables 2 and 3.
PAPER_ARI = {
    "lmcla": [0.9247, 0.1404, 0.0609, 0.5422, 0.1686, 0.5679, 0.5874, 0.1815],
    "eac": [0.8045, 0.1330, 0.0516, 0.4958, 0.1502, 0.5519, 0.3704, 0.1737],
    "hbgf": [0.8057, 0.1306, 0.0441, 0.4164, 0.1672, 0.5479, 0.3783, 0.1486],
    "weac": [0.8061, 0.1296, 0.0188, 0.4681, 0.1488, 0.5534, 0.4974, 0.1737],
    "gpmgla": [0.8608, 0.1378, 0.0071, 0.4719, 0.1627, 0.5473, 0.5584, 0.1671],
    "cspa": [0.5499, 0.1158, -0.0003, 0.3004, 0.1245, 0.4836, 0.1292, 0.1099],
    "hgpa": [0.6217, 0.1172, -0.0002, 0.3338, 0.0204, 0.5433, 0.1041, 0.0939],
    "mcla": [0.6126, 0.1202, -0.0003, 0.3678, 0.1636, 0.5526, 0.2714, 0.1258],
}
PAPER_NMI = [0.9315, 0.2742, 0.0247, 0.6082, 0.1225, 0.7210, 0.4839, 0.2900]


def _protocol(options: Any, methods: list[str], n_members: int, runs: range) -> np.ndarray:
    """Mean ARI and NMI by method and set: k-means members with k in [2, √n], unscaled features."""
    scores = np.empty((2, len(methods), len(SETS), len(runs[:1] if options.quick else runs)))
    for column, name in enumerate(SETS):
        X, y = load_set(options.data, name, scaled=False)
        for run in range(scores.shape[-1]):
            seed = runs[run]
            ks = 2, math.isqrt(len(X))
            ensemble = gpuens.generate(X, n_members, base="kmeans", k_range=ks, random_state=seed)
            for row, method in enumerate(methods):
                found = gpuens.combine(
                    ensemble, n_classes(y), method=method, random_state=seed
                ).labels
                nmi = normalized_mutual_info_score(y, found, average_method="geometric")
                scores[:, row, column, run] = ari(y, found), nmi
    return scores.mean(axis=-1)


def _with_mean(name: Any, scores: Any) -> list[Any]:
    return [name, *scores, float(np.mean(scores))]


def lmcla(options: Any) -> None:
    """L-MCLA on its paper's eight sets: its protocol of 20 runs with 50 members, ten times over"""
    starts = range(0, 20 if options.quick else 200, 20)
    repeats = np.array([_protocol(options, ["lmcla"], 50, range(s, s + 20))[:, 0] for s in starts])
    aris, nmis = repeats.mean(axis=0)
    rows = {"ARI": aris, "ARI, paper": PAPER_ARI["lmcla"], "NMI": nmis, "NMI, paper": PAPER_NMI}
    print_table(["", *SETS, "mean"], (_with_mean(*row) for row in rows.items()))
    print()
    for name, means in zip(["ARI", "NMI"], repeats.mean(axis=2).T, strict=True):
        print(f"Each repeat's mean {name}: {', '.join(f'{mean:.3f}' for mean in means)}.")


def sweep(options: Any) -> None:
    """L-MCLA with 10 to 100 members: ARI, mean of 10 runs"""

    def row(n_members: int) -> list[Any]:
        (aris,), (nmis,) = _protocol(options, ["lmcla"], n_members, range(10))
        return [*_with_mean(n_members, aris), nmis.mean()]

    print_table(["members", *SETS, "mean", "mean NMI"], map(row, range(10, 101, 10)))


def methods(options: Any) -> None:
    """ARI of every method on the same sets, with the L-MCLA paper's in brackets"""

    def row(method: str, scores: np.ndarray) -> list[str]:
        cells = [f"{score:.3f}" for score in _with_mean(method, scores)[1:]]
        if method in PAPER_ARI:
            paper = _with_mean(method, PAPER_ARI[method])[1:]
            cells = [f"{ours} ({theirs:.3f})" for ours, theirs in zip(cells, paper, strict=True)]
        return [f"`{method}`", *cells]

    names = sorted(METHODS)
    print_table(
        ["method", *SETS, "mean"], map(row, names, _protocol(options, names, 50, range(20))[0])
    )


def pools(options: Any) -> None:
    """NMI (max) on the pools of Huang, Wang and Lai 2018: mean of 10 draws of 10 members"""
    published = read_tsv(options.data, "pools", "published_nmi.tsv")
    names = list(published["eac"])[1:]
    loaded = [load_pool(options.data, name) for name in names]

    def scores(method: str, members: np.ndarray, y: np.ndarray) -> Iterator[float]:
        for draw in range(1 if options.quick else 10):
            table = members[:, np.random.default_rng(draw).choice(100, 10, replace=False)]
            found = gpuens.combine(table, n_classes(y), method=method, random_state=draw).labels
            yield normalized_mutual_info_score(y, found, average_method="max")

    def row(method: str) -> list[Any]:
        ours = _with_mean(f"`{method}`", [np.mean(list(scores(method, *pool))) for pool in loaded])
        paper = np.mean([float(published[method][name]) for name in names])
        return [*ours, paper, f"{ours[-1] - paper:+.3f}"]

    print_table(["method", *names, "mean", "paper", "difference"], map(row, published))


if __name__ == "__main__":
    run_sections(__doc__, [lmcla, sweep, methods, pools])
