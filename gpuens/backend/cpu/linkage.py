"""Agglomerative clustering by nearest-neighbour chains, touching the matrix by rows only.

Writing a merged cluster's column would miss the cache once for every row. So each row catches up
on the log of merges when it is next visited, which stays within that row.
"""

from typing import Any

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.runtime import compiled, inlined
from gpuens.backend.interface import MERGE_RULES

_LANES = 32
_GONE = np.float32(-1e37)
_AVERAGE, _SINGLE, _WARD = map(MERGE_RULES.index, ("average", "single", "ward"))
# What the log keeps of a merge: the leaver's share, its size, the size of both, their similarity.
_SHARE, _LEAVER, _BOTH, _LEVEL = range(4)


@inlined
def _blend(rule: int, a: float, b: float, share_of_b: float) -> float:
    if rule == _AVERAGE:
        return a + (b - a) * share_of_b
    return max(a, b) if rule == _SINGLE else min(a, b)


@inlined
def _ward(a: float, b: float, size: Any, log: np.ndarray, merge: int) -> Any:
    """Lance and Williams's update, for a cluster of that size beside a merged pair."""
    unit = np.float32(1) / (log[_BOTH, merge] + size)
    value = a + (b - a) * ((log[_LEAVER, merge] + size) * unit)
    return max(min(value + (a - log[_LEVEL, merge]) * (size * unit), max(a, b)), _GONE)


@inlined
def _argmax(row: np.ndarray) -> int:
    whole = len(row) - len(row) % _LANES
    lanes = simd.splat(_GONE, _LANES)
    for column in range(0, whole, _LANES):
        lanes = simd.maximum(lanes, simd.load(row, column, _LANES))
    highest = simd.lane_max(lanes)
    for column in range(whole, len(row)):
        highest = max(highest, row[column])
    for column in range(0, whole, _LANES):
        lane = simd.first_equal(simd.load(row, column, _LANES), simd.splat(highest, _LANES))
        if lane < _LANES:
            return column + lane
    return whole + int(np.argmax(row[whole:]))


@compiled
def _follow_chains(
    matrix: np.ndarray,
    sizes: np.ndarray,
    rule: int,
    keepers: np.ndarray,
    leavers: np.ndarray,
    levels: np.ndarray,
) -> None:
    n = len(matrix)
    log = np.empty((4, n), np.float32)
    seen_merges = np.zeros(n, np.int64)
    ceiling = np.full(n, np.inf, np.float32)
    chain, links = np.zeros(n, np.int64), np.full(n, _GONE)
    in_chain = np.zeros(n, np.bool_)
    length = merges = 0

    def caught_up(index: int, upto: int) -> np.ndarray:
        row, missed = matrix[index], range(np.uintp(seen_merges[index]), np.uintp(upto))
        # Ward's rule has loops of its own, since a branch for it slows the others by a third.
        if rule == _WARD:
            size = np.float32(sizes[index])
            for past in missed:
                keeper, leaver = keepers[past], leavers[past]
                row[keeper], row[leaver] = _ward(row[keeper], row[leaver], size, log, past), _GONE
        else:
            for past in missed:
                keeper, leaver = keepers[past], leavers[past]
                row[keeper] = _blend(rule, row[keeper], row[leaver], log[_SHARE, past])
                row[leaver] = _GONE
        seen_merges[index] = upto
        row[index] = _GONE
        return row

    while merges < n - 1:
        # Row 0 never leaves, so it can always start a chain.
        if not length:
            chain[0], in_chain[0], length = 0, True, 1
        tip = chain[length - 1]
        row = caught_up(tip, merges)
        other = _argmax(row)
        # Mirror entries can differ by rounding, so a pointer back into the chain also ends it.
        if length == 1 or (row[other] > links[length - 1] and not in_chain[other]):
            chain[length], links[length], in_chain[other] = other, row[other], True
            length += 1
            continue
        length -= 2
        keeper, leaver = min(tip, chain[length]), max(tip, chain[length])
        in_chain[keeper] = in_chain[leaver] = False
        kept, left = caught_up(keeper, merges), caught_up(leaver, merges)
        both = sizes[keeper] + sizes[leaver]
        log[_SHARE, merges], log[_LEAVER, merges] = sizes[leaver] / both, sizes[leaver]
        log[_BOTH, merges], log[_LEVEL, merges] = both, kept[leaver]
        if rule == _WARD:
            for column in range(n):
                size = np.float32(sizes[column])
                kept[column] = _ward(kept[column], left[column], size, log, merges)
        else:
            share = log[_SHARE, merges]
            for column in range(n):
                kept[column] = _blend(rule, kept[column], left[column], share)
        kept[leaver] = _GONE
        sizes[keeper] = both
        ceiling[keeper] = min(links[length + 1], ceiling[keeper], ceiling[leaver])
        keepers[merges], leavers[merges] = keeper, leaver
        levels[merges] = ceiling[keeper]
        merges += 1
        seen_merges[keeper] = merges


def agglomerate(
    similarity: np.ndarray, sizes: np.ndarray, rule: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    keepers, leavers = np.empty((2, len(similarity) - 1), np.uint32)
    levels = np.empty(len(keepers), np.float32)
    code = MERGE_RULES.index(rule)
    _follow_chains(similarity, sizes.astype(np.float64), code, keepers, leavers, levels)
    return keepers.astype(np.int32), leavers.astype(np.int32), levels
