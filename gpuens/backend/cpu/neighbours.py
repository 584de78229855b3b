"""Exact nearest neighbours.

In a few dimensions a k-d tree finds them. In more, a tree visits too many leaves, so points and
queries are only sorted into boxes, and a query skips the boxes beyond its k-th best so far. The
other boxes are measured by plain differences, four queries by sixteen points in registers.
"""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import CHUNK_ITEMS, compiled, inlined, run_ranges

_MAX_TREE_FEATURES = 3
_LANES = 16
_HALF = _LANES // 2
_ROWS = 4
_BOX = 8 * _LANES
_SPREAD_ROWS = 64


def nearest_neighbours(
    points: np.ndarray, k: int, queries: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    shape = len(points if queries is None else queries), k
    indices = np.full(shape, len(points), np.int32)
    distances = np.full(shape, np.inf, np.float32)
    search = _search_tree if points.shape[1] <= _MAX_TREE_FEATURES else _search_boxes
    search(points, queries, indices, distances)
    return indices, distances


@inlined
def _offer(indices: np.ndarray, distances: np.ndarray, index: int, distance: float) -> None:
    """Put a point in its place in one query's sorted list, if it has one."""
    slot = len(indices)
    while slot and (distance, index) < (distances[slot - 1], indices[slot - 1]):
        slot -= 1
        if slot + 1 < len(indices):
            indices[slot + 1], distances[slot + 1] = indices[slot], distances[slot]
        indices[slot], distances[slot] = index, distance


@compiled
def _record(
    rows: np.ndarray,
    found: np.ndarray,
    lengths: np.ndarray,
    skip_self: bool,
    indices: np.ndarray,
    distances: np.ndarray,
) -> None:
    for turn, row in enumerate(rows):
        for index, length in zip(found[turn], lengths[turn]):  # noqa: B905
            if not (skip_self and index == row):
                _offer(indices[row], distances[row], index, np.float32(length * length))


def _search_tree(
    points: np.ndarray, queries: np.ndarray | None, indices: np.ndarray, distances: np.ndarray
) -> None:
    tree, skip_self = KDTree(points, 16, balanced_tree=False), queries is None
    # In the tree's own order, one query leaves the cache warm for the next.
    asking, order = (
        (points, tree.indices) if queries is None else (queries, np.arange(len(queries)))
    )
    count = indices.shape[1] + skip_self
    step = max(1, CHUNK_ITEMS // count)

    def search(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            rows = order[first : min(first + step, stop)]
            lengths, found = (a.reshape(-1, count) for a in tree.query(asking[rows], count))
            _record(rows, found, lengths, skip_self, indices, distances)

    run_ranges(search, len(order), 200 * indices.size)


def _sort_into_boxes(points: np.ndarray) -> tuple[np.ndarray, ...]:
    """An order in which each run of `_BOX` points is compact; those points; each run's corners."""
    order = np.arange(len(points), dtype=np.int32)
    runs = [order]
    while runs:
        run = runs.pop()
        if len(run) > _BOX:
            widest = points[run[:: len(run) // _SPREAD_ROWS]].var(axis=0, dtype=float).argmax()
            middle = -(-len(run) // (2 * _BOX)) * _BOX
            run[:] = run[np.argpartition(points[run, widest], middle)]
            runs += run[:middle], run[middle:]
    points, starts = points[order], np.arange(0, len(points), _BOX)
    return order, points, np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)


@inlined
def _box_distance(
    low: np.ndarray, high: np.ndarray, a: int, other_low: np.ndarray, other_high: np.ndarray, b: int
) -> float:
    """Squared distance between box a and other box b, lowered by more than its rounding error."""
    d = low.shape[1]
    zero = lanes = simd.splat(np.float32(0), _HALF)
    for f in range(0, d - _HALF + 1, _HALF):
        i, j = a * d + f, b * d + f
        above = simd.subtract(simd.load(low, i, _HALF), simd.load(other_high, j, _HALF))
        below = simd.subtract(simd.load(other_low, j, _HALF), simd.load(high, i, _HALF))
        gaps = simd.maximum(simd.maximum(above, below), zero)
        lanes = simd.multiply_add(gaps, gaps, lanes)
    total = simd.lane_sum(lanes)
    for f in range(d - d % _HALF, d):
        gap = max(low[a, f] - other_high[b, f], other_low[b, f] - high[a, f], np.float32(0))
        total += gap * gap
    return total * (1 - 2.0**-22 * d)


@inlined
def _add_square(queries: np.ndarray, at: int, coordinates: Any, total: Any) -> Any:
    gaps = simd.subtract(simd.broadcast(queries, at, _LANES), coordinates)
    return simd.multiply_add(gaps, gaps, total)


@inlined
def _measure(
    queries: np.ndarray, rows: np.ndarray, at: int, panels: np.ndarray, box: int, out: np.ndarray
) -> None:
    """Squared distances from four of the queries to all the points of a box."""
    d = queries.shape[1]
    x0, x1, x2, x3 = rows[at] * d, rows[at + 1] * d, rows[at + 2] * d, rows[at + 3] * d
    for column in range(0, min(_BOX, len(panels) * _LANES - box * _BOX), _LANES):
        s0 = s1 = s2 = s3 = simd.splat(np.float32(0), _LANES)
        for f in range(d):
            coordinates = simd.load(panels, (box * _BOX + column) * d + f * _LANES, _LANES)
            s0 = _add_square(queries, x0 + f, coordinates, s0)
            s1 = _add_square(queries, x1 + f, coordinates, s1)
            s2 = _add_square(queries, x2 + f, coordinates, s2)
            s3 = _add_square(queries, x3 + f, coordinates, s3)
        simd.store(out, column, s0)
        simd.store(out, column + _BOX, s1)
        simd.store(out, column + 2 * _BOX, s2)
        simd.store(out, column + 3 * _BOX, s3)


@compiled
def _scan(
    start: int,
    stop: int,
    asking: Any,
    searched: Any,
    routes: np.ndarray,
    skip_self: bool,
    indices: np.ndarray,
    distances: np.ndarray,
) -> None:
    query_order, queries, query_low, query_high = asking
    order, panels, low, high = searched
    rows, bounds = np.empty(_BOX + _ROWS, np.int64), np.empty(_BOX, np.float32)
    measured = np.empty((_ROWS, _BOX), np.float32)
    for group in range(start, stop):
        first, size = group * _BOX, min(_BOX, len(queries) - group * _BOX)
        widest = np.inf
        for i in range(size):
            bounds[i] = np.inf
        for box in routes[group - start]:
            if _box_distance(query_low, query_high, group, low, high, box) > widest:
                continue
            pending = 0
            for row in range(first, first + size):
                rows[pending] = row
                pending += (
                    _box_distance(queries, queries, row, low, high, box) <= bounds[row - first]
                )
            count = min(_BOX, len(order) - box * _BOX)
            for at in range(0, pending, _ROWS):
                for spare in range(pending, pending + _ROWS):
                    rows[spare] = rows[at]
                _measure(queries, rows, at, panels, box, measured)
                for i in range(min(_ROWS, pending - at)):
                    query, bound = query_order[rows[at + i]], bounds[rows[at + i] - first]
                    for column in range(0, count, _LANES):
                        if simd.lane_min(simd.load(measured, i * _BOX + column, _LANES)) > bound:
                            continue
                        for point in range(column, min(column + _LANES, count)):
                            index, distance = order[box * _BOX + point], measured[i, point]
                            if distance <= bound and not (skip_self and index == query):
                                _offer(indices[query], distances[query], index, distance)
                                bound = distances[query, -1]
                    bounds[rows[at + i] - first] = bound
            widest = 0
            for i in range(size):
                widest = max(widest, bounds[i])


def _search_boxes(
    points: np.ndarray, queries: np.ndarray | None, indices: np.ndarray, distances: np.ndarray
) -> None:
    order, in_order, low, high = boxes = _sort_into_boxes(points)
    asking = boxes if queries is None else _sort_into_boxes(queries)
    searched = order, panels_of(in_order.T, _LANES), low, high
    centres, query_centres = low + high, asking[2] + asking[3]

    def search(start: int, stop: int) -> None:
        for first in range(start, stop, _BOX):
            last = min(first + _BOX, stop)
            # Near boxes go first, so that the bounds tighten early.
            routes = cdist(query_centres[first:last], centres, "sqeuclidean").argsort(axis=1)
            _scan(first, last, asking, searched, routes, queries is None, indices, distances)

    run_ranges(search, len(query_centres), len(indices) * points.size / 8)
