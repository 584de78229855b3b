"""Every consensus function at a million samples, and what representatives cost in quality."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

import gpuens
from benchmarks.common import (
    ari,
    duration,
    in_new_process,
    load_pool,
    n_classes,
    print_table,
    run_sections,
)
from gpuens.consensus.registry import METHODS
from gpuens.consensus.solution import N_REPRESENTATIVES


def noisy_labels(n: int, noise: float = 0.4) -> tuple[np.ndarray, np.ndarray]:
    """30 members that copy eight equal classes, but for a share of random labels."""
    rng = np.random.default_rng(0)
    classes = rng.permutation(n) % 8
    table = rng.integers(0, 8, (n, 30))
    for column in table.T:
        np.copyto(column, classes, where=rng.random(n) >= noise)
    return table, classes


def _run(method: str, sizes: list[int]) -> list[tuple[float, float]]:
    results = []
    for n in sizes:
        table, classes = noisy_labels(n)
        start = perf_counter()
        labels = gpuens.combine(table, 8, method=method, random_state=0).labels
        results.append((perf_counter() - start, ari(classes, labels)))
    return results


def million(options: Any) -> None:
    """30 members with 40% of labels random, eight equal classes; memory is the whole process's"""
    n = 1000 if options.quick else 1_000_000

    def row(method: str) -> list[Any]:
        (_, (small, _), (large, score)), peak = in_new_process(_run, method, [500, n // 10, n])
        times = duration(small), duration(large), f"{large / small:.1f}×"
        return [f"`{method}`", *times, score, f"{peak:.2f} GB"]

    header = ["method", f"{n // 10:,}", f"{n:,}", "growth", "ARI", "peak memory"]
    print_table(header, map(row, sorted(METHODS)))


def representatives(options: Any) -> None:
    """NMI (max) when exact, and on representatives; 50 members of a pool, mean of 3 seeds"""

    def rows() -> Iterator[list[Any]]:
        for method in sorted(name for name, method in METHODS.items() if method.max_exact):
            cells = []
            for pool in "pd", "lr":
                members, y = load_pool(options.data, pool)
                ensemble = gpuens.Ensemble(members[:, :50])
                for limit, seeds in (
                    (len(y), 1),
                    (N_REPRESENTATIVES, 3),
                    (N_REPRESENTATIVES // 4, 3),
                ):
                    found = (
                        gpuens.combine(
                            ensemble,
                            n_classes(y),
                            method=method,
                            max_exact=limit,
                            random_state=seed,
                        )
                        for seed in range(seeds)
                    )
                    nmis = [
                        normalized_mutual_info_score(y, f.labels, average_method="max")
                        for f in found
                    ]
                    cells.append(float(np.mean(nmis)))
            yield [f"`{method}`", *cells]

    kinds = "exact", f"{N_REPRESENTATIVES:,}", f"{N_REPRESENTATIVES // 4:,}"
    print_table(
        ["method", *(f"`{pool}` {kind}" for pool in ("pd", "lr") for kind in kinds)], rows()
    )


if __name__ == "__main__":
    run_sections(__doc__, [million, representatives])
