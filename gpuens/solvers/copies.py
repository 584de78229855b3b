"""Finding the rows that are copies of one another."""

from collections.abc import Iterable

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.backend.indexing import number_by_appearance


def distinct_keys(keys: Iterable[bytes] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's number in order of first appearance, and where each number first appears."""
    keys = keys if isinstance(keys, np.ndarray) else np.array(list(keys))
    distinct, groups = np.unique(keys, return_inverse=True)
    return number_by_appearance(groups, len(distinct))


def distinct_points(points: Array) -> tuple[np.ndarray, np.ndarray]:
    """As `distinct_keys`, for rows of floats on the back end, by a 64-bit hash."""
    ops = backend.active()
    # Adding zero turns −0.0 into 0.0.
    keys = [
        ops.hash_rows(ops.xp.ascontiguousarray(points[rows] + 0).view(np.int32).T)
        for rows in row_chunks(len(points), 16 * points.shape[1])
    ]
    return distinct_keys(ops.to_host(ops.xp.concatenate(keys)))


def sorted_distinct_points(points: Array) -> tuple[np.ndarray, np.ndarray]:
    """As `distinct_points`, but numbered by value, so that the order of the rows cannot matter."""
    point_of, firsts = distinct_points(points)
    as_bytes = backend.to_host(points).view(f"V{4 * points.shape[1]}")[:, 0]
    order = np.argsort(as_bytes[firsts])
    return np.argsort(order)[point_of], firsts[order]
