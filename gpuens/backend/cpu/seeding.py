"""Greedy k-means++, whole members to a thread."""

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import compiled, inlined, run_all, threads_for
from gpuens.backend.interface import MAX_TRIALS

_LANES = 64


@inlined
def _draw(target: float, panel_mass: np.ndarray, weights: np.ndarray, closest: np.ndarray) -> int:
    """The point at which the running mass passes ``target``, or else the last with any mass."""
    panel, passed, before = 0, 0.0, 0.0
    for index in range(len(panel_mass)):
        if panel_mass[index] > 0:
            panel, before = index, passed
        passed += panel_mass[index]
        if passed > target:
            break
    point = panel * _LANES
    for index in range(panel * _LANES, (panel + 1) * _LANES):
        mass = np.float64(weights[index]) * closest[index]
        if mass > 0:
            point = index
        before += mass
        if before > target:
            break
    return point


@compiled
def _seed_members(
    members: np.ndarray,
    pool: np.ndarray,
    panels: np.ndarray,
    all_weights: np.ndarray,
    seen: np.ndarray,
    offsets: np.ndarray,
    all_trials: np.ndarray,
    all_uniforms: np.ndarray,
    all_chosen: np.ndarray,
) -> None:
    n_panels, d = len(panels), pool.shape[1]
    zero = simd.splat(np.float32(0), _LANES)
    # Two banks of distances to the nearest centre: one holds the winner while the other is tried.
    closest = np.empty((2, MAX_TRIALS, n_panels * _LANES), np.float32)
    panel_mass, candidates = np.empty((2, MAX_TRIALS, n_panels)), np.empty(MAX_TRIALS, np.int64)
    for member in members:
        weights, n_trials, first = all_weights[member], all_trials[member], offsets[member]
        uniforms, chosen = all_uniforms[first:], all_chosen[first : offsets[member + 1]]
        for point in range(len(weights)):
            closest[1, 0, point] = 1
        for panel in range(n_panels):
            panel_mass[1, 0, panel] = simd.lane_sum(simd.load(weights, panel * _LANES, _LANES))
        winner, potential = 0, panel_mass[1, 0].sum()
        for centre in range(len(chosen)):
            if potential == 0:
                chosen[centre] = chosen[0]
                continue
            bank, trials = centre % 2, n_trials if centre else 1
            nearest = closest[1 - bank, winner]
            for trial in range(trials):
                target = potential * uniforms[centre, trial]
                candidates[trial] = _draw(target, panel_mass[1 - bank, winner], weights, nearest)
            for panel in range(n_panels):
                for trial in range(trials):
                    distance, row = zero, candidates[trial] * d
                    for f in range(d):
                        if not seen[member, f]:
                            continue
                        x = simd.load(panels, (panel * d + f) * _LANES, _LANES)
                        gap = simd.subtract(x, simd.broadcast(pool, row + f, _LANES))
                        distance = simd.multiply_add(gap, gap, distance)
                    if centre:
                        distance = simd.minimum(
                            distance, simd.load(nearest, panel * _LANES, _LANES)
                        )
                    simd.store(
                        closest, ((bank * MAX_TRIALS + trial) * n_panels + panel) * _LANES, distance
                    )
                    mass = simd.multiply_add(
                        distance, simd.load(weights, panel * _LANES, _LANES), zero
                    )
                    panel_mass[bank, trial, panel] = simd.lane_sum(mass)
            potential = np.inf
            for trial in range(trials):
                total = panel_mass[bank, trial].sum()
                if total < potential:
                    winner, potential = trial, total
            chosen[centre] = candidates[winner]


def seed_centres(
    pool: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray | None,
    offsets: np.ndarray,
    n_trials: np.ndarray,
    uniforms: np.ndarray,
) -> np.ndarray:
    (n, d), m = pool.shape, len(weights)
    panels = panels_of(pool.T, _LANES)
    padded = np.zeros((m, len(panels) * _LANES), np.float32)
    padded[:, :n] = weights
    seen = np.ones((m, d), bool) if features is None else np.ascontiguousarray(features)
    chosen, by_size = np.empty(offsets[-1], np.int32), np.argsort(-np.diff(offsets))
    arguments = pool, panels, padded, seen, offsets, n_trials, uniforms, chosen
    # A task a member would leave threads queueing for the interpreter, when members are small.
    work = pool.size * len(chosen) / 4
    count = min(m, max(2 * threads_for(work), int(work // 1e8)))
    run_all(lambda at: _seed_members(by_size[at::count].copy(), *arguments), range(count), work)
    return chosen
