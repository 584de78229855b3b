"""Exact nearest neighbours.

Queries that lie close together walk a k-d tree in packets of 64, and each skips the boxes beyond
its k-th best so far. The others are measured by plain differences, four queries by sixteen points
in registers: first in the sketch if there is one, and then in full. An entry of a list holds the
distance's bits above the point's index, so the order of the visits cannot matter.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuens.backend.blas import serial_blas
from gpuens.backend.cpu import simd
from gpuens.backend.cpu.boxes import BOX, Boxes, find_homes, sketch_axes, sort_into_boxes
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import inlined, leaf, run_ranges

_LANES = 16
_ROWS = 4
_PACKET = 64
_QUERIES_PER_BOX = 4 * _PACKET
_VACANT = 0x7F8000007FFFFFFF  # infinitely far, and after every index


class _Side(NamedTuple):
    """Queries as rows, or points as panels in the order of their boxes."""

    whole: np.ndarray
    sketch: np.ndarray


class _Packet(NamedTuple):
    rows: np.ndarray
    by_feature: np.ndarray
    """The queries' sketches, transposed."""
    limits: np.ndarray
    """The squared distance in the sketch past which nothing can enter a query's list."""
    lists: np.ndarray
    pending: np.ndarray
    measured: np.ndarray
    stack: np.ndarray


def _new_packet(sketch_width: int, k: int) -> _Packet:
    return _Packet(
        np.zeros(_PACKET, np.int64),
        np.zeros((sketch_width, _PACKET), np.float32),
        np.empty(_PACKET, np.float32),
        np.empty((_PACKET, k), np.int64),
        np.zeros(_PACKET + _ROWS, np.int64),
        np.empty((_ROWS, BOX), np.float32),
        np.empty(64, np.int32),
    )


@inlined
def _within_reach(packet: Any, boxes: Any, node: int) -> int:
    """A bit for each query that a point of the node could interest."""
    width = len(packet.by_feature)
    total = simd.splat(np.float32(0), _PACKET)
    for f in range(width):
        x = simd.load(packet.by_feature, f * _PACKET, _PACKET)
        low = simd.broadcast(boxes.low, node * width + f, _PACKET)
        high = simd.broadcast(boxes.high, node * width + f, _PACKET)
        gap = simd.subtract(x, simd.minimum(simd.maximum(x, low), high))
        total = simd.multiply_add(gap, gap, total)
    return simd.lanes_at_most(total, simd.load(packet.limits, 0, _PACKET))


@inlined
def _add_square(queries: np.ndarray, at: int, coordinates: Any, total: Any) -> Any:
    gaps = simd.subtract(simd.broadcast(queries, at, _LANES), coordinates)
    return simd.multiply_add(gaps, gaps, total)


@inlined
def _measure(queries: np.ndarray, panels: np.ndarray, first: int, packet: Any, at: int) -> None:
    """Squared distances from four of the pending queries to the box that starts at ``first``."""
    rows, pending, out, d = packet.rows, packet.pending, packet.measured, queries.shape[1]
    x0, x1 = rows[pending[at]] * d, rows[pending[at + 1]] * d
    x2, x3 = rows[pending[at + 2]] * d, rows[pending[at + 3]] * d
    for column in range(0, min(BOX, len(panels) * _LANES - first), _LANES):
        s0 = s1 = s2 = s3 = simd.splat(np.float32(0), _LANES)
        for f in range(d):
            coordinates = simd.load(panels, (first + column) * d + f * _LANES, _LANES)
            s0 = _add_square(queries, x0 + f, coordinates, s0)
            s1 = _add_square(queries, x1 + f, coordinates, s1)
            s2 = _add_square(queries, x2 + f, coordinates, s2)
            s3 = _add_square(queries, x3 + f, coordinates, s3)
        simd.store(out, column, s0)
        simd.store(out, column + BOX, s1)
        simd.store(out, column + 2 * BOX, s2)
        simd.store(out, column + 3 * BOX, s3)


@inlined
def _offer(lists: np.ndarray, lane: int, entry: int) -> None:
    slot = lists.shape[1] - 1
    if entry < lists[lane, slot]:
        while slot and entry < lists[lane, np.uintp(slot - 1)]:
            lists[lane, np.uintp(slot)] = lists[lane, np.uintp(slot - 1)]
            slot -= 1
        lists[lane, np.uintp(slot)] = entry


