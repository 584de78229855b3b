"""Launchers for ``rows.cu``."""

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import CHUNK_ITEMS, Kernel, blocks, dense
from gpuens.backend.interface import FARTHEST, HASH_FACTOR, HASH_SALT, Array

_THREADS = 256
_ENTER = Kernel("rows.cu", "enter_frame")
_HASH = Kernel("rows.cu", "hash_rows")


def enter_frame(X: Array, origin: np.ndarray, scale: float, rounder: float) -> Array:
    out, on_device = cupy.empty(X.shape, np.float32), dense(origin, np.float64)
    is_single, step = X.dtype == np.float32, blocks(CHUNK_ITEMS, X.shape[1])
    for first in range(0, len(X), step):
        part = dense(X[first : first + step], np.float32 if is_single else np.float64)
        _ENTER.launch(
            blocks(part.size, _THREADS), _THREADS,
            *((part, None) if is_single else (None, part)), part.size, X.shape[1], on_device,
            scale, FARTHEST, rounder, out[first : first + step],
        )  # fmt: skip
    return out


def hash_rows(labels: Array) -> Array:
    n_members, n = labels.shape
    keys = cupy.empty(n, np.int64)
    _HASH.launch(
        blocks(n, _THREADS), _THREADS,
        dense(labels, np.int32), n_members, n, HASH_SALT, HASH_FACTOR, keys,
    )  # fmt: skip
    return keys
