"""Nearest points within listed cells.

The visits are sorted by cell, so each cell is read once for all its queries. They are measured by
plain differences, four queries by one panel in registers.
"""

from typing import Any

import numpy as np

from gpuens.backend.blocks import slices
from gpuens.backend.cpu import simd
from gpuens.backend.cpu.runtime import inlined, leaf, run_ranges
from gpuens.backend.interface import CELL_PANEL, VACANT, Cells

_ROWS = 4
_PANELS = 4
_TILE = _PANELS * CELL_PANEL  # a bit for each of its points fits one integer
_SLOTS = 4  # entries of a list that move at once
# Few enough that their rows and lists stay in cache, and enough that many share each cell.
_QUERIES = 4096


def exact_search_is_cheap(n: int, d: int) -> bool:
    """A k-d tree skips most points in few dimensions, and few points are soon all measured."""
    return d <= 8 or n <= 5000 or n * d <= 200_000


@inlined
def _add_square(queries: np.ndarray, at: int, coordinates: Any, total: Any) -> Any:
    gaps = simd.subtract(simd.broadcast(queries, at, CELL_PANEL), coordinates)
    return simd.multiply_add(gaps, gaps, total)


@inlined
def _bound_on_kth(distances: Any, k: int) -> Any:
    """If a tile is cut into k sets or more, k of its points are as near as the sets' nearest."""
    of_32 = simd.minimum(*simd.halves(distances))
    of_16 = simd.minimum(*simd.halves(of_32))
    of_8 = simd.minimum(*simd.halves(of_16))
    of_4 = simd.minimum(*simd.halves(of_8))
    if k == 1:
        return simd.lane_min(of_4)
    if k <= 8:
        return simd.lane_max(of_4) if k <= 4 else simd.lane_max(of_8)
    return simd.lane_max(of_16) if k <= 16 else np.float32(np.inf)


@inlined
def _insert(lists: np.ndarray, end: int, width: int, entry: int) -> None:
    """Without a branch: each slot takes the median of itself, the one before and the entry."""
    entries = simd.splat(entry, _SLOTS)
    for at in range(end - _SLOTS, end - width, -_SLOTS):
        lower = simd.minimum(simd.load(lists, at, _SLOTS), entries)
        simd.store(lists, at, simd.maximum(lower, simd.load(lists, at - 1, _SLOTS)))


@leaf
def _scan(
    panels: np.ndarray,
    names: np.ndarray,
    starts: np.ndarray,
    queries: np.ndarray,
    visitors: np.ndarray,
    visited: np.ndarray,
    k: int,
    lists: np.ndarray,
    measured: np.ndarray,
) -> None:
    """Each row of ``lists`` starts with a slot that is below every entry."""
    d, width, at = queries.shape[1], lists.shape[1], 0
    while at < len(visitors):
        cell, count = visited[at], 1
        while count < _ROWS and at + count < len(visitors) and visited[at + count] == cell:
            count += 1
        last = at + count - 1
        x0, x1 = visitors[at] * d, visitors[min(at + 1, last)] * d
        x2, x3 = visitors[min(at + 2, last)] * d, visitors[last] * d
        for first in range(starts[cell], starts[cell + 1], _PANELS):
            n_panels = min(_PANELS, starts[cell + 1] - first)
            for panel in range(n_panels):
                s0 = s1 = s2 = s3 = simd.splat(np.float32(0), CELL_PANEL)
                for f in range(d):
                    points = simd.load(panels, ((first + panel) * d + f) * CELL_PANEL, CELL_PANEL)
                    s0 = _add_square(queries, x0 + f, points, s0)
                    s1 = _add_square(queries, x1 + f, points, s1)
                    s2 = _add_square(queries, x2 + f, points, s2)
                    s3 = _add_square(queries, x3 + f, points, s3)
                simd.store(measured, panel * CELL_PANEL, s0)
                simd.store(measured, panel * CELL_PANEL + _TILE, s1)
                simd.store(measured, panel * CELL_PANEL + 2 * _TILE, s2)
                simd.store(measured, panel * CELL_PANEL + 3 * _TILE, s3)
            present = -1 if n_panels == _PANELS else (1 << n_panels * CELL_PANEL) - 1
            for i in range(count):
                query, distances = visitors[at + i], simd.load(measured, i * _TILE, _TILE)
                limit = np.int32(lists[np.uintp(query), np.uintp(k)] >> 32).view(np.float32)
                if n_panels == _PANELS and (k == 1 or limit == np.inf):
                    limit = min(limit, _bound_on_kth(distances, k))
                hits = present & simd.lanes_at_most(distances, simd.splat(limit, _TILE))
                while hits:
                    point, hits = simd.lowest_bit(hits), hits & (hits - 1)
                    bits = np.float32(measured[np.uintp(i * _TILE + point)]).view(np.int32)
                    entry = np.int64(bits) << 32 | names[np.uintp(first * CELL_PANEL + point)]
                    _insert(lists, (query + 1) * width, width, entry)
        at += count


def _visits(probes: np.ndarray, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Queries and cells, by cell. Every first probe goes ahead, so that the limits are tight."""
    narrow = np.min_scalar_type(2 * n_cells)  # NumPy sorts these by radix
    keys = np.minimum(probes, n_cells).astype(narrow)
    keys[:, 1:] += n_cells
    order = np.argsort(keys.ravel(), kind="stable")[: np.count_nonzero(probes < n_cells)]
    return order // probes.shape[1], probes.take(order)


def nearest_in_cells(cells: Cells, queries: np.ndarray, probes: np.ndarray, k: int) -> np.ndarray:
    found, n_cells = np.empty((len(queries), k), np.int64), len(cells.starts) - 1

    def search(start: int, stop: int) -> None:
        measured = np.zeros(_ROWS * _TILE, np.float32)
        for rows in slices(stop - start, _QUERIES):
            asking = np.require(queries[start:stop][rows], requirements=["C", "W"])
            lists = np.full((len(asking), 1 + k + -k % _SLOTS), VACANT)
            lists[:, 0] = -1
            _scan(*cells, asking, *_visits(probes[start:stop][rows], n_cells), k, lists, measured)
            found[start:stop][rows] = lists[:, 1 : k + 1]

    run_ranges(search, len(queries), probes.size * cells.panels.size / n_cells / 8)
    return found
