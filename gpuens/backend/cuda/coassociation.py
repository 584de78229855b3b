"""Launchers for ``coassociation.cu``."""

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import CHUNK_ITEMS, Kernel, blocks, dense
from gpuens.backend.interface import Array

_TILE = 64
_THREADS = 256
_PACK = Kernel("coassociation.cu", "pack_planes")
_COUNT = [Kernel("coassociation.cu", f"count_matches<{holes}>") for holes in ("false", "true")]
_WEIGH = [Kernel("coassociation.cu", f"weigh_matches<{holes}>") for holes in ("false", "true")]


def match_share(
    left: Array,
    right: Array,
    n_labels: int,
    has_holes: bool,
    weighting: tuple[Array, Array] | None = None,
) -> Array:
    (n_members, n_left), n_right = left.shape, right.shape[1]
    mirror = left is right
    out = cupy.empty((n_left, n_right), np.float32)
    grid = (blocks(n_right, _TILE), blocks(n_left, _TILE))
    if weighting is None:
        bits = max(1, (n_labels - 1).bit_length())
        rows = _bit_planes(left, bits, has_holes)
        columns = rows if mirror else _bit_planes(right, bits, has_holes)
        _COUNT[has_holes].launch(
            grid, _THREADS, rows, columns, n_left, n_right, n_members, bits, mirror, out
        )
    else:
        gains, votes = weighting
        rows = _padded(left)
        columns = rows if mirror else _padded(right)
        _WEIGH[has_holes].launch(
            grid, _THREADS, rows, columns, _padded(gains), votes, n_left, n_right, n_members,
            mirror, out,
        )  # fmt: skip
    return out


def best_matches(labels: Array, offsets: np.ndarray, rows: Array) -> tuple[Array, Array]:
    # Holes get a different label on each side, so that they match nothing.
    (n_members, n), unused = labels.shape, int(np.diff(offsets).max())
    right = labels.take(rows, axis=1)
    right = cupy.where(right < 0, unused + 1, right)
    nearest, shared = cupy.empty((2, n), np.int64)
    step = blocks(2 * CHUNK_ITEMS, len(rows) + n_members)
    for first in range(0, n, step):
        run = slice(first, first + step)
        left = cupy.where(labels[:, run] < 0, unused, labels[:, run])
        shares = match_share(left, right, unused + 2, False)
        nearest[run] = shares.argmax(axis=1)
        shared[run] = cupy.rint(shares[cupy.arange(len(shares)), nearest[run]] * n_members)
    return nearest, shared


def _bit_planes(labels: Array, bits: int, has_holes: bool) -> Array:
    n_members, n = labels.shape
    words, stride = blocks(n_members, 32), blocks(n, _TILE) * _TILE
    planes = cupy.empty((words, bits + has_holes, stride), np.uint32)
    _PACK.launch(
        (blocks(stride, _THREADS), words), _THREADS,
        dense(labels, np.int32), n_members, n, stride, bits, bits + has_holes, planes,
    )  # fmt: skip
    return planes


def _padded(table: Array) -> Array:
    n_members, n = table.shape
    padded = cupy.zeros((n_members, blocks(n, _TILE) * _TILE), table.dtype)
    padded[:, :n] = table
    return padded
