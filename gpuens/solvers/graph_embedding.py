"""The smoothest functions on a sparse graph, by Chebyshev-filtered subspace iteration.

A neighbour graph's top eigenvalues crowd against 1, where Krylov methods crawl and repeated values
hide. A Chebyshev polynomial of degree g separates them as g² steps of a random walk would, and
costs only products with the graph (Zhou and Saad 2007).
"""

import math

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, eye_array

from gpuens import backend
from gpuens.backend import Array

_ROUNDS = 5
_MAX_DEGREE = 100
_GROWTH = 6.0  # a round favours the top of the spectrum by e⁶, which float32 can still resolve
_SPARE_COLUMNS = 4
# Added to each degree, in units of the mean, so that a near-isolated point claims no eigenvector.
_LEAK = 1e-4


def embed_graph(graph: csr_array, count: int, rng: np.random.Generator) -> Array:
    """The leading generalised eigenvectors of a symmetric host graph: float32 (n, ≤ count).

    The work is fixed, so eigenvectors whose values nearly tie may come back mixed.
    """
    ops = backend.active()
    n = graph.shape[0]
    degrees = graph.sum(axis=1)
    scale = 1 / np.sqrt(degrees + _LEAK * degrees.mean())
    # Explicit zeros on the diagonal make room for the filter's shift.
    padded = csr_array(graph + eye_array(n))
    rows = np.repeat(np.arange(n), np.diff(padded.indptr))
    diagonal = rows == padded.indices
    padded.data = np.where(diagonal, 0, padded.data * scale[rows] * scale[padded.indices])
    width = 16 * math.ceil((count + _SPARE_COLUMNS) / 16)
    if n <= 4 * width:
        vectors = ops.to_device(np.linalg.eigh(padded.toarray())[1][:, ::-1])
    else:
        vectors = _filtered(padded, diagonal, width, rng)
    return (vectors[:, :count] * ops.to_device(scale[:, None])).astype(np.float32)


def _filtered(walk: csr_array, diagonal: np.ndarray, width: int, rng: np.random.Generator) -> Array:
    ops = backend.active()
    pattern = ops.to_device(walk.indptr, np.int32), ops.to_device(walk.indices, np.int32)
    weights, identity = ops.to_device(walk.data, np.float32), ops.to_device(diagonal, np.float32)
    vectors = ops.to_device(rng.standard_normal((walk.shape[0], width), np.float32))
    unwanted = 0.0
    for _ in range(_ROUNDS):
        # Map the eigenvalues from -1 up to `unwanted` onto [-1, 1], where the polynomial stays small.
        middle, radius = (unwanted - 1) / 2, (unwanted + 1) / 2
        doubled = (*pattern, (weights - middle * identity) * (2 / radius))
        degree = min(_MAX_DEGREE, max(3, int(_GROWTH / math.acosh((1 - middle) / radius))))
        previous, vectors = vectors, ops.products.sparse_product(doubled, vectors, None) / 2
        for _ in range(degree - 1):
            previous, vectors = vectors, ops.products.sparse_product(doubled, vectors, previous)
        images = ops.products.sparse_product((*pattern, weights), vectors, None)
        basis = vectors.astype(np.float64)
        projected, gram = ops.to_host(ops.xp.stack([basis.T @ images, basis.T @ basis]))
        values, rotation = scipy.linalg.eigh(projected, gram + 1e-12 * np.diag(gram.diagonal()))
        vectors = vectors @ ops.to_device(rotation[:, ::-1].astype(np.float32))
        unwanted = float(np.clip(values[0], -0.5, 0.9995))
    return vectors
