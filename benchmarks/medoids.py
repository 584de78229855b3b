"""K-medoids members beside FasterPAM, from the kmedoids package if that is installed."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import pairwise_distances

import gpuens
from benchmarks.common import duration, print_table, run_sections, seconds

N_RUNS = 20


def _cost(distances: np.ndarray, labels: np.ndarray) -> float:
    clusters = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return sum(float(distances[np.ix_(rows, rows)].sum(axis=1).min()) for rows in clusters)


def _row(n: int, k: int) -> list[Any]:
    X = make_blobs(n, 16, centers=8, cluster_std=3, random_state=0)[0].astype(np.float32)

    def ours() -> Any:
        return gpuens.generate(X, N_RUNS, base="pam", k_range=(k, k), random_state=0).labels.T

    def theirs() -> Any:
        from kmedoids import fasterpam

        matrix = pairwise_distances(X)
        return [fasterpam(matrix, k, random_state=seed, n_cpu=1).labels for seed in range(N_RUNS)]

    distances, cells = pairwise_distances(X), [f"{n:,}", str(k)]
    for job in [ours, theirs] if find_spec("kmedoids") else [ours]:
        cost = np.mean([_cost(distances, labels) for labels in job()]) / n
        cells += [duration(seconds(job, 1, False)), f"{cost:.3f}"]
    return cells + ["skipped"] * (6 - len(cells))


def pam(options: Any) -> None:
    """20 runs on 16 columns, distances included. The peer has one thread: set OMP_NUM_THREADS=1"""

    def rows() -> Iterator[list[Any]]:
        for n in [100] if options.quick else [1_000, 5_000]:
            yield from (_row(n, k) for k in (8, 50))

    print_table(["rows", "k", "gpuens", "mean distance", "FasterPAM", "mean distance"], rows())


if __name__ == "__main__":
    run_sections(__doc__, [pam])