@inlined
def _visit(
    first: int,
    lanes: int,
    asking: Any,
    searched: Any,
    order: np.ndarray,
    margins: np.ndarray,
    skip_self: bool,
    packet: Any,
) -> None:
    """Offer the points of a box to some of the packet's queries."""
    rows, _, limits, lists, pending, measured, _ = packet
    count, k, d = 0, lists.shape[1], asking.whole.shape[1]
    while lanes:
        pending[count], count, lanes = simd.lowest_bit(lanes), count + 1, lanes & (lanes - 1)
    present = -1 if first + BOX <= len(order) else (1 << (len(order) - first)) - 1
    for in_full in range(asking.sketch.shape[1] == d, 2):
        queries = asking.whole if in_full else asking.sketch
        panels, kept = searched.whole if in_full else searched.sketch, 0
        for at in range(0, count, _ROWS):
            _measure(queries, panels, first, packet, at)
            for i in range(min(_ROWS, count - at)):
                lane, distances = np.uintp(pending[at + i]), simd.load(measured, i * BOX, BOX)
                limit = limits[lane]
                if k == 1 and in_full and present == -1 and not skip_self:
                    limit = min(limit, simd.lane_min(distances))
                hits = present & simd.lanes_at_most(distances, simd.splat(limit, BOX))
                pending[kept], kept = lane, kept + (hits != 0)
                if not (hits and in_full):
                    continue
                while hits:
                    point, hits = np.uintp(simd.lowest_bit(hits)), hits & (hits - 1)
                    index = order[first + np.intp(point)]
                    if not (skip_self and index == rows[lane]):
                        bits = np.int64(np.float32(measured[i, point]).view(np.int32))
                        _offer(lists, lane, bits << 32 | index)
                reach = np.sqrt(np.int32(lists[lane, k - 1] >> 32).view(np.float32))
                limits[lane] = (reach * (1 + _rounding(d)) + margins[rows[lane]]) ** 2
        count = kept


@leaf
def _rounding(d: int) -> float:
    """More than the relative error of a float32 length in d dimensions, or of its sketch."""
    return 2.0**-20 * (d + 4)


@leaf
def _search(
    turns: np.ndarray,
    asking: Any,
    searched: Any,
    boxes: Any,
    margins: np.ndarray,
    skip_self: bool,
    packet: Any,
    indices: np.ndarray,
    distance_bits: np.ndarray,
) -> None:
    rows, by_feature, limits, lists, _, _, stack = packet
    for start in range(0, len(turns), _PACKET):
        size = min(_PACKET, len(turns) - start)
        for lane in range(_PACKET):
            rows[lane] = turns[start + min(lane, size - 1)]
            limits[lane] = np.inf if lane < size else -1
            for f in range(len(by_feature)):
                by_feature[f, lane] = asking.sketch[np.uintp(rows[lane]), f]
            for slot in range(lists.shape[1]):
                lists[lane, slot] = _VACANT
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            lanes, upper = _within_reach(packet, boxes, node), boxes.upper[node]
            if lanes and upper:
                # The half that holds the middle query goes first, so the limits tighten early.
                is_above = by_feature[boxes.feature[node], size // 2] >= boxes.threshold[node]
                stack[depth + is_above], stack[depth + 1 - is_above] = upper, node + 1
                depth += 2
            elif lanes:
                first = boxes.first[node]
                _visit(first, lanes, asking, searched, boxes.order, margins, skip_self, packet)
        for lane in range(size):
            for slot in range(lists.shape[1]):
                indices[rows[lane], slot] = np.int32(lists[lane, slot])
                distance_bits[rows[lane], slot] = lists[lane, slot] >> 32


def _sketched(rows: np.ndarray, axes: np.ndarray | None) -> tuple[_Side, np.ndarray]:
    """The rows with their sketch, and how much rounding can lengthen a distance from each in it."""
    rows = np.require(rows, requirements=["C", "W"])
    if axes is None:
        return _Side(rows, rows), np.zeros(len(rows), np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return _Side(rows, rows @ axes), lengths * np.float32(_rounding(len(axes)))


def _by_home(sketch: np.ndarray, boxes: Boxes) -> np.ndarray:
    homes = np.empty(len(sketch), np.int32)
    find_homes(sketch, boxes, homes)
    narrow = homes.astype(np.min_scalar_type(len(boxes.first)))  # NumPy sorts these by radix
    return np.argsort(narrow, kind="stable").astype(np.int32)


@serial_blas()
def nearest_neighbours(
    points: np.ndarray, k: int, queries: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    n = len(points if queries is None else queries)
    indices, bits = np.empty((n, k), np.int32), np.empty((n, k), np.int32)
    repays_sorting = n > _PACKET
    axes = sketch_axes(points) if repays_sorting else None
    own, own_margins = _sketched(points, axes)
    boxes = sort_into_boxes(own.sketch, repays_sorting)
    whole = panels_of(own.whole[boxes.order].T, _LANES)
    searched = _Side(whole, whole if axes is None else panels_of(own.sketch[boxes.order].T, _LANES))
    # Few enough queries to stay in cache, and enough that a packet's share a box.
    step = max(4096, _QUERIES_PER_BOX * len(points) // BOX)

    def search(start: int, stop: int) -> None:
        packet = _new_packet(own.sketch.shape[1], k)
        if queries is None:
            turns = boxes.order[start * _PACKET : stop * _PACKET]
            _search(turns, own, searched, boxes, own_margins, True, packet, indices, bits)
            return
        for first in range(start * _PACKET, stop * _PACKET, step):
            rows = slice(first, min(first + step, stop * _PACKET))
            asking, margins = _sketched(queries[rows], axes)
            turns = _by_home(asking.sketch, boxes)
            _search(
                turns, asking, searched, boxes, margins, False, packet, indices[rows], bits[rows]
            )

    run_ranges(search, -(-n // _PACKET), n * (points.size / 8 + 100 * k))
    return indices, bits.view(np.float32)
