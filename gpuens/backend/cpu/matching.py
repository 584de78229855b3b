"""The row that shares the most clusters with each sample, by counting 512 rows at once.

Each cluster has a bit for every row that it holds. A sample adds up its clusters' bits in
carry-save form, so that plane b holds bit b of every row's count.
"""

from typing import Any

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import aligned_zeros
from gpuens.backend.cpu.runtime import compiled, inlined, run_ranges

_WORDS = 8
_AT_ONCE = 8


@inlined
def _add(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """The carry and the sum of three bits."""
    either = simd.bit_xor(a, b)
    return simd.bit_or(simd.bit_and(a, b), simd.bit_and(either, c)), simd.bit_xor(either, c)


@inlined
def _add_four(holders: Any, starts: Any, at: int, word: int, ones: Any, twos: Any) -> Any:
    a, b = (
        simd.load(holders, starts[at] + word, _WORDS),
        simd.load(holders, starts[at + 1] + word, _WORDS),
    )
    c, d = (
        simd.load(holders, starts[at + 2] + word, _WORDS),
        simd.load(holders, starts[at + 3] + word, _WORDS),
    )
    first, ones = _add(ones, a, b)
    second, ones = _add(ones, c, d)
    fours, twos = _add(twos, first, second)
    return ones, twos, fours


@compiled
def _match(
    start: int,
    stop: int,
    labels: np.ndarray,
    offsets: np.ndarray,
    slots: np.ndarray,
    holders: np.ndarray,
    n_planes: int,
    nearest: np.ndarray,
    shared: np.ndarray,
) -> None:
    m, width = len(labels), holders.shape[1]
    starts, planes = np.zeros(m + _AT_ONCE, np.int64), np.zeros((n_planes, width), np.int64)
    leaders, trial = np.empty(width, np.int64), np.empty(width, np.int64)
    zero = simd.splat(np.int64(0), _WORDS)
    for sample in range(start, stop):
        for member in range(m):
            starts[member] = slots[np.uintp(offsets[member] + labels[member, sample])]
        for word in range(0, width, _WORDS):
            ones = twos = fours = zero
            for plane in range(3, n_planes):
                simd.store(planes, plane * width + word, zero)
            for at in range(0, m, _AT_ONCE):
                ones, twos, first = _add_four(holders, starts, at, word, ones, twos)
                ones, twos, second = _add_four(holders, starts, at + 4, word, ones, twos)
                carry, fours = _add(fours, first, second)
                for plane in range(3, n_planes):
                    bits = simd.load(planes, plane * width + word, _WORDS)
                    simd.store(planes, plane * width + word, simd.bit_xor(bits, carry))
                    carry = simd.bit_and(bits, carry)
            simd.store(planes, word, ones)
            simd.store(planes, width + word, twos)
            simd.store(planes, 2 * width + word, fours)
        # From the top bit down, only the rows that have it stay in the lead, if any do.
        most = 0
        for word in range(width):
            leaders[word] = -1
        for plane in range(n_planes - 1, -1, -1):
            found = zero
            for word in range(0, width, _WORDS):
                bits = simd.load(planes, plane * width + word, _WORDS)
                bits = simd.bit_and(bits, simd.load(leaders, word, _WORDS))
                simd.store(trial, word, bits)
                found = simd.bit_or(found, bits)
            if simd.lanes_sharing_bits(found, found):
                most, leaders, trial = most + (1 << plane), trial, leaders
        word = 0
        while not leaders[word]:
            word += 1
        nearest[sample], shared[sample] = 64 * word + simd.lowest_bit(leaders[word]), most


def best_matches(
    labels: np.ndarray, offsets: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    m, n = labels.shape
    members, places = np.nonzero((right := labels.take(rows, axis=1)) >= 0)
    # Slot 0 is empty. It serves the clusters that hold none of the rows, and each member's -1.
    offsets, width = offsets + np.arange(1, m + 2), _WORDS * -(-len(rows) // (64 * _WORDS))
    clusters, slots = offsets[members] + right[members, places], np.zeros(offsets[-1], np.int64)
    slots[clusters] = 1
    slots *= slots.cumsum() * width
    holders = aligned_zeros((slots.max() // width + 1, width), np.int64)
    np.add.at(holders.ravel(), slots[clusters] + places // 64, 1 << places % 64)
    nearest, shared = np.empty((2, n), np.int64)
    arguments = labels, offsets, slots, holders, max(3, m.bit_length()), nearest, shared
    run_ranges(_match, n, labels.size * width / 2, *arguments)
    return nearest, shared
