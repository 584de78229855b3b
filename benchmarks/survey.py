"""Time every feature through each interface, from 200 rows to a million, on untuned data.

A peer, or a floor where no package does the job, is timed on the second size.
"""

import io
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.sparse import issparse
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin
from sklearn.neighbors import kneighbors_graph

import gpuens
from benchmarks import datasets
from benchmarks.common import duration, print_table, run_sections, seconds
from benchmarks.datasets import N_CLASSES as K
from gpuens.consensus.registry import METHODS
from gpuens.selection.select import METHODS as SELECTORS

_SIZES = (200, 20_000, 100_000, 1_000_000)
_KS = range(2, 16)


class Job(NamedTuple):
    name: str
    run: Callable[[], Any]
    peer_name: str
    peer: Callable[[], Any] | None


def _survey(options: Any, jobs_at: Callable[[int], Iterator[Job]]) -> None:
    sizes = (200, 300) if options.quick else _SIZES
    times: dict[str, list[float]] = defaultdict(list)
    peers, peer_seconds = {}, cache(partial(seconds, repeats=1, warm_up=False))
    for n in sizes:
        for name, run, peer_name, peer in jobs_at(n):
            # A first call may compile, and a GPU has kernels that only larger sizes need.
            warm_up = n == sizes[0] or gpuens.get_backend() == "cuda"
            once = seconds(run, 1, warm_up)
            times[name].append(once if once > 1 else seconds(run, 3, warm_up=False))
            if n == sizes[1] and peer:
                peers[name] = [peer_name, f"{peer_seconds(peer) / times[name][1]:.2g}×"]

    def row(name: str, own: list[float]) -> list[str]:
        missing = ["not run"] * (len(sizes) - len(own))
        growth = "" if missing else f"{own[-1] / own[-2]:.1f}×"
        return [name, *map(duration, own), *missing, growth, *peers.get(name, ["", ""])]

    header = ["feature", *(f"{n:,}" for n in sizes), "growth", "peer or floor", "ratio"]
    print_table(header, (row(*each) for each in times.items()))


def _dense(X: Any) -> np.ndarray:
    return TruncatedSVD(100, random_state=0).fit_transform(X) if issparse(X) else X


def _trees(X: Any, n_rows: int, rules: list[str]) -> None:
    distances = squareform(pairwise_distances(_dense(X)[:n_rows]), checks=False)
    for rule in rules:
        linkage(distances, rule)


def _one_spectral_run(X: Any) -> None:
    model = SpectralClustering(K, affinity="nearest_neighbors", eigen_solver="lobpcg", n_init=1)
    model.fit(_dense(X)[:10_000])


def _kmeans_at(X: Any, ks: Any) -> None:
    X = _dense(X)
    for k in ks:
        KMeans(k, n_init=1, random_state=0).fit(X)


def _on_data(make: Callable[[int], Any], n: int) -> Iterator[Job]:
    X, model = make(n)[0], gpuens.ConsensusClustering(K, random_state=0)
    restarts = "`KMeans(n_init=10)`", partial(KMeans(K, n_init=10, random_state=0).fit, X)
    yield Job("default fit", partial(model.fit, X), *restarts)
    nearest = partial(pairwise_distances_argmin, X, X[:10_000])
    yield Job("`predict`", partial(model.predict, X), "nearest of 10,000 rows", nearest)
    without_k = gpuens.ConsensusClustering(random_state=0)
    yield Job("default fit, K not given", partial(without_k.fit, X), *restarts)
    if not issparse(X):
        yield Job(
            "`kmeans`, 10 runs", partial(gpuens.kmeans, X, [K] * 10, random_state=0), *restarts
        )
    peers: dict[str, tuple[str, Callable[[], Any]]] = {
        "kmeans": ("10 `KMeans` runs", partial(_kmeans_at, X, np.linspace(K, 141, 10, dtype=int))),
        "spectral": ("one `SpectralClustering`", partial(_one_spectral_run, X)),
        "agglomerative": (
            "SciPy's trees",
            partial(_trees, X, 5000, ["ward", "average", "complete"]),
        ),
    }
    for base, peer in peers.items():
        members = partial(gpuens.generate, X, base=base, n_clusters=K, random_state=0)
        yield Job(f"50 `{base}` members", members, *peer)
    choose = partial(gpuens.choose_k, X, _KS, random_state=0)
    yield Job("`choose_k`, 2 to 15", choose, "one `KMeans` a k", partial(_kmeans_at, X, _KS))
    trees = partial(
        _trees, X, 3000, ["single", "centroid", "complete", *["average"] * 2, *["ward"] * 4]
    )
    yield Job("`MCEMS`", partial(gpuens.MCEMS(K, random_state=0).fit, X), "SciPy's trees", trees)
    # On a CPU, exact neighbours among a million wide rows take many minutes.
    if n < 10**6 or make is datasets.narrow:
        fit = partial(gpuens.Chameleon(K, random_state=0).fit, X)
        yield Job("`Chameleon`", fit, "`kneighbors_graph`", lambda: kneighbors_graph(_dense(X), 31))


