"""What people run instead of the default. Each takes X and K, and all but k-means are optional."""

import random
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

# These are scanpy's settings: its neighbours, and the size from which it searches approximately.
_N_NEIGHBOURS, _APPROXIMATE_FROM = 15, 8192
_N_BISECTIONS = 12


def kmeans(X: np.ndarray, k: int) -> np.ndarray:
    return KMeans(k, n_init=10, random_state=0).fit_predict(X)


def genie(X: np.ndarray, k: int) -> np.ndarray:
    """Its exact tree is quadratic in many dimensions, so large sets go through 15 axes."""
    from genieclust import Genie

    if len(X) > 10_000 and X.shape[1] > 15:
        X = PCA(15, random_state=0).fit_transform(X)
    return Genie(k).fit_predict(X)


def umap_kmeans(X: np.ndarray, k: int) -> np.ndarray:
    """K-means on five dimensions of UMAP, with BERTopic's settings."""
    from umap import UMAP

    model = UMAP(min(_N_NEIGHBOURS, len(X) - 1), n_components=5, min_dist=0.0, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return kmeans(model.fit_transform(X), k)


def _scanpy_graph(X: np.ndarray) -> Any:
    from igraph import Graph
    from pynndescent import NNDescent
    from umap.umap_ import fuzzy_simplicial_set

    count = min(_N_NEIGHBOURS, len(X) - 1)
    if len(X) >= _APPROXIMATE_FROM:
        nearest, lengths = NNDescent(X, n_neighbors=count, random_state=0).neighbor_graph
    else:
        lengths, nearest = NearestNeighbors(n_neighbors=count).fit(X).kneighbors(X)
    lists = {"knn_indices": nearest, "knn_dists": lengths.astype(np.float32)}
    edges = scipy.sparse.triu(fuzzy_simplicial_set(X, count, 0, "euclidean", **lists)[0], 1)
    return Graph(len(X), np.column_stack(edges.coords), edge_attrs={"weight": edges.data})


def leiden(X: np.ndarray, k: int) -> np.ndarray:
    """igraph's, at the resolution that comes nearest to K in a bisection from 10⁻⁴ to 10²."""
    graph, exponents, tried = _scanpy_graph(X), [-4.0, 2.0], list[Any]()
    while len(tried) < _N_BISECTIONS and not (tried and len(tried[-1]) == k):
        random.seed(0)
        middle = sum(exponents) / 2
        tried.append(graph.community_leiden("modularity", "weight", 10**middle, n_iterations=2))
        exponents[len(tried[-1]) > k] = middle
    return np.array(min(tried, key=lambda found: abs(len(found) - k)).membership)


def installed() -> dict[str, Callable[[np.ndarray, int], np.ndarray]]:
    needs = {
        "Leiden": (leiden, ["igraph", "umap"]),
        "UMAP + k-means": (umap_kmeans, ["umap"]),
        "Genie": (genie, ["genieclust"]),
        "k-means": (kmeans, []),
    }
    return {name: run for name, (run, modules) in needs.items() if all(map(find_spec, modules))}
