"""The neighbour search and the Leiden batch, beside pynndescent and igraph where installed."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

from benchmarks.common import duration, load_set, print_table, run_sections, seconds
from gpuens import backend
from gpuens.backend import Array
from gpuens.solvers.frame import Frame
from gpuens.solvers.leiden import leiden
from gpuens.solvers.neighbour_graphs import MOST_NEIGHBOURS, Graph, NeighbourGraphs
from gpuens.solvers.neighbour_index import NeighbourIndex, approximate_neighbours
from gpuens.solvers.neighbours import nearest_neighbours

_SETS = ("letter", "clinc150", "stackoverflow", "hipc_1228", "mnist")
_MOST_AXES = 100
_K = 15
_CHECKED_ROWS = 1000
_ABSENT = ["not installed", "", ""]


def _framed(X: np.ndarray) -> Array:
    on_device = backend.active().to_device(X)
    return Frame.around(on_device, len(X)).enter(on_device)


def _surface(n: int) -> Array:
    """A curved surface of 8 dimensions in 32."""
    rng = np.random.default_rng(0)
    return _framed(np.sin(rng.random((n, 8), np.float32) @ rng.normal(size=(8, 32))))


def _problems(options: Any) -> Iterator[tuple[str, Array]]:
    """Real sets, or generated ones when there is no data folder."""
    if options.quick or not options.data:
        for n in [200] if options.quick else [20_000, 100_000]:
            yield f"surface, {n:,} × 32", _surface(n)
        return
    for name in _SETS:
        X = load_set(options.data, name, scaled=False)[0]
        if X.shape[1] > _MOST_AXES:
            X = PCA(_MOST_AXES, random_state=0).fit_transform(X)
        yield f"`{name}`, {len(X):,} × {X.shape[1]}", _framed(X)


def _timed(job: Callable[[], Any], warm_up: bool = True) -> tuple[Any, float]:
    results = []
    time = seconds(lambda: results.append(job()), 1, warm_up)
    return results[-1], time


def _recall(points: Array, queries: Array, listed: np.ndarray) -> float:
    """The share of the first queries' listed points that are as near as the true last one."""
    ops, listed = backend.active(), listed[:_CHECKED_ROWS]
    asking = queries[: len(listed)]
    squared = np.square(ops.to_host(points)[listed] - ops.to_host(asking)[:, None]).sum(axis=2)
    k = listed.shape[1] + (queries is points)
    limits = ops.to_host(nearest_neighbours(points, k, asking)[1])[:, -1:]
    return float((squared <= 1.0001 * limits).mean())


def _our_search(points: Array) -> tuple[float, float]:
    (listed, _), time = _timed(partial(approximate_neighbours, points, _K))
    return _recall(points, points, backend.active().to_host(listed)), time


def _descent(points: Array, target: float) -> tuple[float, float]:
    """pynndescent's recall and time, with lists just long enough to come within 0.01 of ours."""
    search = partial(import_module("pynndescent").NNDescent, n_jobs=-1)
    host = backend.active().to_host(points)
    search(host, n_neighbors=_K)  # it compiles on first use
    for length in _K + 1, 20, 25, 32:
        index, time = _timed(partial(search, host, n_neighbors=length), warm_up=False)
        recall = _recall(points, points, index.neighbor_graph[0][:, 1 : _K + 1])
        if recall >= target - 0.01:
            break
    return recall, time


def neighbours(options: Any) -> None:
    """Every row's 15 nearest neighbours"""

    def row(name: str, points: Array) -> list[Any]:
        recall, ours = _our_search(points)
        if not find_spec("pynndescent"):
            return [name, duration(ours), recall, *_ABSENT]
        its_recall, theirs = _descent(points, recall)
        return [name, duration(ours), recall, duration(theirs), its_recall, f"{theirs / ours:.1f}×"]

    header = ["data", "gpuens", "recall", "pynndescent", "its recall", "ratio"]
    print_table(header, (row(*problem) for problem in _problems(options)))


def growth(options: Any) -> None:
    """The same search on more and more rows of a surface of 8 dimensions in 32"""

    def row(n: int) -> list[Any]:
        recall, time = _our_search(_surface(n))
        return [f"{n:,}", duration(time), recall]

    sizes = [100, 200] if options.quick else [10_000, 100_000, 1_000_000]
    print_table(["rows", "time", "recall"], map(row, sizes))


def landmarks(options: Any) -> None:
    """The nearest of 40,000 landmarks, for each of 1,000,000 × 32 rows"""
    n, n_landmarks = (300, 100) if options.quick else (1_000_000, 40_000)

    def rows() -> Iterator[list[Any]]:
        blobs = _framed(make_blobs(n, 32, centers=10, cluster_std=2, random_state=0)[0])
        for name, points in ("surface", _surface(n)), ("Gaussian blobs", blobs):
            index = NeighbourIndex.build(points[-n_landmarks:])
            for n_probes in 1, 4, 16:
                (listed, _), time = _timed(partial(index.nearest, points, 1, n_probes))
                recall = _recall(points[-n_landmarks:], points, backend.active().to_host(listed))
                yield [name, n_probes, duration(time), recall]

    print_table(["data", "probes", "time", "recall"], rows())


def _mean_modularity(graph: Graph, members: np.ndarray, resolutions: np.ndarray) -> float:
    shares = graph.weights / graph.weights.sum(dtype=np.float64)
    scores = [
        shares[labels[graph.rows] == labels[graph.columns]].sum()
        - resolution * np.square(np.bincount(labels[graph.rows], shares)).sum()
        for labels, resolution in zip(members, resolutions, strict=True)
    ]
    return float(np.mean(scores))


def _igraph_loop(graph: Graph, resolutions: np.ndarray) -> tuple[np.ndarray, float]:
    """Its graph is built before the clock starts."""
    upper = graph.rows < graph.columns
    edges = np.column_stack([graph.rows[upper], graph.columns[upper]]).tolist()
    peer = import_module("igraph").Graph(len(graph.row_starts) - 1, edges)
    peer.es["weight"] = graph.weights[upper].tolist()
    run = partial(peer.community_leiden, "modularity", "weight", n_iterations=2)
    found, time = _timed(lambda: [run(resolution=r) for r in resolutions], warm_up=False)
    return np.array([member.membership for member in found]), time


def communities(options: Any) -> None:
    """Leiden at 20 resolutions from 0.03 to 30, two iterations each, with the mean modularity"""
    ops, resolutions = backend.active(), np.geomspace(0.03, 30, 20)

    def row(name: str, points: Array) -> list[Any]:
        lists = NeighbourGraphs(*approximate_neighbours(points, MOST_NEIGHBOURS))
        graph = lists.graph(lists.self_tuned(_K))
        members, ours = _timed(lambda: leiden(graph, resolutions, np.random.default_rng(0)))
        on_host = Graph(*map(ops.to_host, graph))
        cells = [name, duration(ours), _mean_modularity(on_host, ops.to_host(members), resolutions)]
        if not find_spec("igraph"):
            return [*cells, *_ABSENT]
        members, theirs = _igraph_loop(on_host, resolutions)
        quality = _mean_modularity(on_host, members, resolutions)
        return [*cells, duration(theirs), quality, f"{theirs / ours:.1f}×"]

    header = ["data", "gpuens", "modularity", "igraph", "its modularity", "ratio"]
    print_table(header, (row(*problem) for problem in _problems(options)))


def main() -> None:
    run_sections(__doc__, [neighbours, growth, landmarks, communities])


if __name__ == "__main__":
    main()
