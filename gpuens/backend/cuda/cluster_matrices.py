"""Launchers for ``overlap.cu`` and ``wct.cu``."""

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import Kernel, blocks, dense
from gpuens.backend.interface import Array

_OVERLAP = Kernel("overlap.cu", "count_overlap")
_JACCARD = Kernel("overlap.cu", "overlap_to_jaccard")
_TRIPLES = Kernel("wct.cu", "sum_triples")
# Long enough to repay clearing a shared table, short enough that all members' runs stay in L2.
_SAMPLES_PER_BLOCK = 1 << 16


def overlap(
    left: Array,
    left_offsets: np.ndarray,
    right: Array,
    right_offsets: np.ndarray,
    weights: Array | None,
) -> Array:
    n = left.shape[1]
    run = min(n, _SAMPLES_PER_BLOCK)
    out = cupy.zeros((int(left_offsets[-1]), int(right_offsets[-1])), np.int64)
    _OVERLAP.launch(
        (len(left) * len(right), blocks(n, run)), 512,
        dense(left, np.int32), dense(left_offsets, np.int32),
        dense(right, np.int32), dense(right_offsets, np.int32), len(right),
        weights, n, run, left is right, out,
    )  # fmt: skip
    return out


def jaccard(labels: Array, offsets: np.ndarray, weights: Array | None) -> Array:
    counts = overlap(labels, offsets, labels, offsets, weights)
    out = cupy.empty(counts.shape, np.float32)
    _JACCARD.launch(len(out), 256, counts, counts.diagonal().copy(), len(out), out)
    return out


def sum_triples(jaccard: Array, weights: Array) -> Array:
    out = cupy.empty_like(jaccard)
    tiles = blocks(len(out), 128)
    _TRIPLES.launch((tiles, tiles), 1024, jaccard, weights, len(out), out)
    return out
