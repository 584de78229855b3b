"""Batched k-means on framed points: seeding, Lloyd's iterations and repair."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import (
    LEFT_OUT,
    MAX_TRIALS,
    UNASSIGNED,
    Assigner,
    KMeansBatch,
    offsets_of,
)
from gpuens.chunks import row_chunks

DEFAULT_MAX_ITER = 300
DEFAULT_TOL = 1e-4
_MIN_POOL = 8192
_POOL_PER_CENTRE = 16


def new_batch(
    points: Array,
    n_clusters: np.ndarray,
    weights: Array | None = None,
    features: Array | None = None,
) -> KMeansBatch:
    """Set labels to `LEFT_OUT` before seeding to hide points from a member."""
    labels = backend.active().xp.full((len(n_clusters), len(points)), UNASSIGNED, np.int32)
    weights = None if weights is None else weights.astype(np.int32)
    return KMeansBatch(points, weights, offsets_of(n_clusters), features, labels)


def seed(batch: KMeansBatch, rng: np.random.Generator) -> Array:
    """Starting centres by greedy k-means++, with as many trials as scikit-learn makes."""
    ops = backend.active()
    sizes = np.diff(batch.offsets)
    member_seeds = rng.integers(2**63, size=len(sizes))
    uniforms = np.concatenate(
        [
            np.random.default_rng(member_seed).random((k, MAX_TRIALS))
            for member_seed, k in zip(member_seeds, sizes, strict=True)
        ]
    )
    rows, weights = _seeding_pool(batch, max(_MIN_POOL, _POOL_PER_CENTRE * int(sizes.max())), rng)
    pool = batch.points[rows]
    weights = (batch.labels[:, rows] != LEFT_OUT) * weights.astype(np.float32)
    trials = np.minimum(2 + np.log(sizes).astype(np.int64), MAX_TRIALS)
    return pool[ops.seed_centres(pool, weights, batch.features, batch.offsets, trials, uniforms)]


def _seeding_pool(batch: KMeansBatch, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows to seed from, and their weights: all rows, or a coreset of many.

    Half of the coreset is drawn by squared distance from the centre (Bachem, Lucic and Krause
    2018), so a small, distant cluster is still found.
    """
    ops = backend.active()
    xp = ops.xp
    n = len(batch.points)
    weights = xp.ones(n) if batch.weights is None else batch.weights.astype(np.float64)
    if n <= size:
        return xp.arange(n), weights
    spread = weights * _squared_norms(batch.points)
    chances = weights / weights.sum() + spread / (float(spread.sum()) or 1.0)
    # Whole numbers, because a device's running sum of floats varies from run to run.
    running = xp.cumsum((chances * 2.0**50).astype(np.int64))
    targets = (np.arange(size) + rng.random(size)) * (int(running[-1]) / size)
    rows = xp.minimum(xp.searchsorted(running, ops.to_device(targets, np.int64), "right"), n - 1)
    return rows, weights[rows] / (chances[rows] * size / 2)


def _squared_norms(points: Array) -> Array:
    xp = backend.active().xp
    return xp.concatenate(
        [xp.square(points[rows]).sum(axis=1) for rows in row_chunks(*points.shape)]
    )


def iterate(
    batch: KMeansBatch, centres: Array, max_iter: int, tol: float
) -> tuple[Assigner, Array, np.ndarray]:
    """Run every member until it stops, leaving its labels in the batch.

    As in scikit-learn, a member stops when no label changes, or when its centres' squared moves
    sum to ``tol`` times the mean variance of the features.

    Returns the assigner, the final centres and each member's number of iterations.
    """
    ops = backend.active()
    xp = ops.xp
    sizes = np.diff(batch.offsets)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    seen = None if batch.features is None else batch.features[ops.to_device(owners)]
    if seen is not None:
        centres = centres * seen
    threshold = tol * _mean_variance(batch.points) if tol else 0.0
    assigner = ops.assigner(batch)
    n_iter = np.zeros(len(sizes), np.int64)
    running = np.ones(len(sizes), bool)
    unsettled = np.ones(len(sizes), bool)

    while running.any():
        changed = assigner.assign(centres, np.flatnonzero(running))
        n_iter += running
        # Only the running members' centres are worked on: late iterations have few.
        live = np.flatnonzero(running[owners])
        at = ops.to_device(live)
        sums, counts, old = assigner.sums[at], assigner.counts[at], centres[at]
        new, moves = _means(sums, counts, old, None if seen is None else seen[at])
        # One transfer an iteration.
        report = ops.to_host(xp.concatenate([moves, counts, changed.astype(np.float64)]))
        moves, held, changed = np.split(report, [len(live), 2 * len(live)])
        if not held.all():
            for member in np.unique(owners[live[held == 0]]):
                own = slice(*np.searchsorted(live, batch.offsets[member : member + 2]))
                changed[member] += _refill(batch, assigner, centres, member, sums[own], counts[own])
            new, moves = _means(sums, counts, old, None if seen is None else seen[at])
            moves = ops.to_host(moves)
        centres[at] = new
        unsettled[running] = changed[running] > 0
        moved = np.bincount(owners[live], moves, len(sizes))
        running &= unsettled & (moved > threshold) & (n_iter < max_iter)

    if unsettled.any():
        assigner.assign(centres, np.flatnonzero(unsettled), tally=False)
    return assigner, centres, n_iter


def _mean_variance(points: Array) -> float:
    """Of at most about 16,000 evenly spaced rows, which is enough for a stopping rule."""
    return float(points[:: -(-len(points) // 16384)].var(axis=0).mean())


def _means(sums: Array, counts: Array, old: Array, seen: Array | None) -> tuple[Array, Array]:
    """New centres, where an empty cluster keeps its old one, and their squared moves."""
    xp = backend.active().xp
    counts = counts[:, None]
    new = xp.where(counts > 0, (sums / xp.maximum(counts, 1)).astype(np.float32), old)
    if seen is not None:
        new *= seen
    return new, xp.square(new - old).sum(axis=1).astype(np.float64)


def _refill(
    batch: KMeansBatch, assigner: Assigner, centres: Array, member: int, sums: Array, counts: Array
) -> int:
    """Hand a member's worst-placed points to its empty clusters, in these copies of its totals."""
    ops = backend.active()
    xp = ops.xp
    empty = xp.flatnonzero(counts == 0)
    residuals = assigner.residuals(centres, np.array([member]))[0]
    worst = xp.argpartition(-residuals, len(empty) - 1)[: len(empty)]
    worst = xp.sort(worst[residuals[worst] > 0])
    mass = xp.ones(len(worst)) if batch.weights is None else batch.weights[worst].astype(np.float64)
    amounts = batch.points[worst] * mass[:, None]
    homes = batch.labels[member][worst]
    xp.add.at(sums, homes, -amounts)
    xp.add.at(counts, homes, -mass)
    sums[empty[: len(worst)]], counts[empty[: len(worst)]] = amounts, mass
    return len(worst)


def inertia(batch: KMeansBatch, assigner: Assigner, centres: Array) -> np.ndarray:
    """Each member's weighted sum of squared distances, in the frame's units."""
    ops = backend.active()
    m, n = batch.labels.shape
    totals = []
    for members in row_chunks(m, n, min_rows=8):
        residuals = assigner.residuals(centres, np.arange(m)[members])
        if batch.weights is not None:
            residuals = residuals * batch.weights
        totals.append(residuals.sum(axis=1, dtype=np.float64))
    return ops.to_host(ops.xp.concatenate(totals))
