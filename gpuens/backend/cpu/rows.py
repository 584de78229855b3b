"""One pass over the rows of a table: framing features, and hashing labels."""

import numpy as np

from gpuens.backend.cpu.runtime import leaf, run_ranges
from gpuens.backend.interface import FARTHEST, HASH_FACTOR, HASH_SALT

_BLOCK_VALUES = 1 << 17
_HASHED_ROWS = 1024  # whose keys stay in the first-level cache while the members go by


@leaf
def _enter(
    X: np.ndarray, origin: np.ndarray, scale: float, rounder: float, out: np.ndarray
) -> None:
    for row in range(len(X)):
        for f in range(len(origin)):
            value = min(max((X[row, f] - origin[f]) * scale, -FARTHEST), FARTHEST)
            out[row, f] = value + rounder - rounder


def enter_frame(X: np.ndarray, origin: np.ndarray, scale: float, rounder: float) -> np.ndarray:
    out = np.empty(X.shape, np.float32)
    kind, step = X.dtype if X.dtype == np.float32 else float, -(-_BLOCK_VALUES // X.shape[1])

    def enter(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            rows = slice(first, min(first + step, stop))
            _enter(np.require(X[rows], kind, ["C", "W", "A"]), origin, scale, rounder, out[rows])

    run_ranges(enter, len(X), X.size / 2)
    return out


@leaf
def _hash(start: int, stop: int, labels: np.ndarray, keys: np.ndarray) -> None:
    for first in range(start, stop, _HASHED_ROWS):
        own = keys[first : min(first + _HASHED_ROWS, stop)]
        for member in range(len(labels)):
            run = labels[member, first:]
            for i in range(len(own)):
                key = (own[i] + run[i]) * HASH_FACTOR
                own[i] = key ^ key >> 29


def hash_rows(labels: np.ndarray) -> np.ndarray:
    keys = np.full(labels.shape[1], HASH_SALT, np.int64)
    run_ranges(_hash, len(keys), labels.size, np.ascontiguousarray(labels), keys)
    return keys
