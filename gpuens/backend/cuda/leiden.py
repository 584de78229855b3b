"""The launcher for ``leiden.cu``."""

import cupy
import numpy as np

from gpuens.backend.blocks import slices
from gpuens.backend.cuda.runtime import Kernel, blocks, dense, free_bytes
from gpuens.backend.interface import Array

_WARP = 32
_MAX_THREADS = 512
_GROUPS = 8
_INTS_A_NODE = 11
_ITERATE = Kernel("leiden.cu", "iterate_leiden")


def leiden(
    graph: tuple[Array, Array, Array],
    loops: Array,
    prices: np.ndarray,
    seeds: np.ndarray,
    labels: Array,
    n_iterations: int,
) -> None:
    n, n_edges = len(loops), len(graph[1])
    unit = (float(loops.sum() + graph[2].sum(dtype=np.float64)) or 1.0) / 2.0**61
    # A thread for each node of the group whose turn it is.
    threads = min(_MAX_THREADS, _WARP * blocks(n, _GROUPS * _WARP))
    bytes_a_member = (4 * _INTS_A_NODE + 32) * n + 24 * n_edges
    at_once = max(1, min(len(labels), free_bytes() // 2 // bytes_a_member))
    scratch = (
        cupy.empty((at_once, _INTS_A_NODE, n), np.int32),
        cupy.empty((at_once, 3, n), np.int64),
        cupy.empty((at_once, n), np.float64),
        cupy.empty((at_once, 2, n_edges), np.int64),
        cupy.empty((at_once, n_edges), np.int32),
        cupy.empty((at_once, n_edges), np.float32),
    )
    for members in slices(len(labels), at_once):
        roots = labels[members]
        settings = dense(prices[members], np.float64), dense(seeds[members], np.uint32)
        for iteration in range(n_iterations):
            _ITERATE.launch(
                len(roots), threads, *graph, loops, n, unit, *settings, iteration, roots, *scratch
            )
        numbers = cupy.cumsum(roots == cupy.arange(n, dtype=np.int32), axis=1, dtype=np.int32) - 1
        labels[members] = cupy.take_along_axis(numbers, roots, axis=1)
