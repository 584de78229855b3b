"""The k-means assignment step.

Points go by in cache-sized blocks, and each block serves every member of a thread's group. A point
keeps its *slack*: how much nearer its centre is than the runner-up (after Hamerly 2010). It is
scored again only once the centres have moved far enough to use that up. Scores are |c|²/2 − x·c,
six points by sixteen centres in registers; near ties are settled by plain differences.
"""

from typing import Any

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import aligned_zeros
from gpuens.backend.cpu.runtime import compiled, inlined, run_all, run_ranges, threads_for
from gpuens.backend.interface import LEFT_OUT, KMeansBatch, pad_centres, score_tolerance

_LANES = 16
_HALF = _LANES // 2
_ROWS = 6
_BLOCK_VALUES = 1 << 16
_FAR = np.float32(1e37)
_LANE_NUMBERS = np.arange(_HALF, dtype=np.int32)


@inlined
def _distance(x: np.ndarray, centre: np.ndarray, seen: np.ndarray) -> float:
    """Squared distance over the features where ``seen`` is 1."""
    zero = lanes = simd.splat(np.float32(0), _HALF)
    whole = len(x) - len(x) % _HALF
    for f in range(0, whole, _HALF):
        gap = simd.subtract(simd.load(x, f, _HALF), simd.load(centre, f, _HALF))
        lanes = simd.multiply_add(
            simd.multiply_add(gap, simd.load(seen, f, _HALF), zero), gap, lanes
        )
    total = simd.lane_sum(lanes)
    for f in range(whole, len(x)):
        total += seen[f] * (x[f] - centre[f]) ** 2
    return total


