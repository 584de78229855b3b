"""Time the whole pipeline beside other packages, and measure its start-up."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import gpuens
from benchmarks.common import duration, print_table, run_sections, seconds


def _blobs(n: int, d: int) -> np.ndarray:
    return make_blobs(n, d, centers=10, cluster_std=2, random_state=1)[0]


def _inertia(X: np.ndarray, labels: np.ndarray) -> float:
    sums = np.array([np.bincount(labels, column) for column in X.T])
    return float((X**2).sum() - (sums**2 / np.bincount(labels)).sum())


def members(options: Any) -> None:
    """`generate(base="kmeans")` beside a loop of default `KMeans(n_init=1)` with the same k"""
    X = _blobs(1000 if options.quick else 100_000, 32)
    generate = partial(gpuens.generate, X, base="kmeans", random_state=0)
    ours, ensemble = seconds(generate, 1), generate()
    runs = [KMeans(k, n_init=1, random_state=k) for k in ensemble.clusters_per_member]
    theirs = seconds(lambda: [run.fit(X) for run in runs], 1, warm_up=False)
    pairs = zip(ensemble.labels.T, runs, strict=True)
    excess = np.median([_inertia(X, labels) / run.inertia_ - 1 for labels, run in pairs])
    row = [f"{len(X):,} × 32", duration(ours), duration(theirs), f"{theirs / ours:.1f}×"]
    print_table(["data", "gpuens", "loop", "ratio", "median inertia"], [[*row, f"{excess:+.1%}"]])


def pyckmeans(options: Any) -> None:
    """The default fit beside pyckmeans with 50 runs"""
    if not find_spec("pyckmeans"):
        print("Skipped: pyckmeans is not installed.")
        return
    from pyckmeans import CKmeans

    def peer() -> Any:
        model = CKmeans(10, n_rep=50)
        model.fit(X)
        return model.predict(X).cl

    X = _blobs(200 if options.quick else 5000, 32)
    ours = seconds(partial(gpuens.ConsensusClustering(10, random_state=0).fit, X))
    theirs = seconds(peer, 1, warm_up=False)
    row = [f"{len(X):,} × 32", duration(ours), duration(theirs), f"{theirs / ours:.1f}×"]
    print_table(["data", "gpuens", "pyckmeans", "ratio"], [row])


def startup(options: Any) -> None:
    """A new process that fits iris"""

    def process(module: str, name: str, cache: str) -> None:
        code = (
            f"from {module} import {name}; from sklearn.datasets import load_iris; "
            f"{name}(3).fit(load_iris().data)"
        )
        caches = {"NUMBA_CACHE_DIR": cache, "CUPY_CACHE_DIR": cache}
        subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | caches)

    with tempfile.TemporaryDirectory() as cache:
        peer = seconds(partial(process, "sklearn.cluster", "KMeans", cache))
        ours = partial(process, "gpuens", "ConsensusClustering", cache)
        times = {"first time": seconds(ours, 1, False), "cached": seconds(ours, 3, False)}
    rows = ([name, duration(t), duration(peer), f"{t / peer:.1f}×"] for name, t in times.items())
    print_table(["", "gpuens", "`KMeans`", "times as long"], rows)


if __name__ == "__main__":
    run_sections(__doc__, [members, pyckmeans, startup])
