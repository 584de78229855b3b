"""A k-d tree whose leaves are boxes of 64 points, for `neighbours`.

Wide points are sorted and bounded by a *sketch*: their projection on a few principal axes, in which
no distance is longer than it really is.
"""

from typing import NamedTuple

import numpy as np

from gpuens.backend.cpu.runtime import compiled

BOX = 64
_MAX_PLAIN_FEATURES = 64
_MAX_AXES = 32
_AXES_ROWS = 512
_SPREAD_ROWS = 32


class Boxes(NamedTuple):
    """Nodes are numbered depth first, so an inner node's lower half is the next node."""

    order: np.ndarray
    """The points, a box after another."""
    first: np.ndarray
    """Where each node starts in that order."""
    upper: np.ndarray
    """Each node's upper half, or 0 for a box."""
    feature: np.ndarray
    threshold: np.ndarray
    low: np.ndarray
    high: np.ndarray


def sketch_axes(points: np.ndarray) -> np.ndarray | None:
    """Orthonormal columns near the leading principal axes, or None for narrow points."""
    n, d = points.shape
    if d <= _MAX_PLAIN_FEATURES or n <= _AXES_ROWS:
        return None
    sample = points[:: n // _AXES_ROWS].astype(np.float64)
    sample -= sample.mean(axis=0)
    count = min(_MAX_AXES, d // 5)
    axes = sample[:: len(sample) // count][:count].T
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    return axes.astype(np.float32)


def sort_into_boxes(points: np.ndarray, compact: bool) -> Boxes:
    """Unless ``compact``, the points stay in their order, and a search visits nearly all."""
    n, d = points.shape
    n_nodes = 2 * -(-n // BOX) - 1
    first, upper, feature = np.zeros((3, n_nodes), np.int32)
    low, high = np.empty((2, n_nodes, d), np.float32)
    boxes = Boxes(
        np.arange(n, dtype=np.int32),
        first,
        upper,
        feature,
        np.zeros(n_nodes, np.float32),
        low,
        high,
    )
    pending = [(0, 0, n)]
    while pending:
        node, start, stop = pending.pop()
        first[node], run = start, boxes.order[start:stop]
        if len(run) > BOX:
            below = -(-len(run) // (2 * BOX))
            middle, upper[node] = below * BOX, node + 2 * below
            if compact:
                spread = points.take(run[:: len(run) // _SPREAD_ROWS], axis=0)
                spread -= spread.sum(axis=0) / len(spread)
                feature[node] = widest = np.abs(spread).sum(axis=0).argmax()
                run[:] = run[points[run, widest].argpartition(middle)]
                boxes.threshold[node] = points[run[middle], widest]
            pending += (node + 1, start, start + middle), (node + 2 * below, start + middle, stop)
    _find_corners(points, boxes)
    return boxes


@compiled
def _find_corners(points: np.ndarray, boxes: Boxes) -> None:
    order, first, upper, _, _, low, high = boxes
    for node in range(len(first) - 1, -1, -1):
        for f in range(points.shape[1]):
            if upper[node]:
                lowest = min(low[node + 1, f], low[upper[node], f])
                highest = max(high[node + 1, f], high[upper[node], f])
            else:
                lowest = highest = points[order[first[node]], f]
                for at in range(first[node], min(first[node] + BOX, len(order))):
                    value = points[order[at], f]
                    lowest, highest = min(lowest, value), max(highest, value)
            low[node, f], high[node, f] = lowest, highest


@compiled
def find_homes(points: np.ndarray, boxes: Boxes, homes: np.ndarray) -> None:
    """The number of the box that each point would fall in."""
    _, first, upper, feature, threshold, _, _ = boxes
    for row in range(len(points)):
        node = np.uint32(0)
        while upper[node]:
            is_above = points[row, np.uintp(feature[node])] >= threshold[node]
            node = np.uint32(node + 1 + is_above * (upper[node] - node - 1))
        homes[row] = first[node] // BOX
