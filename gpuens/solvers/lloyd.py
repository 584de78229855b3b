"""Batched k-means on framed points: seeding, Lloyd's iterations and repair."""

from typing import NamedTuple, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.backend.indexing import offsets_of, owners_of
from gpuens.backend.interface import LEFT_OUT, MAX_TRIALS, UNASSIGNED, Assigner, KMeansBatch
from gpuens.progress import progress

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


class Draws(NamedTuple):
    """The random numbers of `seed`. Drawn ahead, they let batches run in any order."""

    by_centre: np.ndarray
    by_pool_row: np.ndarray | None

    @classmethod
    def of(cls, n_clusters: np.ndarray, n_points: int, rng: np.random.Generator) -> Self:
        seeds = rng.integers(2**63, size=len(n_clusters))
        by_member = [
            np.random.default_rng(member_seed).random((k, MAX_TRIALS))
            for member_seed, k in zip(seeds, n_clusters, strict=True)
        ]
        size = max(_MIN_POOL, _POOL_PER_CENTRE * int(n_clusters.max()))
        return cls(np.concatenate(by_member), rng.random(size) if n_points > size else None)


def seed(batch: KMeansBatch, chance: np.random.Generator | Draws) -> Array:
    """Starting centres by greedy k-means++, with as many trials as scikit-learn makes."""
    ops = backend.active()
    sizes = np.diff(batch.offsets)
    draws = chance if isinstance(chance, Draws) else Draws.of(sizes, len(batch.points), chance)
    rows, weights = _seeding_pool(batch, draws.by_pool_row)
    pool = batch.points[rows]
    weights = (batch.labels[:, rows] != LEFT_OUT) * weights.astype(np.float32)
    trials = np.minimum(2 + np.log(sizes).astype(np.int64), MAX_TRIALS)
    return pool[
        ops.seed_centres(pool, weights, batch.features, batch.offsets, trials, draws.by_centre)
    ]


def _seeding_pool(batch: KMeansBatch, uniforms: np.ndarray | None) -> tuple[Array, Array]:
    """The rows to seed from, and their weights: all rows, or a coreset of many.

    Half of the coreset is drawn by squared distance from the centre (Bachem, Lucic and Krause
    2018), so a small, distant cluster is still found.
    """
    ops = backend.active()
    xp = ops.xp
    n = len(batch.points)
    weights = xp.ones(n) if batch.weights is None else batch.weights.astype(np.float64)
    if uniforms is None:
        return xp.arange(n), weights
    size, spread = len(uniforms), weights * _squared_norms(batch.points)
    chances = weights / weights.sum() + spread / (float(spread.sum()) or 1.0)
    # Whole numbers, because a device's running sum of floats varies from run to run.
    running = xp.cumsum((chances * 2.0**50).astype(np.int64))
    targets = (np.arange(size) + uniforms) * (int(running[-1]) / size)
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
    sizes = np.diff(batch.offsets)
    centres = centres.copy()
    if batch.features is not None:
        centres *= batch.features[ops.to_device(owners_of(sizes))]
    threshold = tol * _mean_variance(batch.points) if tol else 0.0
    assigner = ops.assigner(batch)
    n_iter, unsettled = np.zeros(len(sizes), np.int64), np.ones(len(sizes), bool)

    def run(running: np.ndarray) -> None:
        while len(running):
            changed, empty, moved = assigner.step(centres, running).T
            for turn in np.flatnonzero(empty):
                moved[turn] = _repair(batch, assigner, centres, running[turn])
            n_iter[running] += 1
            unsettled[running] = (changed > 0) | (moved > 0)
            going = unsettled[running] & (moved > threshold) & (n_iter[running] < max_iter)
            running = running[going]
            advance(len(going) - len(running))

    with progress("k-means", len(sizes), "runs") as advance:
        ops.side_by_side(run, assigner.member_groups(), np.inf)
    if unsettled.any():
        assigner.label(centres, np.flatnonzero(unsettled))
    return assigner, centres, n_iter


def _mean_variance(points: Array) -> float:
    """Of at most about 16,000 evenly spaced rows, which is enough for a stopping rule."""
    return float(points[:: -(-len(points) // 16384)].var(axis=0).mean())


def _repair(batch: KMeansBatch, assigner: Assigner, centres: Array, member: int) -> float:
    """Move a member's centres, its worst-placed points going to its empty clusters.

    Returns the sum of the squared moves. The assigner's totals stay as they are.
    """
    xp = backend.active().xp
    own = slice(*batch.offsets[member : member + 2].tolist())
    sums, counts = assigner.sums[own].copy(), assigner.counts[own].copy()
    empty = xp.flatnonzero(counts == 0)
    residuals = assigner.residuals(centres, np.array([member]))[0]
    worst = xp.argpartition(-residuals, len(empty) - 1)[: len(empty)]
    worst = xp.sort(worst[residuals[worst] > 0])
    mass = xp.ones(len(worst)) if batch.weights is None else batch.weights[worst].astype(np.float64)
    amounts, homes = batch.points[worst] * mass[:, None], batch.labels[member][worst]
    xp.add.at(sums, homes, -amounts)
    xp.add.at(counts, homes, -mass)
    sums[empty[: len(worst)]], counts[empty[: len(worst)]] = amounts, mass
    means = (sums / xp.maximum(counts, 1)[:, None]).astype(np.float32)
    if batch.features is not None:
        means *= batch.features[member]
    means = xp.where(counts[:, None] > 0, means, centres[own])
    moved = float(xp.square(means - centres[own]).sum())
    centres[own] = means
    return moved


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


def label(points: Array, centres: Array, n_clusters: np.ndarray, features: Array | None) -> Array:
    """Each point's nearest centre in each member."""
    batch = new_batch(points, n_clusters, features=features)
    backend.active().assigner(batch).label(centres, np.arange(len(n_clusters)))
    return batch.labels
