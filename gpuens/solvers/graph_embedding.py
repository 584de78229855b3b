"""The smoothest functions on a sparse graph, by Chebyshev-filtered subspace iteration.

A neighbour graph's top eigenvalues crowd against 1, where Krylov methods crawl and repeated values
hide. A Chebyshev polynomial of degree g separates them as g² steps of a random walk would, and
costs only products with the graph (Zhou and Saad 2007).
"""

import math

import numpy as np
import scipy.linalg

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.backend.interface import SPARSE_COLUMNS
from gpuens.solvers.neighbour_graphs import Graph

_ROUNDS = 5
_MAX_DEGREE = 100
_GROWTH = 6.0  # a round favours the top of the spectrum by e⁶, which float32 can still resolve
_SPARE_COLUMNS = 4
# This share of the mean is added to each degree, so a near-isolated point claims no eigenvector.
_REGULARISATION = 1e-4


def draw_start(n: int, count: int, rng: np.random.Generator) -> np.ndarray | None:
    """The vectors that `embed_graph` starts from; None if a dense solver will do."""
    width = SPARSE_COLUMNS * math.ceil((count + _SPARE_COLUMNS) / SPARSE_COLUMNS)
    return rng.random((n, width), np.float32) - 0.5 if n > 4 * width else None


@serial_blas()
def embed_graph(graph: Graph, count: int, start: np.ndarray | None) -> Array:
    """The leading generalised eigenvectors: float32 (n, ≤ count).

    The work is fixed, so eigenvectors whose values nearly tie may come back mixed.
    """
    ops = backend.active()
    xp = ops.xp
    n, pattern = len(graph.row_starts) - 1, (graph.row_starts, graph.columns)
    ones = xp.ones((n, SPARSE_COLUMNS), np.float32)
    degrees = ops.sparse_product((*pattern, graph.weights), ones, None)[:, 0]
    scale = 1 / xp.sqrt(degrees + _REGULARISATION * degrees.mean())
    weights = graph.weights * scale[graph.rows] * scale[graph.columns]
    if start is None:
        dense = xp.zeros((n, n))
        dense[graph.rows, graph.columns] = weights
        vectors = ops.eigh(dense)[1][:, ::-1].astype(np.float32)
    else:
        vectors = _filtered(graph._replace(weights=weights), ops.to_device(start))
    return vectors[:, :count] * scale[:, None]


def _filtered(walk: Graph, vectors: Array) -> Array:
    ops = backend.active()
    pattern, weights = (walk.row_starts, walk.columns), walk.weights
    loops = ops.xp.flatnonzero(walk.rows == walk.columns)
    unwanted = 0.0
    for _ in range(_ROUNDS):
        # Map the eigenvalues up to `unwanted` onto [-1, 1], where the polynomial stays small.
        middle, radius = (unwanted - 1) / 2, (unwanted + 1) / 2
        doubled = (*pattern, weights * (2 / radius))
        doubled[2][loops] += np.float32(-middle) * np.float32(2 / radius)
        degree = min(_MAX_DEGREE, max(3, int(_GROWTH / math.acosh((1 - middle) / radius))))
        previous, vectors = vectors, ops.sparse_product(doubled, vectors, None) / 2
        for _ in range(degree - 1):
            previous, vectors = vectors, ops.sparse_product(doubled, vectors, previous)
        images = ops.sparse_product((*pattern, weights), vectors, None)
        basis = vectors.astype(np.float64)
        projected, gram = ops.to_host(ops.xp.stack([basis.T @ images, basis.T @ basis]))
        values, rotation = scipy.linalg.eigh(projected, gram + 1e-12 * np.diag(gram.diagonal()))
        vectors = vectors @ ops.to_device(rotation[:, ::-1].astype(np.float32))
        unwanted = float(np.clip(values[0], -0.5, 0.9995))
    return vectors
