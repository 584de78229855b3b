"""PAM's swaps as in FasterPAM (Schubert and Rousseeuw 2021), for a panel of candidates at once.

A point that knows its nearest and second nearest medoids can price a candidate against all k
medoids in one step. The candidates of a panel lie side by side, so that step has no branch.
"""

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import compiled, inlined

_LANES = 16
# A swap must gain this share of what it stands to lose, so that rounding cannot cause a cycle.
_LEAST_GAIN = 1e-9


def as_panels(distances: np.ndarray) -> np.ndarray:
    """A symmetric float32 matrix in the layout that `find_medoids` reads."""
    return panels_of(distances, _LANES)


@inlined
def _read_column(panels: np.ndarray, rows: np.ndarray, column: int, out: np.ndarray) -> None:
    for i in range(len(rows)):
        out[i] = panels[column // _LANES, rows[i], column % _LANES]


@inlined
def _rank(
    to_medoids: np.ndarray, i: int, nearest: np.ndarray, first: np.ndarray, second: np.ndarray
) -> None:
    """Find a point's nearest medoid, and its distances to the nearest two."""
    first[i] = second[i] = np.inf
    for slot in range(to_medoids.shape[1]):
        distance = to_medoids[i, slot]
        second[i] = min(second[i], max(first[i], distance))
        if distance < first[i]:
            first[i], nearest[i] = distance, slot


@inlined
def _price_panel(
    panel: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    nearest: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    losses: np.ndarray,
    changes: np.ndarray,
) -> None:
    """For each candidate, the change in cost from its best swap, in float32."""
    zero = simd.splat(np.float32(0), _LANES)
    for slot in range(len(losses)):
        simd.store(losses, slot * _LANES, zero)
    gain = zero
    for i in range(len(rows)):
        distance = simd.load(panel, rows[i] * _LANES, _LANES)
        weight, own = simd.broadcast(weights, i, _LANES), simd.broadcast(first, i, _LANES)
        closer = simd.maximum(simd.subtract(own, distance), zero)
        gain = simd.multiply_add(weight, closer, gain)
        fallback = simd.minimum(distance, simd.broadcast(second, i, _LANES))
        farther, at = simd.maximum(simd.subtract(fallback, own), zero), nearest[i] * _LANES
        simd.store(losses, at, simd.multiply_add(weight, farther, simd.load(losses, at, _LANES)))
    least = simd.load(losses, 0, _LANES)
    for slot in range(1, len(losses)):
        least = simd.minimum(least, simd.load(losses, slot * _LANES, _LANES))
    simd.store(changes, 0, simd.subtract(least, gain))


@inlined
def _slot_to_give_up(
    column: np.ndarray,
    weights: np.ndarray,
    nearest: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    losses: np.ndarray,
) -> int:
    """The same price for one candidate, in float64: the medoid that it should replace, or -1."""
    gain, best = 0.0, 0
    for slot in range(len(losses)):
        losses[slot] = 0
    for i in range(len(column)):
        step = np.float64(min(column[i], second[i])) - first[i]
        gain += weights[i] * max(-step, 0.0)
        losses[nearest[i]] += weights[i] * max(step, 0.0)
    for slot in range(len(losses)):
        if losses[slot] < losses[best]:
            best = slot
    return best if gain > losses[best] * (1 + _LEAST_GAIN) else -1


@inlined
def _draw(weights: np.ndarray, distances: np.ndarray, uniform: float) -> int:
    """A point, with chances in step with its weight times its distance."""
    total, drawn = 0.0, 0
    for i in range(len(weights)):
        total += np.float64(weights[i]) * distances[i]
    total *= uniform
    for i in range(len(weights)):
        if distances[i] > 0 and total >= 0:
            total, drawn = total - np.float64(weights[i]) * distances[i], i
    return drawn


@compiled
def find_medoids(
    panels: np.ndarray, rows: np.ndarray, weights: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """One medoid for each of the uniforms, such that no single swap lowers the weighted cost.

    Only ``rows`` count, by their float32 weights, and only they can be medoids. They must lie
    apart, and should be in no meaningful order. The start is drawn as in k-means++.
    """
    n, k = len(rows), len(uniforms)
    medoids, to_medoids = np.empty(k, np.int64), np.empty((n, k), np.float32)
    nearest, column = np.zeros(n, np.int64), np.empty(n, np.float32)
    first, second = np.ones(n, np.float32), np.empty(n, np.float32)
    is_candidate = np.zeros(len(panels) * _LANES, np.bool_)
    for row in rows:
        is_candidate[row] = True
    for slot in range(k):
        medoids[slot] = rows[_draw(weights, first, uniforms[slot])]
        is_candidate[medoids[slot]] = False
        _read_column(panels, rows, medoids[slot], column)
        for i in range(n):
            to_medoids[i, slot] = column[i]
            first[i] = min(first[i], column[i]) if slot else column[i]
    for i in range(n):
        _rank(to_medoids, i, nearest, first, second)

    rough, exact = np.empty((k, _LANES), np.float32), np.empty(k)
    changes = np.empty(_LANES, np.float32)
    index = n_quiet = 0
    while n_quiet < len(panels):
        _price_panel(panels[index], rows, weights, nearest, first, second, rough, changes)
        n_quiet += 1
        for _ in range(_LANES):
            lane = changes.argmin()
            if changes[lane] >= 0:
                break
            candidate, changes[lane] = index * _LANES + lane, 0
            if not is_candidate[candidate]:
                continue
            _read_column(panels, rows, candidate, column)
            slot = _slot_to_give_up(column, weights, nearest, first, second, exact)
            if slot < 0:
                continue
            is_candidate[medoids[slot]], is_candidate[candidate] = True, False
            medoids[slot], n_quiet = candidate, 0
            for i in range(n):
                old, to_medoids[i, slot] = to_medoids[i, slot], column[i]
                if min(old, column[i]) <= second[i]:
                    _rank(to_medoids, i, nearest, first, second)
        index = (index + 1) % len(panels)
    return medoids
