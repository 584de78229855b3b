"""Contingency tables between members, in memory linear in the rows however fine the members."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpuens import backend
from gpuens.table import LabelTable

_MAX_DENSE_CELLS = 1 << 22


def nonzero_cells(
    left: LabelTable, right: LabelTable, top: int = 0, side: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The overlaps of two tables' clusters in blocks of (left cluster, right cluster, samples).

    The blocks are on the host, with clusters counted from ``top`` and ``side``.
    """
    ops = backend.active()
    xp = ops.xp
    width = right.n_clusters
    if left.n_clusters * width <= _MAX_DENSE_CELLS:
        dense = ops.overlap(left.labels, left.offsets, right.labels, right.offsets, left.weights)
        cells = xp.flatnonzero(dense != 0)
        counts = dense.ravel()[cells]
    elif left.n_members == right.n_members == 1:
        both = (left.labels[0] >= 0) & (right.labels[0] >= 0)
        if not both.any():
            return
        keys = left.labels[0][both].astype(np.int64) * width + right.labels[0][both]
        cells, inverse = xp.unique(keys, return_inverse=True)
        counts = xp.bincount(inverse, left.row_weights[both].astype(np.float64))
    else:
        if right.n_members == 1 or (left.n_members > 1 and left.n_clusters >= width):
            for start, half in _halves(left):
                yield from nonzero_cells(half, right, top + start, side)
        else:
            for start, half in _halves(right):
                yield from nonzero_cells(left, half, top, side + start)
        return
    rows, columns = np.divmod(ops.to_host(cells), width)
    yield rows + top, columns + side, ops.to_host(counts).astype(np.float64)


def _halves(table: LabelTable) -> Iterator[tuple[int, LabelTable]]:
    """Each half of the members, after the number of its first cluster."""
    middle = table.n_members // 2
    for members in slice(0, middle), slice(middle, None):
        half = replace(table, labels=table.labels[members], n_labels=table.n_labels[members])
        yield int(table.offsets[members.start]), half