@compiled
def _prepare(
    members: np.ndarray,
    centres: np.ndarray,
    offsets: np.ndarray,
    padded_offsets: np.ndarray,
    panels: np.ndarray,
    half_norms: np.ndarray,
    erosion: np.ndarray,
) -> None:
    """Replace the packed centres, and note how much slack their moves cost each cluster."""
    for member in members:
        first, k = offsets[member], offsets[member + 1] - offsets[member]
        largest = second = 0.0
        for c in range(k):
            slot = padded_offsets[member] + c
            packed, centre = panels[slot // _LANES, :, slot % _LANES], centres[first + c]
            norm = moved = 0.0
            for f in range(len(centre)):
                norm += np.float64(centre[f]) ** 2
                moved += np.float64(centre[f] + packed[f]) ** 2
                packed[f] = -centre[f]
            half_norms[slot], erosion[first + c] = norm / 2, np.sqrt(moved)
            second = max(second, min(largest, erosion[first + c]))
            largest = max(largest, erosion[first + c])
        for c in range(first, first + k):
            erosion[c] += second if erosion[c] == largest else largest


@inlined
def _score(
    points: np.ndarray,
    rows: np.ndarray,
    at: int,
    panels: np.ndarray,
    half_norms: np.ndarray,
    first_panel: int,
    n_panels: int,
    scores: np.ndarray,
) -> None:
    d, stride = points.shape[1], scores.shape[1]
    x0, x1, x2 = rows[at] * d, rows[at + 1] * d, rows[at + 2] * d
    x3, x4, x5 = rows[at + 3] * d, rows[at + 4] * d, rows[at + 5] * d
    for index in range(n_panels):
        panel = first_panel + index
        s0 = s1 = s2 = s3 = s4 = s5 = simd.load(half_norms, panel * _LANES, _LANES)
        for f in range(d):
            c = simd.load(panels, (panel * d + f) * _LANES, _LANES)
            s0 = simd.multiply_add(simd.broadcast(points, x0 + f, _LANES), c, s0)
            s1 = simd.multiply_add(simd.broadcast(points, x1 + f, _LANES), c, s1)
            s2 = simd.multiply_add(simd.broadcast(points, x2 + f, _LANES), c, s2)
            s3 = simd.multiply_add(simd.broadcast(points, x3 + f, _LANES), c, s3)
            s4 = simd.multiply_add(simd.broadcast(points, x4 + f, _LANES), c, s4)
            s5 = simd.multiply_add(simd.broadcast(points, x5 + f, _LANES), c, s5)
        column = index * _LANES
        simd.store(scores, column, s0)
        simd.store(scores, column + stride, s1)
        simd.store(scores, column + 2 * stride, s2)
        simd.store(scores, column + 3 * stride, s3)
        simd.store(scores, column + 4 * stride, s4)
        simd.store(scores, column + 5 * stride, s5)


@inlined
def _two_lowest(scores: np.ndarray, start: int, count: int) -> tuple[int, float, float]:
    """Where the lowest score is, that score, and the next lowest."""
    far = simd.splat(_FAR, _HALF)
    best, second, places = simd.load(scores, start, _HALF), far, simd.splat(np.int32(0), _HALF)
    for column in range(_HALF, count, _HALF):
        score = simd.load(scores, start + column, _HALF)
        second = simd.minimum(second, simd.maximum(best, score))
        best = simd.minimum(best, score)
        places = simd.where_equal(best, score, simd.splat(np.int32(column), _HALF), places)
    lowest = simd.lane_min(best)
    lane = simd.first_equal(best, simd.splat(lowest, _HALF))
    winning = simd.splat(np.int32(lane), _HALF)
    numbers = simd.load(_LANE_NUMBERS, 0, _HALF)
    place = simd.lane_sum(simd.where_equal(numbers, winning, places, simd.zeros_like(places)))
    return place + lane, lowest, simd.lane_min(simd.where_equal(numbers, winning, second, best))


@compiled
def _nearest_by_differences(x: np.ndarray, centres: np.ndarray, seen: np.ndarray) -> int:
    nearest, best = 0, _FAR
    for c in range(len(centres)):
        distance = _distance(x, centres[c], seen)
        if distance < best:
            nearest, best = c, distance
    return nearest


@compiled
def _assign(
    members: np.ndarray,
    start: int,
    stop: int,
    problem: Any,
    packed: Any,
    centres: np.ndarray,
    tolerance: float,
    tally: bool,
    sums: np.ndarray,
    counts: np.ndarray,
    changed: np.ndarray,
) -> None:
    points, norms, weights, offsets, seen, all_labels, all_slack = problem
    padded_offsets, panels, half_norms, erosion = packed
    d = points.shape[1]
    block = min(max(_BLOCK_VALUES // d, 16 * _ROWS), 4096)
    rows = np.zeros(block + _ROWS, np.int64)
    widest = max([padded_offsets[member + 1] - padded_offsets[member] for member in members])
    scores = np.empty((_ROWS, widest), np.float32)
    nearest = np.empty(block + _ROWS, np.int32)
    best, second = np.empty(block + _ROWS, np.float32), np.empty(block + _ROWS, np.float32)
    for first in range(start, stop, block):
        for member in members:
            labels, slack = all_labels[member], all_slack[member]
            offset, k = offsets[member], offsets[member + 1] - offsets[member]
            pending = 0
            for row in range(np.uintp(first), np.uintp(min(first + block, stop))):
                left = slack[row] - erosion[np.uintp(offset + max(labels[row], 0))]
                slack[row] = left
                rows[np.uintp(pending)] = row
                pending += (left <= 0) & (labels[row] != LEFT_OUT)

            first_panel, n_panels = padded_offsets[member] // _LANES, (k + _LANES - 1) // _LANES
            for at in range(0, pending, _ROWS):
                rows[pending : pending + _ROWS] = rows[at]
                _score(points, rows, at, panels, half_norms, first_panel, n_panels, scores)
                for i in range(_ROWS):
                    nearest[at + i], best[at + i], second[at + i] = _two_lowest(
                        scores, i * widest, k
                    )

            for i in range(pending):
                row = rows[i]
                label, before, norm = np.int64(nearest[i]), labels[row], norms[row]
                doubt = np.float32(tolerance) * (norm + abs(best[i]))
                if second[i] - best[i] <= doubt:
                    own = centres[offset : offset + k]
                    label = _nearest_by_differences(points[row], own, seen[member])
                    slack[row] = 0
                else:
                    near = max(norm + best[i] + best[i] + doubt, np.float32(0))
                    far = max(norm + second[i] + second[i] - doubt, np.float32(0))
                    slack[row] = np.sqrt(far) - np.sqrt(near)
                if label == before:
                    continue
                labels[row], changed[member] = label, 1
                if tally:
                    weight, gains = np.float64(weights[row]), np.uintp(offset + label)
                    counts[gains] += weight
                    for f in range(d):
                        sums[gains, f] += weight * points[row, f]
                    if before >= 0:
                        loses = np.uintp(offset + before)
                        counts[loses] -= weight
                        for f in range(d):
                            sums[loses, f] -= weight * points[row, f]


@compiled
def _measure(
    start: int, stop: int, members: np.ndarray, problem: Any, centres: np.ndarray, out: np.ndarray
) -> None:
    points, _, _, offsets, seen, labels, _ = problem
    block = max(_BLOCK_VALUES // points.shape[1], 1)
    for first in range(start, stop, block):
        for turn, member in enumerate(members):
            for row in range(first, min(first + block, stop)):
                if labels[member, row] >= 0:
                    centre = centres[offsets[member] + labels[member, row]]
                    out[turn, row] = _distance(points[row], centre, seen[member])


class _BoundedAssigner:
    def __init__(self, batch: KMeansBatch) -> None:
        points, weights, self._offsets, features, labels = batch
        (m, n), d, n_centres = labels.shape, points.shape[1], self._offsets[-1]
        self._shape = m, n, d
        self._problem = (
            points,
            np.einsum("ij,ij->i", points, points),
            np.ones(n, np.int32) if weights is None else weights,
            self._offsets,
            np.ones((m, d), np.float32) if features is None else features.astype(np.float32),
            labels,
            np.zeros((m, n), np.float32),
        )
        padded_offsets, sources = pad_centres(self._offsets, _LANES)
        self._packed = (
            padded_offsets,
            aligned_zeros((len(sources) // _LANES, d, _LANES), np.float32),
            np.full(len(sources), _FAR),
            np.zeros(n_centres, np.float32),
        )
        self.sums, self.counts = np.zeros((n_centres, d)), np.zeros(n_centres)

    def assign(self, centres: np.ndarray, members: np.ndarray, tally: bool = True) -> np.ndarray:
        m, n, d = self._shape
        _prepare(members, centres, self._offsets, *self._packed)
        changed = np.zeros(m, np.int32)
        sizes = np.diff(self._offsets)[members]
        work = n * (d + 8.0) * (sizes.sum() + _LANES * len(members)) / 16
        threads = threads_for(work)
        # Threads take whole members if there are enough; else they split the points as well.
        n_groups = min(len(members), 3 * threads) if threads > 1 else 1
        n_runs = -(-threads // n_groups)
        by_size = members[np.argsort(-sizes)]

        def assign_part(part: int) -> tuple[np.ndarray, np.ndarray]:
            run, group = divmod(part, n_groups)
            totals = self.sums, self.counts
            if run:
                totals = np.zeros(self.sums.shape), np.zeros(self.counts.shape)
            _assign(
                by_size[group::n_groups].copy(), n * run // n_runs, n * (run + 1) // n_runs,
                self._problem, self._packed, centres, score_tolerance(d), tally, *totals, changed,
            )  # fmt: skip
            return totals

        for sums, counts in run_all(assign_part, range(n_groups * n_runs), work)[n_groups:]:
            self.sums += sums
            self.counts += counts
        return changed

    def residuals(self, centres: np.ndarray, members: np.ndarray) -> np.ndarray:
        _, n, d = self._shape
        out = np.zeros((len(members), n), np.float32)
        run_ranges(_measure, n, out.size * d, members, self._problem, centres, out)
        return out


def assigner(batch: KMeansBatch) -> _BoundedAssigner:
    return _BoundedAssigner(batch)
