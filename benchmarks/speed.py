"""Time gpuens beside its fastest peers, in one run, on whichever back end is active."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import gpuens
from benchmarks import peers_cpu, peers_cuda
from benchmarks.common import duration, load_pool, print_table, run_sections, seconds
from gpuens import backend

_HEADER = ["job", "gpuens", "peer", "its time", "ratio"]
_ITERATIONS = 20


def _on_gpu() -> bool:
    return backend.get_backend() == "cuda"


def _has(*modules: str) -> bool:
    missing = [module for module in modules if not find_spec(module)]
    if missing:
        print(f"| skipped a peer: {' and '.join(missing)} not installed |")
    return not missing


def _row(job: str, ours: float, name: str, peer: Callable[[], Any]) -> list[str]:
    theirs = seconds(peer, 3 if _on_gpu() else 1, warm_up=_on_gpu())
    return [job, duration(ours), name, duration(theirs), f"{theirs / ours:.3g}×"]


def _blobs(n: int, d: int) -> np.ndarray:
    return make_blobs(n, d, centers=10, cluster_std=2, random_state=0)[0].astype(np.float32)


def _members(n: int, m: int, highest_k: int) -> np.ndarray:
    X = make_blobs(n, 16, centers=10, cluster_std=6, random_state=0)[0]
    return gpuens.generate(X, m, base="kmeans", k_range=(2, highest_k), random_state=0).labels


def _pool(options: Any, name: str, generated: tuple[int, int, int]) -> tuple[str, np.ndarray]:
    """50 members of a published pool, or generated ones when there is no data folder."""
    if options.data and not options.quick:
        return f"`{name}`", gpuens.Ensemble(load_pool(options.data, name)[0][:, :50]).labels
    n, m, k = (130, 4, 5) if options.quick else generated
    return f"n = {n:,}, m = {m}, k ≤ {k}", _members(n, m, k)


def coassociation(options: Any) -> None:
    """Co-association, float32, left on the back end"""

    def rows() -> Iterator[list[str]]:
        name, labels = _pool(options, "lr", (50_000, 100, 223) if _on_gpu() else (20_000, 50, 141))
        ensemble, xp = gpuens.Ensemble(labels), backend.active().xp
        time = seconds(partial(ensemble.coassociation, on_device=True), 7)
        yield _row(
            name, time, "filling the output", lambda: xp.empty((len(labels),) * 2, "f").fill(0)
        )
        if not _on_gpu():
            peer = partial(peers_cpu.sparse_coassociation, peers_cpu.incidence(labels))
            yield _row(name, time, "SciPy `(H @ H.T).toarray()`", peer)
        elif _has("torch"):
            H = peers_cuda.one_hot(labels)
            yield _row(name, time, "cuBLAS one-hot product, float16", lambda: H @ H.T)

    print_table(_HEADER, rows())


def wct(options: Any) -> None:
    """WCT; gpuens starts from the labels, and its peers from the Jaccard matrix"""
    name, labels = _pool(options, "lr", (50_000, 100, 200) if _on_gpu() else (20_000, 50, 141))
    ensemble = gpuens.Ensemble(labels)
    jaccard = ensemble.jaccard(on_device=True)
    name = f"{name}: {len(jaccard):,} clusters, {float((jaccard > 0).mean()):.0%} non-zero"
    time = seconds(partial(ensemble.wct, on_device=True), 5)
    peers = {"loop over centres": partial(peers_cpu.wct_by_centres, jaccard, backend.active().xp)}
    if _on_gpu() and not options.quick:
        peers["CuPy ReductionKernel"] = partial(peers_cuda.wct_fused, jaccard)
    print_table(_HEADER, (_row(name, time, *peer) for peer in peers.items()))


def _starts(X: np.ndarray, steps: int, highest_k: int, repeats: int = 1) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    ks = np.linspace(2, highest_k, steps, dtype=int).repeat(repeats)
    return [X[rng.choice(len(X), k, replace=False)] for k in ks]


def _our_kmeans(X: Any, starts: list[np.ndarray]) -> np.ndarray:
    sizes = [len(start) for start in starts]
    return gpuens.kmeans(X, sizes, init=starts, max_iter=_ITERATIONS, tol=0).inertia


def kmeans(options: Any) -> None:
    """K-means, float32: the same starting centres, 20 iterations, k evenly from 2 up"""
    on_gpu = _on_gpu() and not options.quick
    rows = list(_against_flash_kmeans() if on_gpu else _against_sklearn(options))
    print_table(["data", "n", "d", "runs", "k up to", *_HEADER[1:], "inertia differs by"], rows)
    if not on_gpu:
        ratios = [float(row[-2].rstrip("×")) for row in rows]
        print(f"\nGeometric mean {gmean(ratios):.2f}×, lowest {min(ratios):.2f}×")


def _against_sklearn(options: Any) -> Iterator[list[Any]]:
    shapes = [(n, d) for n in (2_000, 20_000, 100_000) for d in (2, 16, 64, 256)]
    for n, d in [(100, 3)] if options.quick else shapes:
        noise = np.random.default_rng(0).standard_normal((n, d), np.float32)
        for kind, X in {"blobs": _blobs(n, d), "noise": noise}.items():
            starts = _starts(X, 3 if options.quick else 20 if n * d < 2e6 else 8, math.isqrt(n))
            inertia: dict[str, np.ndarray] = {}
            ours = partial(_keep, inertia, "ours", _our_kmeans, X, starts)
            peer = partial(_keep, inertia, "peer", peers_cpu.kmeans_loop, X, starts, _ITERATIONS)
            small = n * d < 5e5
            time, theirs = (seconds(job, 3 if small else 1, small) for job in (ours, peer))
            gap = np.abs(inertia["ours"] / inertia["peer"] - 1).max()
            yield [
                kind, f"{n:,}", d, len(starts), len(starts[-1]), duration(time), "scikit-learn",
                duration(theirs), f"{theirs / time:.3g}×", f"{gap:.0e}",
            ]  # fmt: skip


def _keep(results: dict[str, Any], key: str, job: Callable[..., Any], *arguments: Any) -> None:
    results[key] = job(*arguments)


def _against_flash_kmeans() -> Iterator[list[Any]]:
    if not _has("torch", "flash_kmeans"):
        return
    for n, d, highest_k in (10**6, 32, 100), (10**6, 32, 1000), (200_000, 128, 100):
        host = _blobs(n, d)
        # flash-kmeans compiles once for each k, and batches the runs that share one.
        X, starts = backend.active().to_device(host), _starts(host, 5, highest_k, repeats=10)
        results: dict[str, Any] = {}
        time = seconds(partial(_keep, results, "ours", _our_kmeans, X, starts))
        for precision in "tf32x3", "tf32":
            peer = partial(
                _keep, results, "peer", peers_cuda.flash_kmeans_loop, X, starts, _ITERATIONS
            )
            with peers_cuda.triton_precision(precision):
                theirs = seconds(peer, 1)
            gap = abs(_inertia(X, results["peer"][-1]) / results["ours"][-1] - 1)
            yield [
                "blobs", f"{n:,}", d, 50, highest_k, duration(time), f"flash-kmeans, {precision}",
                duration(theirs), f"{theirs / time:.3g}×", f"{gap:.0e}",
            ]  # fmt: skip


def _inertia(X: Any, centres: Any) -> float:
    X, centres = X.astype(np.float64), backend.active().to_device(centres, np.float64)
    return float(
        (X * X).sum() + ((centres * centres).sum(axis=1) - 2 * X @ centres.T).min(axis=1).sum()
    )


def consensus(options: Any) -> None:
    """Consensus functions, from a table of labels on the host to labels on the host"""

    def rows() -> Iterator[list[str]]:
        for pool, n, k in ("pd", 10_992, 10), ("lr", 20_000, 26):
            name, labels = _pool(options, pool, (n, 50, math.isqrt(n)))
            k = 2 if options.quick else k
            for method in "eac", "lwea", "hbgf":
                time = seconds(partial(gpuens.combine, labels, k, method=method, random_state=0))
                job = f"`{method}`, {name}"
                if method != "hbgf" and _has("fastcluster"):
                    peer = partial(peers_cpu.sparse_linkage, labels, k, method == "lwea")
                    yield _row(job, time, "SciPy sparse + fastcluster", peer)
                elif method == "hbgf" and _has("ccHBGF"):
                    from ccHBGF import find_consensus

                    find_consensus(labels[:100], 2)  # it compiles on first use
                    yield _row(
                        job, time, "cchbgf", partial(find_consensus, labels, k, random_state=0)
                    )

    print_table(_HEADER, rows())


def exact_linkage(options: Any) -> None:
    """`eac` with no representatives, from labels on the back end"""
    n = 100 if options.quick else 50_000 if _on_gpu() else 30_000
    rng = np.random.default_rng(0)
    shape = n, 30
    noisy = np.where(rng.random(shape) < 0.4, rng.integers(0, 8, shape), np.arange(n)[:, None] % 8)
    tables = {"k-means members": _members(n, 50, math.isqrt(n)), "noisy labels": noisy}

    def row(name: str) -> list[str]:
        ensemble = gpuens.Ensemble(tables[name])
        time = seconds(partial(gpuens.combine, ensemble, 8, method="eac", max_exact=n), 1)
        return [name, f"{n:,}", f"{len(np.unique(ensemble.labels, axis=0)):,}", duration(time)]

    print_table(["table", "n", "distinct rows", "time"], map(row, tables))


def fit(options: Any) -> None:
    """`ConsensusClustering(10).fit` on blobs in host memory"""
    shapes = [(200, 8), (20_000, 32), (100_000, 32), (10**6, 32)] + [(10**7, 32)] * _on_gpu()

    def rows() -> Iterator[list[str]]:
        for n, d in [(60, 2)] if options.quick else shapes:
            X = np.tile(_blobs(min(n, 10**6), d), (max(1, n // 10**6), 1))
            X += np.random.default_rng(0).random((n, 1), np.float32)
            model = gpuens.ConsensusClustering(
                10, n_members=3 if options.quick else 50, random_state=0
            )
            time = seconds(partial(model.fit, X), 3 if n < 10**6 else 1)
            peer = partial(KMeans(10, n_init=10, random_state=0).fit, X)
            theirs = seconds(peer, 1, warm_up=n < 10**5) if n <= 10**6 else math.nan
            cells = [duration(theirs), f"{theirs / time:.3g}×"] if theirs > 0 else ["not run", ""]
            yield [f"{n:,} × {d}", duration(time), "`KMeans(10, n_init=10)`, CPU", *cells]

    print_table(_HEADER, rows())


def main() -> None:
    run_sections(__doc__, [coassociation, wct, kmeans, consensus, exact_linkage, fit])


if __name__ == "__main__":
    main()
