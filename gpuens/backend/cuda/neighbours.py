"""The launcher for ``neighbours.cu``."""

import itertools
import math

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import Kernel, blocks, dense
from gpuens.backend.interface import Array

_THREADS = 128
_TILE = 256
_WARP_QUERIES = 8
_BLOCK_QUERIES = _WARP_QUERIES * _THREADS // 32
_SHARED_SLOTS = 64
_FIND_FEW = Kernel("neighbours.cu", "find_neighbours<true>")
_FIND_MANY = Kernel("neighbours.cu", "find_neighbours<false>")


def _panels(vectors: Array, width: int, n_padded: int) -> Array:
    """(panel, feature, vector within the panel), padded with zeros."""
    padded = cupy.zeros((n_padded, vectors.shape[1]), np.float32)
    padded[: len(vectors)] = vectors
    return dense(padded.reshape(-1, width, vectors.shape[1]).transpose(0, 2, 1), np.float32)


def _scattering_stride(n_tiles: int) -> int:
    """A step that visits every tile, and covers their range evenly from the start."""
    golden = int(0.618 * n_tiles)
    return next(step for step in itertools.count(golden) if math.gcd(step, n_tiles) == 1)


def nearest_neighbours(points: Array, k: int, queries: Array | None) -> tuple[Array, Array]:
    asking = points if queries is None else queries
    (n, d), n_queries = points.shape, len(asking)
    n_tiles, n_blocks = blocks(n, _TILE), blocks(n_queries, _BLOCK_QUERIES)
    lists = cupy.empty((n_blocks * _BLOCK_QUERIES, k), np.int64)
    kernel = _FIND_FEW if k <= _SHARED_SLOTS else _FIND_MANY
    kernel.launch(
        n_blocks, _THREADS,
        _panels(points, _TILE, n_tiles * _TILE), n, _panels(asking, _WARP_QUERIES, len(lists)),
        n_queries, d, k, queries is None, _scattering_stride(n_tiles), lists,
    )  # fmt: skip
    halves = lists.view(np.int32)[:n_queries]
    return dense(halves[:, 0::2], np.int32), dense(halves[:, 1::2], np.int32).view(np.float32)
