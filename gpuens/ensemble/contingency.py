"""Contingency tables between members, in memory linear in the rows however fine the members."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable

# A dense block of counts takes at most 512 MB, even on a large GPU.
_MAX_DENSE_CELLS = 1 << 26


class Cells(NamedTuple):
    """Some overlaps of clusters, on the back end."""

    left: Array
    right: Array
    sizes: Array
    """How many samples the two share, in float64."""


def cells_of(counts: Array, top: int = 0, side: int = 0) -> Cells:
    """The entries of a dense table that are not 0, with clusters counted from its corner's."""
    places = backend.active().xp.flatnonzero(counts != 0)
    return _placed(places, counts.ravel()[places], counts.shape[1], top, side)


def _placed(places: Array, sizes: Array, width: int, top: int, side: int) -> Cells:
    rows = places // width
    return Cells(rows + top, places - rows * width + side, sizes.astype(np.float64))


def nonzero_cells(
    left: LabelTable, right: LabelTable, top: int = 0, side: int = 0
) -> Iterator[Cells]:
    """The overlaps of two tables' clusters, in blocks. Against one member they come in order."""
    ops = backend.active()
    xp = ops.xp
    width = right.n_clusters
    if left.n_clusters * width <= min(2 * ops.CHUNK_ITEMS, _MAX_DENSE_CELLS):
        dense = ops.overlap(left.labels, left.offsets, right.labels, right.offsets, left.weights)
        yield cells_of(dense, top, side)
    elif left.n_members == right.n_members == 1:
        if (both := (left.labels[0] >= 0) & (right.labels[0] >= 0)).any():
            keys = left.labels[0][both].astype(np.int64) * width + right.labels[0][both]
            places, inverse = xp.unique(keys, return_inverse=True)
            sizes = xp.bincount(inverse, left.row_weights[both].astype(np.float64))
            yield _placed(places, sizes, width, top, side)
    elif left is right:
        (_, first), (middle, second) = _halves(left)
        yield from nonzero_cells(first, first, top, top)
        yield from nonzero_cells(second, second, top + middle, top + middle)
        for cells in nonzero_cells(first, second, top, top + middle):
            yield from (cells, Cells(cells.right, cells.left, cells.sizes))
    elif right.n_members == 1 or (left.n_members > 1 and left.n_clusters >= width):
        for start, half in _halves(left):
            yield from nonzero_cells(half, right, top + start, side)
    else:
        for start, half in _halves(right):
            yield from nonzero_cells(left, half, top, side + start)


def _halves(table: LabelTable) -> Iterator[tuple[int, LabelTable]]:
    """Each half of the members, after the number of its first cluster."""
    middle = table.n_members // 2
    for members in slice(0, middle), slice(middle, None):
        half = replace(table, labels=table.labels[members], n_labels=table.n_labels[members])
        yield int(table.offsets[members.start]), half
