"""K-means centres packed for scoring: panels of sixteen that lie near one another."""

from typing import Any, NamedTuple

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import aligned_zeros
from gpuens.backend.cpu.runtime import inlined, leaf
from gpuens.backend.interface import pad_centres

LANES = 16
HALF = LANES // 2
FAR = np.float32(1e37)


class CentrePanels(NamedTuple):
    slot_offsets: np.ndarray
    """Where each member's slots start."""
    centre_in: np.ndarray
    """Each slot's centre, counted within its member; -1 until the first `repack`."""
    panels: np.ndarray
    """(panel, feature, lane): the centres, negated."""
    half_norms: np.ndarray
    erosion: np.ndarray
    """For each centre, how much of its points' slack the last moves can have used."""
    gaps: np.ndarray
    """For each centre, its distance to the nearest centre in each panel of its member."""


def empty_panels(offsets: np.ndarray, d: int) -> CentrePanels:
    slot_offsets = pad_centres(offsets, LANES)[0]
    most_panels = np.diff(slot_offsets).max() // LANES
    return CentrePanels(
        slot_offsets,
        np.full(slot_offsets[-1], -1, np.int32),
        aligned_zeros((slot_offsets[-1] // LANES, d, LANES), np.float32),
        np.full(slot_offsets[-1], FAR),
        np.zeros(offsets[-1], np.float32),
        np.full((offsets[-1], -(-most_panels // HALF) * HALF), np.inf, np.float32),
    )


@inlined
def repays_skipping(n_panels: int, d: int) -> bool:
    """Whether scoring every panel costs enough to be worth looking for some to skip."""
    return n_panels >= 3 and n_panels * (d + 6) >= 64


@inlined
def distance(a: np.ndarray, i: int, b: np.ndarray, j: int, seen: np.ndarray, member: int) -> float:
    """Squared, between row i of a and row j of b, over the features that the member sees."""
    d = a.shape[1]
    zero = lanes = simd.splat(np.float32(0), HALF)
    whole = d - d % HALF
    for f in range(0, whole, HALF):
        gap = simd.subtract(simd.load(a, i * d + f, HALF), simd.load(b, j * d + f, HALF))
        counted = simd.multiply_add(gap, simd.load(seen, member * d + f, HALF), zero)
        lanes = simd.multiply_add(counted, gap, lanes)
    total = simd.lane_sum(lanes)
    for f in range(whole, d):
        total += seen[member, f] * (a[i, f] - b[j, f]) ** 2
    return total


@leaf
def repack(
    members: np.ndarray, centres: np.ndarray, offsets: np.ndarray, seen: np.ndarray, packed: Any
) -> None:
    """Put the members' new centres in place of their old ones."""
    slot_offsets, centre_in, panels, half_norms, erosion, gaps = packed
    d = centres.shape[1]
    for member in members:
        first, k = offsets[member], offsets[member + 1] - offsets[member]
        start, n_panels = slot_offsets[member], (k + LANES - 1) // LANES
        if centre_in[start] < 0:
            # Each slot takes the unplaced centre nearest to the slot before it.
            for c in range(k):
                centre_in[start + c] = c
            for slot in range(start + 1, start + k if repays_skipping(n_panels, d) else 0):
                last, closest, choice = first + centre_in[slot - 1], FAR, slot
                for other in range(slot, start + k):
                    apart = distance(centres, last, centres, first + centre_in[other], seen, member)
                    if apart < closest:
                        closest, choice = apart, other
                centre_in[slot], centre_in[choice] = centre_in[choice], centre_in[slot]

        largest = second = 0.0
        for slot in range(start, start + k):
            c, norm, moved = first + centre_in[slot], 0.0, 0.0
            for f in range(d):
                norm += np.float64(centres[c, f]) ** 2
                moved += np.float64(centres[c, f] + panels[slot // LANES, f, slot % LANES]) ** 2
                panels[slot // LANES, f, slot % LANES] = -centres[c, f]
            half_norms[slot], erosion[c] = norm / 2, np.sqrt(moved)
            second, largest = max(second, min(largest, erosion[c])), max(largest, erosion[c])

        for c in range(first, first + k):
            erosion[c] += second if erosion[c] == largest else largest
            for index in range(n_panels if repays_skipping(n_panels, d) else 0):
                panel = start // LANES + index
                norms = simd.load(half_norms, panel * LANES, LANES)
                # Empty slots start out far away.
                total = simd.where_equal(
                    norms, simd.splat(FAR, LANES), norms, simd.zeros_like(norms)
                )
                for f in range(d):
                    negated = simd.load(panels, (panel * d + f) * LANES, LANES)
                    gap = simd.add(negated, simd.broadcast(centres, c * d + f, LANES))
                    total = simd.multiply_add(gap, gap, total)
                gaps[c, index] = np.sqrt(simd.lane_min(total))
