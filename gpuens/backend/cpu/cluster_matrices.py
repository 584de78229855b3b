"""Overlap, Jaccard and connected triples of clusters."""

from typing import Any

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import compiled, run_all, run_ranges
from gpuens.backend.indexing import offsets_of

_LANES = 32


@compiled
def _count_member(
    p: int,
    left: np.ndarray,
    left_offsets: np.ndarray,
    right: np.ndarray,
    right_offsets: np.ndarray,
    weights: np.ndarray,
    mirror: bool,
    out: np.ndarray,
) -> None:
    top, height = left_offsets[p], left_offsets[p + 1] - left_offsets[p]
    for q in range(p if mirror else 0, len(right)):
        side, width = right_offsets[q], right_offsets[q + 1] - right_offsets[q]
        # Row and column 0 catch the holes, which saves a branch.
        table = np.zeros((height + 1) * (width + 1), np.int64)
        a, b = left[p], right[q]
        for sample in range(len(a)):
            table[np.uintp((a[sample] + 1) * (width + 1) + b[sample] + 1)] += weights[sample]
        for i in range(height):
            for j in range(width):
                count = table[(i + 1) * (width + 1) + j + 1]
                if count:
                    out[top + i, side + j] = count
                    if mirror:
                        out[side + j, top + i] = count


def overlap(
    left: np.ndarray,
    left_offsets: np.ndarray,
    right: np.ndarray,
    right_offsets: np.ndarray,
    weights: np.ndarray | None,
    dtype: Any = np.int64,
) -> np.ndarray:
    out = np.zeros((left_offsets[-1], right_offsets[-1]), dtype)
    if weights is None:
        weights = np.ones(left.shape[1], np.int64)
    arguments = (left, left_offsets, right, right_offsets, weights, left is right, out)
    run_all(lambda p: _count_member(p, *arguments), range(len(left)), left.size * len(right) / 2)
    return out


@compiled
def _divide_by_union(start: int, stop: int, sizes: np.ndarray, counts: np.ndarray) -> None:
    for a in range(start, stop):
        row, size = counts[a], sizes[a]
        for b in range(len(row)):
            row[b] /= max(size + sizes[b] - row[b], np.float32(1))


def jaccard(labels: np.ndarray, offsets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    out = overlap(labels, offsets, labels, offsets, weights, np.float32)
    run_ranges(_divide_by_union, len(out), out.size, out.diagonal().copy(), out)
    return out


@compiled
def _list_links(
    start: int,
    stop: int,
    jaccard: np.ndarray,
    weights: np.ndarray,
    row_starts: np.ndarray,
    centres: np.ndarray,
    links: np.ndarray,
) -> None:
    for a in range(start, stop):
        at = row_starts[a]
        for centre in range(len(jaccard)):
            if jaccard[a, centre] != 0:
                centres[at], links[at] = centre, jaccard[a, centre] * weights[centre]
                at += 1


@compiled
def _sum_panel(
    side: int,
    panel: np.ndarray,
    row_starts: np.ndarray,
    centres: np.ndarray,
    links: np.ndarray,
    out: np.ndarray,
) -> None:
    """Columns ``side`` onwards of every row down to the diagonal, and their mirror image."""
    width = min(_LANES, len(out) - side)
    sums = np.empty((side + width, _LANES), np.float32)
    for a in range(side + width):
        total = simd.splat(np.float32(0), _LANES)
        for at in range(row_starts[a], row_starts[a + 1]):
            others = simd.load(panel, centres[np.uintp(at)] * _LANES, _LANES)
            total = simd.add(total, simd.minimum(simd.broadcast(links, at, _LANES), others))
        simd.store(sums, a * _LANES, total)
        for lane in range(width):
            out[a, side + lane] = sums[a, lane]
    for lane in range(width):
        for a in range(side):
            out[side + lane, a] = sums[a, lane]


def sum_triples(jaccard: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n = len(jaccard)
    row_starts = offsets_of([np.count_nonzero(row != 0) for row in jaccard])
    centres, links = np.empty(row_starts[-1], np.int32), np.empty(row_starts[-1], np.float32)
    run_ranges(_list_links, n, n * n, jaccard, weights, row_starts, centres, links)
    out = np.empty_like(jaccard)

    def fill(side: int) -> None:
        # Weights are not negative, so they can move inside the minimum.
        panel = panels_of(jaccard[:, side : side + _LANES] * weights[:, None], _LANES)
        _sum_panel(side, panel, row_starts, centres, links, out)

    run_all(fill, range(0, n, _LANES)[::-1], len(links) * n / 16)
    return out
