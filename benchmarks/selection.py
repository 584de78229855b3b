"""What selecting members is worth on spoiled and on clean pools."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs

import gpuens
from benchmarks.common import (
    ari,
    load_set,
    n_classes,
    print_table,
    read_tsv,
    run_sections,
)
from gpuens.selection.select import select

SCRAMBLED_SHARE = 0.7
MAX_ROWS = 3_000
# A name, the method, and whether it sees X.
SELECTORS: list[tuple[str, Any, bool]] = [
    ("hybrid", "hybrid", True),
    ("hybrid without X", "hybrid", False),
    *((name, name, False) for name in ("spec", "relief", "mrmr", "disr")),
    ("biweight", "biweight", True),
]


def _pools(options: Any, n_members: int, base: Any) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """Each set, cut to `MAX_ROWS` rows, and a table of members with k from 2 to 2K."""
    if options.quick:
        sets: Any = [make_blobs(90, random_state=0)]
        n_members = 12
    else:
        sets = (
            load_set(options.data, name) for name in read_tsv(options.data, "sets", "index.tsv")
        )
    for X, y in sets:
        X, y = X[:MAX_ROWS], y[:MAX_ROWS]
        k_range = 2, 2 * n_classes(y)
        yield X, y, gpuens.generate(X, n_members, base=base, k_range=k_range, random_state=0).labels


def _consensus_ari(table: np.ndarray, members: np.ndarray, y: np.ndarray) -> float:
    consensus = gpuens.combine(table[:, members], n_classes(y), method="ncut", random_state=0)
    return ari(y, consensus.labels)


def _picks(table: np.ndarray, X: Any, y: Any, keep: float) -> dict[str, np.ndarray]:
    pick = partial(select, gpuens.Ensemble(table), n_classes(y), keep=keep, random_state=0)
    return {name: pick(method=method, X=X if sees else None) for name, method, sees in SELECTORS}


def _with_baselines(
    picks: dict[str, np.ndarray], n_members: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    random = rng.choice(n_members, len(picks["hybrid"]), replace=False)
    return {**picks, "a random pick": random, "all members": np.arange(n_members)}


def _versus(aris: list[float], others: list[float]) -> str:
    gains = np.subtract(aris, others)
    return f"{(gains > 0.005).sum()} / {(gains < -0.005).sum()}"


def spoiled(options: Any) -> None:
    """Keeping a third of 60 k-means members, of which half are 70% scrambled"""
    rng = np.random.default_rng(0)
    sound: dict[str, list[float]] = {}
    aris: dict[str, list[float]] = {}
    same: dict[str, list[bool]] = {}
    for X, y, clean in _pools(options, 60, "kmeans"):
        n_labels = clean.max(axis=0) + 1
        is_sound = rng.permutation(len(n_labels)) % 2 == 0
        hit = (rng.random(clean.shape) < SCRAMBLED_SHARE) & ~is_sound
        table = np.where(hit, rng.integers(0, n_labels, clean.shape), clean)
        renamed = [rng.permutation(k)[column] for k, column in zip(n_labels, table.T, strict=True)]
        picks = _picks(table, X, y, 1 / 3)
        for name, members in _picks(np.transpose(renamed), X, y, 1 / 3).items():
            same.setdefault(name, []).append(np.array_equal(members, picks[name]))
        for name, members in _with_baselines(picks, len(n_labels), rng).items():
            sound.setdefault(name, []).append(is_sound[members].mean())
            aris.setdefault(name, []).append(_consensus_ari(table, members, y))
    header = ["pick", "sound, mean", "sound, worst set", "mean ARI", "wins / loses to random"]
    print_table(
        [*header, "same after renaming"],
        (
            [name, f"{np.mean(sound[name]):.0%}", f"{min(sound[name]):.0%}", np.mean(own),
             _versus(own, aris["a random pick"]),
             f"{sum(same[name])} of {len(own)}" if name in same else ""]
            for name, own in aris.items()
        ),
    )  # fmt: skip


def clean(options: Any) -> None:
    """Keeping 30 of 100 sound members, each k-means or spectral"""
    rng = np.random.default_rng(0)
    aris: dict[str, list[float]] = {}
    for X, y, table in _pools(options, 100, ["kmeans", "spectral"]):
        for name, members in _with_baselines(_picks(table, X, y, 0.3), table.shape[1], rng).items():
            aris.setdefault(name, []).append(_consensus_ari(table, members, y))
    print_table(
        ["pick", "mean ARI", "wins / loses to random", "wins / loses to all members"],
        (
            [name, np.mean(own), *(_versus(own, aris[to]) for to in list(aris)[-2:])]
            for name, own in aris.items()
        ),
    )


if __name__ == "__main__":
    run_sections(__doc__, [spoiled, clean])
