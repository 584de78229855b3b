"""The k-means assignment step.

Points go by in cache-sized blocks, and each block serves every member of a thread's group. Two
bounds save most of the work, and neither changes a result:

- A point keeps its *slack*, how much nearer its centre is than the runner-up (after Hamerly 2010),
  and is scored again only once the centres have moved far enough to use that up.
- It is then scored only against the panels of centres within twice its distance to its own.

Scores are |c|²/2 − x·c, six points by sixteen centres in registers. Near ties are settled by plain
differences.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.centre_panels import (
    FAR,
    HALF,
    LANES,
    distance,
    empty_panels,
    repack,
    repays_skipping,
)
from gpuens.backend.cpu.runtime import inlined, leaf, run_all, run_ranges, threads_for
from gpuens.backend.interface import LEFT_OUT, KMeansBatch, score_tolerance

_ROWS = 6
_SCAN = 64  # flags tested at once
_BLOCK_VALUES = 1 << 16
_LONG_STEP = 1e8
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
# A little over 2, so that a skipped panel leaves some slack.
_REACH = np.float32(2.1)


class _Problem(NamedTuple):
    points: np.ndarray
    norms: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    seen: np.ndarray
    labels: np.ndarray
    slack: np.ndarray


class _Ranks(NamedTuple):
    """Eight lanes a point: the best score that each has seen, the next best, and its slot."""

    best: np.ndarray
    second: np.ndarray
    slots: np.ndarray


class _Pending(NamedTuple):
    """The points of one block that one member must score. The last place is a dummy."""

    rows: np.ndarray
    slack_caps: np.ndarray
    needs: np.ndarray
    """(byte, place): a bit for each panel that must score the point."""
    queues: np.ndarray
    """For each panel, the places that it must score."""
    queue_lengths: np.ndarray
    ranks: _Ranks


def _new_pending(d: int, n_panels: int) -> _Pending:
    block = min(max(_BLOCK_VALUES // d, 16 * _ROWS), 1024)
    lanes = (block + 2) * HALF
    return _Pending(
        np.zeros((1, block + 1), np.int64),
        np.empty(block, np.float32),
        np.zeros((n_panels // HALF, block + _SCAN), np.uint8),
        np.empty((n_panels, block + _ROWS), np.uint16),
        np.empty(n_panels, np.int64),
        _Ranks(np.zeros(lanes, np.float32), np.zeros(lanes, np.float32), np.zeros(lanes, np.int32)),
    )


@inlined
def _append_lanes(bits: int, first: int, limit: int, out: np.ndarray, row: int, count: int) -> int:
    """Append ``first + lane`` for each set bit, up to a limit; returns the new count."""
    if limit - first < _SCAN:
        bits &= (1 << (limit - first)) - 1
    while bits:
        out[row, np.uintp(count)] = first + simd.lowest_bit(bits)
        count, bits = count + 1, bits & (bits - 1)
    return count


@inlined
def _find_pending(first: int, last: int, member: int, problem: Any, packed: Any, rows: Any) -> int:
    labels, slack = problem.labels[member, first:last], problem.slack[member, first:]
    erosion, count = packed.erosion[problem.offsets[member] :], 0
    for i in range(len(labels)):
        slack[i] -= erosion[np.uintp(max(labels[i], 0))]
    for i in range(0, len(labels), _SCAN):
        spent = simd.lanes_at_most(simd.load(slack, i, _SCAN), simd.splat(np.float32(0), _SCAN))
        count = _append_lanes(spent, first + i, last, rows, 0, count)
    return count


@inlined
def _queue(count: int, member: int, problem: Any, packed: Any, centres: Any, pending: Any) -> None:
    """Put each pending point in the queue of every panel that could hold its nearest centre."""
    rows, slack_caps, needs = pending.rows[0], pending.slack_caps, pending.needs
    queues, lengths = pending.queues, pending.queue_lengths
    points, seen, labels, gaps = problem.points, problem.seen, problem.labels, packed.gaps
    n_panels = (packed.slot_offsets[member + 1] - packed.slot_offsets[member]) // LANES
    offset = problem.offsets[member]
    if not repays_skipping(n_panels, points.shape[1]) or labels[member, rows[0]] < 0:
        for panel in range(n_panels):
            lengths[panel] = count
            for place in range(count):
                queues[panel, place], slack_caps[place] = place, FAR
        return
    for place in range(count):
        home = offset + labels[member, np.uintp(rows[place])]
        slack_caps[place] = distance(points, rows[place], centres, home, seen, member)
    for place in range(count):
        home, radius = offset + labels[member, np.uintp(rows[place])], np.sqrt(slack_caps[place])
        reach, skipped = simd.splat(_REACH * radius, HALF), simd.splat(FAR, HALF)
        for byte in range((n_panels + HALF - 1) // HALF):
            apart = simd.load(gaps, home * gaps.shape[1] + byte * HALF, HALF)
            needs[byte, place] = simd.lanes_at_most(apart, reach)
            beyond = simd.where_equal(simd.maximum(apart, reach), reach, skipped, apart)
            skipped = simd.minimum(skipped, beyond)
        slack_caps[place] = simd.lane_min(skipped) - radius - radius
    for panel in range(n_panels):
        bit, length = simd.splat(np.uint8(1 << panel % HALF), _SCAN), 0
        for place in range(0, count, _SCAN):
            flags = simd.load(needs, panel // HALF * needs.shape[1] + place, _SCAN)
            length = _append_lanes(
                simd.lanes_sharing_bits(flags, bit), place, count, queues, panel, length
            )
        lengths[panel] = length


@inlined
def _rank(scores: Any, slots: Any, place: int, ranks: Any) -> None:
    """Fold a panel's sixteen scores into a point's running best and second best."""
    at, (left, right), (left_slots, right_slots) = place * HALF, simd.halves(scores), slots
    low, best = simd.minimum(left, right), simd.load(ranks.best, at, HALF)
    second = simd.minimum(simd.load(ranks.second, at, HALF), simd.maximum(left, right))
    simd.store(ranks.second, at, simd.minimum(second, simd.maximum(best, low)))
    best = simd.minimum(best, low)
    simd.store(ranks.best, at, best)
    winners = simd.where_equal(best, left, left_slots, simd.load(ranks.slots, at, HALF))
    simd.store(ranks.slots, at, simd.where_equal(best, right, right_slots, winners))


@inlined
def _score(count: int, member: int, points: np.ndarray, packed: Any, pending: Any) -> None:
    queues, lengths, ranks = pending.queues, pending.queue_lengths, pending.ranks
    rows = pending.rows[0]
    panels, half_norms, d = packed.panels, packed.half_norms, points.shape[1]
    for place in range(count):
        simd.store(ranks.best, place * HALF, simd.splat(FAR, HALF))
        simd.store(ranks.second, place * HALF, simd.splat(FAR, HALF))
    start = packed.slot_offsets[member]
    for index in range((packed.slot_offsets[member + 1] - start) // LANES):
        slot, panel = start + index * LANES, start // LANES + index
        for spare in range(lengths[index], lengths[index] + _ROWS):
            queues[index, spare] = len(rows) - 1
        for at in range(0, lengths[index], _ROWS):
            p0, p1, p2 = queues[index, at], queues[index, at + 1], queues[index, at + 2]
            p3, p4, p5 = queues[index, at + 3], queues[index, at + 4], queues[index, at + 5]
            x0, x1, x2 = rows[p0] * d, rows[p1] * d, rows[p2] * d
            x3, x4, x5 = rows[p3] * d, rows[p4] * d, rows[p5] * d
            s0 = s1 = s2 = s3 = s4 = s5 = simd.load(half_norms, slot, LANES)
            for f in range(d):
                c = simd.load(panels, (panel * d + f) * LANES, LANES)
                s0 = simd.multiply_add(simd.broadcast(points, x0 + f, LANES), c, s0)
                s1 = simd.multiply_add(simd.broadcast(points, x1 + f, LANES), c, s1)
                s2 = simd.multiply_add(simd.broadcast(points, x2 + f, LANES), c, s2)
                s3 = simd.multiply_add(simd.broadcast(points, x3 + f, LANES), c, s3)
                s4 = simd.multiply_add(simd.broadcast(points, x4 + f, LANES), c, s4)
                s5 = simd.multiply_add(simd.broadcast(points, x5 + f, LANES), c, s5)
            numbers = simd.load(_LANE_NUMBERS, 0, LANES)
            slots = simd.halves(simd.add(numbers, simd.splat(np.int32(slot), LANES)))
            _rank(s0, slots, p0, ranks)
            _rank(s1, slots, p1, ranks)
            _rank(s2, slots, p2, ranks)
            _rank(s3, slots, p3, ranks)
            _rank(s4, slots, p4, ranks)
            _rank(s5, slots, p5, ranks)


@inlined
def _fold_lanes(count: int, ranks: Any) -> None:
    """Merge neighbouring lanes until each point has one, at the front of the arrays."""
    for lanes in HALF, HALF // 2, HALF // 4:
        for at in range(0, count * lanes, LANES):
            a, b = simd.evens_and_odds(simd.load(ranks.best, at, LANES))
            second_a, second_b = simd.evens_and_odds(simd.load(ranks.second, at, LANES))
            slot_a, slot_b = simd.evens_and_odds(simd.load(ranks.slots, at, LANES))
            best, second = simd.minimum(a, b), simd.minimum(second_a, second_b)
            simd.store(ranks.best, at // 2, best)
            simd.store(ranks.second, at // 2, simd.minimum(second, simd.maximum(a, b)))
            simd.store(ranks.slots, at // 2, simd.where_equal(best, a, slot_a, slot_b))


@inlined
def _settle(
    count: int,
    member: int,
    problem: Any,
    packed: Any,
    centres: np.ndarray,
    pending: Any,
    tolerance: float,
    totals: Any,
) -> bool:
    """Give the scored points their labels and slack. Returns whether any label changed."""
    points, norms, weights, offsets, seen, labels, slack = problem
    rows, leeway, (bests, seconds, slots) = pending.rows[0], pending.slack_caps, pending.ranks
    sums, counts = totals
    own_norms = bests[count:]  # folding has left this space free
    for place in range(count):
        own_norms[place] = norms[np.uintp(rows[place])]
    for place in range(count):
        norm, best, second = own_norms[place], bests[place], seconds[place]
        doubt = np.float32(tolerance) * (norm + abs(best))
        near = np.sqrt(max(norm + best + best + doubt, np.float32(0)))
        far = np.sqrt(max(norm + second + second - doubt, np.float32(0)))
        leeway[place] = min(far - near, leeway[place]) if second - best > doubt else -FAR

    offset, centre_in, changed = offsets[member], packed.centre_in, False
    for place in range(count):
        row, label = np.uintp(rows[place]), centre_in[np.uintp(slots[place])]
        slack[member, row] = leeway[place]
        if leeway[place] == -FAR:
            closest = FAR
            for c in range(offset, offsets[member + 1]):
                apart = distance(points, rows[place], centres, c, seen, member)
                if apart < closest:
                    label, closest = np.int32(c - offset), apart
        before = labels[member, row]
        if label == before:
            continue
        labels[member, row], changed = label, True
        for cluster, sign in (label, 1.0), (before, -1.0):
            if cluster >= 0 and len(counts):
                at, weight = np.uintp(offset + cluster), sign * weights[row]
                counts[at] += weight
                for f in range(points.shape[1]):
                    sums[at, f] += weight * points[row, f]
    return changed


@leaf
def _assign(
    members: np.ndarray,
    start: int,
    stop: int,
    problem: Any,
    packed: Any,
    centres: np.ndarray,
    tolerance: float,
    pending: Any,
    totals: Any,
    changed: np.ndarray,
) -> None:
    block = len(pending.slack_caps)
    for first in range(start, stop, block):
        last = min(first + block, stop)
        for member in members:
            count = _find_pending(first, last, member, problem, packed, pending.rows)
            if count:
                _queue(count, member, problem, packed, centres, pending)
                _score(count, member, problem.points, packed, pending)
                _fold_lanes(count, pending.ranks)
                if _settle(count, member, problem, packed, centres, pending, tolerance, totals):
                    changed[member] = 1


@leaf
def _move_centres(
    members: np.ndarray,
    problem: Any,
    sums: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    report: np.ndarray,
) -> None:
    for turn, member in enumerate(members):
        own, empty, moved = range(problem.offsets[member], problem.offsets[member + 1]), 0, 0.0
        for c in own:
            empty += counts[c] == 0
        for c in own:
            for f in range(0 if empty else centres.shape[1]):
                mean = np.float32(sums[c, f] / counts[c]) * problem.seen[member, f]
                moved += (mean - centres[c, f]) ** 2
                centres[c, f] = mean
        report[turn, 1], report[turn, 2] = empty, moved


@leaf
def _measure(
    start: int, stop: int, members: np.ndarray, problem: Any, centres: np.ndarray, out: np.ndarray
) -> None:
    points, _, _, offsets, seen, labels, _ = problem
    block = max(_BLOCK_VALUES // points.shape[1], 1)
    for first in range(start, stop, block):
        for turn, member in enumerate(members):
            for row in range(first, min(first + block, stop)):
                if labels[member, row] >= 0:
                    home = offsets[member] + labels[member, row]
                    out[turn, row] = distance(points, row, centres, home, seen, member)


class _BoundedAssigner:
    def __init__(self, batch: KMeansBatch) -> None:
        points, weights, offsets, features, labels = batch
        (m, n), d = labels.shape, points.shape[1]
        # Points that are left out never run out of slack. The margin takes the last vector load.
        slack = np.zeros((m, n + _SCAN), np.float32)
        slack[:, :n][labels == LEFT_OUT] = np.inf
        self._problem = _Problem(
            points,
            np.einsum("ij,ij->i", points, points),
            np.ones(n, np.int32) if weights is None else weights,
            offsets,
            np.ones((m, d), np.float32) if features is None else features.astype(np.float32),
            labels,
            slack,
        )
        self._packed = empty_panels(offsets, d)
        self.sums, self.counts = np.zeros((offsets[-1], d)), np.zeros(offsets[-1])

    def member_groups(self) -> list[np.ndarray]:
        """Threads that meet after every step mostly wait for each other, if the steps are short."""
        members = np.arange(len(self._problem.labels))
        costs, work = self._costs(members)
        groups, n_runs = _share_out(members, costs, threads_for(work))
        return groups if n_runs == 1 and work < _LONG_STEP * len(groups) else [members]

    def _costs(self, members: np.ndarray) -> tuple[np.ndarray, float]:
        """Each one's share of a step, and the operations in it."""
        n, d = self._problem.points.shape
        costs = np.diff(self._packed.slot_offsets)[members] + LANES
        return costs, n * (d + 8.0) * costs.sum() / LANES

    def step(self, centres: np.ndarray, members: np.ndarray) -> np.ndarray:
        report = np.zeros((len(members), 3))
        report[:, 0] = self._assign(centres, members, tally=True)[members]
        _move_centres(members, self._problem, self.sums, self.counts, centres, report)
        return report

    def label(self, centres: np.ndarray, members: np.ndarray) -> None:
        self._assign(centres, members, tally=False)

    def _assign(self, centres: np.ndarray, members: np.ndarray, tally: bool) -> np.ndarray:
        problem, packed = self._problem, self._packed
        n, d = problem.points.shape
        changed = np.zeros(len(problem.labels), np.int32)
        costs, work = self._costs(members)
        groups, n_runs = _share_out(members, costs, threads_for(work))
        if n_runs > 1:
            repack(members, centres, problem.offsets, problem.seen, packed)

        def assign_part(part: int) -> tuple[np.ndarray, ...]:
            run, group = part // len(groups), groups[part % len(groups)]
            if n_runs == 1:
                repack(group, centres, problem.offsets, problem.seen, packed)
            totals = tuple(
                total[:0] if not tally else np.zeros(total.shape) if run else total
                for total in (self.sums, self.counts)
            )
            _assign(
                group, n * run // n_runs, n * (run + 1) // n_runs,
                problem, packed, centres, score_tolerance(d),
                _new_pending(d, packed.gaps.shape[1]), totals, changed,
            )  # fmt: skip
            return totals

        for sums, counts in run_all(assign_part, range(len(groups) * n_runs), work)[len(groups) :]:
            self.sums[: len(sums)] += sums
            self.counts[: len(counts)] += counts
        return changed

    def residuals(self, centres: np.ndarray, members: np.ndarray) -> np.ndarray:
        n, d = self._problem.points.shape
        out = np.zeros((len(members), n), np.float32)
        run_ranges(_measure, n, out.size * d, members, self._problem, centres, out)
        return out


def _share_out(members: np.ndarray, costs: np.ndarray, threads: int) -> tuple[list[Any], int]:
    """Groups of members of equal cost, and how many runs of points to split each group's work into.

    A thread takes whole members if there are enough, for then it can update their sums in place.
    """
    n_groups = max(1, min(threads, len(members) // 4))
    if n_groups == 1:
        return [members], threads
    groups: list[list[int]] = [[] for _ in range(n_groups)]
    loads = np.zeros(n_groups)
    for index in np.argsort(-costs):
        lightest = loads.argmin()
        groups[lightest].append(members[index])
        loads[lightest] += costs[index]
    return [np.array(group) for group in groups], -(-threads // n_groups)


def assigner(batch: KMeansBatch) -> _BoundedAssigner:
    return _BoundedAssigner(batch)