def narrow(options: Any) -> None:
    """Narrow data: 10 columns"""
    _survey(options, partial(_on_data, datasets.narrow))


def wide(options: Any) -> None:
    """Wide data: 512 float32 columns"""
    _survey(options, partial(_on_data, datasets.wide))


def sparse(options: Any) -> None:
    """Sparse data: 30,000 columns"""
    _survey(options, partial(_on_data, datasets.sparse))


def _members(X: np.ndarray) -> gpuens.Ensemble:
    return gpuens.generate(X, base="kmeans", random_state=0)


def _on_labels(n: int) -> Iterator[Job]:
    X = datasets.narrow(n)[0]
    ensemble, peer = _members(X), None
    if find_spec("ccHBGF"):
        from ccHBGF import find_consensus

        find_consensus(ensemble.labels[:100], 2)  # it compiles on first use
        peer = partial(find_consensus, ensemble.labels, K, random_state=0)
    for method in sorted(METHODS):
        fuse = partial(gpuens.combine, ensemble, K, method=method, random_state=0)
        yield Job(f"`{method}`", fuse, "cchbgf", peer)
    for method in SELECTORS:
        choose = partial(gpuens.select, ensemble, K, X=X, method=method, random_state=0)
        yield Job(f"`select`, `{method}`", choose, "cchbgf", peer)


def labels(options: Any) -> None:
    """Consensus functions and selectors, on 50 k-means members of the narrow data"""
    _survey(options, _on_labels)


def _render(draw: Callable[..., Any], *arguments: Any) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    draw(*arguments, ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def _drawings(n: int) -> Iterator[Job]:
    X = datasets.narrow(n)[0]
    model = gpuens.ConsensusClustering(K, random_state=0).fit(X)
    choice = gpuens.choose_k(X, _KS, random_state=0)
    subjects: dict[str, tuple[Any, ...]] = dict.fromkeys(["scatter", "features"], (model, X))
    subjects |= dict.fromkeys(["heatmap", "dendrogram", "levels", "agreement"], (model,))
    subjects |= dict.fromkeys(["cdf", "delta_area", "pac", "tracking"], (choice,))
    floor = "empty axes", partial(_render, lambda ax: None)
    for name, arguments in subjects.items():
        yield Job(f"`{name}`", partial(_render, getattr(gpuens.plot, name), *arguments), *floor)


def plots(options: Any) -> None:
    """Plots of the narrow data, saved as PNG"""
    _survey(options, _drawings)


_SCRIPT = """import sys, pandas, sklearn.cluster
table = pandas.read_csv(sys.argv[1], index_col=0)
labels = sklearn.cluster.KMeans(12, n_init=10).fit_predict(table)
pandas.Series(labels, table.index).to_csv(sys.argv[2])"""


def _commands(n: int) -> Iterator[Job]:
    with TemporaryDirectory() as folder:
        X, ids = datasets.narrow(n)[0], [f"s{row}" for row in range(n)]
        for name, values in {"narrow.csv": X.round(5), "labels.csv": _members(X).labels}.items():
            pd.DataFrame(values, ids).add_prefix("x").to_csv(Path(folder, name))
        np.save(Path(folder, "wide.npy"), datasets.wide(n)[0])

        def python(*arguments: str) -> Callable[[], Any]:
            command = [sys.executable, *arguments]
            return partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)

        script = "pandas and `KMeans(n_init=10)`", python("-c", _SCRIPT, "narrow.csv", "out.csv")
        for command in (
            "cluster narrow.csv -k 12",
            "cluster narrow.csv -k 12 --plot a.png",
            "cluster wide.npy -k 12",
            "combine labels.csv -k 12",
            "choose-k narrow.csv",
        ):
            yield Job(
                f"`{command}`", python("-m", "gpuens", *command.split(), "-o", "out.csv"), *script
            )


def cli(options: Any) -> None:
    """The command line: a whole process, from file to file"""
    _survey(options, _commands)


if __name__ == "__main__":
    run_sections(__doc__, [narrow, wide, sparse, labels, plots, cli])
