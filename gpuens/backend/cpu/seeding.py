"""Greedy k-means++, a member to a thread."""

import numpy as np

from gpuens.backend.cpu import simd
from gpuens.backend.cpu.layout import panels_of
from gpuens.backend.cpu.runtime import compiled, inlined, run_all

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
def _seed_member(
    pool: np.ndarray,
    panels: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    n_trials: int,
    uniforms: np.ndarray,
    chosen: np.ndarray,
) -> None:
    n_panels, d = len(panels), pool.shape[1]
    zero = simd.splat(np.float32(0), _LANES)
    # Two banks of distances to the nearest centre: one holds the winner while the other is tried.
    closest = np.ones((2, n_trials, n_panels * _LANES), np.float32)
    panel_mass = np.empty((2, n_trials, n_panels))
    for panel in range(n_panels):
        panel_mass[1, 0, panel] = simd.lane_sum(simd.load(weights, panel * _LANES, _LANES))
    candidates = np.empty(n_trials, np.int64)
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
                for f in features:
                    x = simd.load(panels, (panel * d + f) * _LANES, _LANES)
                    gap = simd.subtract(x, simd.broadcast(pool, row + f, _LANES))
                    distance = simd.multiply_add(gap, gap, distance)
                if centre:
                    distance = simd.minimum(distance, simd.load(nearest, panel * _LANES, _LANES))
                simd.store(
                    closest, ((bank * n_trials + trial) * n_panels + panel) * _LANES, distance
                )
                mass = simd.multiply_add(distance, simd.load(weights, panel * _LANES, _LANES), zero)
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
    n, d = pool.shape
    panels = panels_of(pool.T, _LANES)
    chosen = np.empty(offsets[-1], np.int32)

    def seed(member: int) -> None:
        padded = np.zeros(len(panels) * _LANES, np.float32)
        padded[:n] = weights[member]
        seen = np.arange(d) if features is None else np.flatnonzero(features[member])
        own = slice(offsets[member], offsets[member + 1])
        _seed_member(pool, panels, padded, seen, n_trials[member], uniforms[own], chosen[own])

    run_all(seed, np.argsort(-np.diff(offsets)), pool.size * len(chosen))
    return chosen
