"""Launchers for ``products.cu``."""

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import Kernel, blocks, dense
from gpuens.backend.interface import Array

_THREADS = 256
_OVER_CLUSTERS = Kernel("products.cu", "sum_over_clusters")
_OVER_SAMPLES = Kernel("products.cu", "sum_over_samples")
_SPARSE = Kernel("products.cu", "sparse_product")


def sum_over_clusters(labels: Array, offsets: np.ndarray, values: Array) -> Array:
    (n_members, n), width = labels.shape, values.shape[1]
    panel = min(width, 128)
    out = cupy.empty((n, width), np.float32)
    _OVER_CLUSTERS.launch(
        (blocks(n * panel, _THREADS), blocks(width, panel)), _THREADS,
        dense(labels, np.int32), dense(offsets, np.int32), n_members, n,
        dense(values, np.float32), width, panel, out,
    )  # fmt: skip
    return out


def sum_over_samples(labels: Array, offsets: np.ndarray, values: Array) -> Array:
    (n_members, n), width = labels.shape, values.shape[1]
    values = dense(values, np.float32)
    unit = (float(cupy.abs(values).max()) or 1.0) * n / 2.0**61
    out = cupy.zeros((int(offsets[-1]), width), np.int64)
    _OVER_SAMPLES.launch(
        blocks(n * width, _THREADS), _THREADS,
        dense(labels, np.int32), dense(offsets, np.int32), n_members, n, values, width, unit, out,
    )  # fmt: skip
    return out * unit


def sparse_product(graph: tuple[Array, Array, Array], values: Array, minus: Array | None) -> Array:
    n, width = len(graph[0]) - 1, values.shape[1]
    out = cupy.empty((n, width), np.float32) if minus is None else minus
    _SPARSE.launch(blocks(n * width, _THREADS), _THREADS, *graph, n, values, width, minus, out)
    return out
