"""Random problems whose answer is beyond dispute.

In each, every distance within a cluster is below every distance between clusters.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

MIN_ROWS = 10
# The least distance between clusters over the greatest within one. Most are only just above 1, by
# enough that rounding to float32 cannot undo it.
MARGINS = (1.01, 1.01, 1.05, 1.2, 2.0, 20.0)
_BLOCK = 128

Rng = np.random.Generator


def _copies(rng: Rng, n: int, d: int) -> np.ndarray:
    originals = rng.normal(size=(rng.choice([1, 2, 5, 30]), d))
    return originals[rng.integers(len(originals), size=n)]


def _bunched(rng: Rng, n: int, d: int) -> np.ndarray:
    """A cloud in which one row is repeated many times, under slight noise."""
    cloud = rng.normal(size=(n, d))
    cloud[: n // 3] = cloud[0] + 1e-4 * cloud[: n // 3]
    return cloud


TEXTURES: dict[str, Callable[[Rng, int, int], np.ndarray]] = {
    "gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "uniform": lambda rng, n, d: rng.uniform(-2, 2, (n, d)),
    "copies": _copies,
    "near-copies": lambda rng, n, d: _copies(rng, n, d) + rng.normal(0, 1e-4, (n, d)),
    "bunched": _bunched,
    "whole numbers": lambda rng, n, d: rng.poisson(rng.choice([0.3, 3, 20]), (n, d)).astype(float),
    "line": lambda rng, n, d: np.outer(rng.uniform(-2, 2, n), rng.normal(size=d)),
    "skew": lambda rng, n, d: rng.lognormal(0, rng.uniform(0.5, 1.2), (n, d)),
}
_PLAIN_TEXTURES = ["gaussian", "uniform", "line", "skew"]


def separated_problem(
    seed: int, max_rows: int = 30_000, is_plain: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled rows in 1 to 200 columns, and their 2 to 100 clusters of at least 10 rows each.

    If ``is_plain``, no other scale competes: clusters are evenly spaced, and have no bunches or
    lattices within them.
    """
    if max_rows < 2 * MIN_ROWS:
        raise ValueError(f"max_rows must be at least {2 * MIN_ROWS}, not {max_rows}.")
    rng = np.random.default_rng(seed)
    d = _log_uniform(rng, 1, 200)
    k = _log_uniform(rng, 2, min(100, max_rows // MIN_ROWS))
    sizes = _sizes(rng, k, max_rows)
    is_mixed = rng.random() < 0.4
    textures = rng.choice(_PLAIN_TEXTURES if is_plain else list(TEXTURES), k if is_mixed else 1)
    is_whole = set(textures) == {"whole numbers"}
    spreads = np.ones(k) if is_whole else rng.choice([1, 3, 100]) ** rng.random(k)
    clusters = [
        spread * TEXTURES[texture](rng, size, d)
        for size, texture, spread in zip(sizes, np.resize(textures, k), spreads, strict=True)
    ]
    clusters = [cluster - np.round(cluster.mean(axis=0)) for cluster in clusters]
    centres = _centres(rng, k, d, is_plain)
    gap = rng.choice(MARGINS) * (max(map(_diameter, clusters)) or 1.0)
    stretch = _least_stretch(clusters, centres, gap)
    y = np.repeat(np.arange(k), sizes)
    X = np.concatenate(clusters) + (np.ceil(stretch) if is_whole else stretch) * centres[y]
    order = rng.permutation(len(y))
    return X[order], y[order]


def _log_uniform(rng: Rng, low: int, high: int) -> int:
    return int(low * ((high + 1) / low) ** rng.random())


def _sizes(rng: Rng, k: int, max_rows: int) -> np.ndarray:
    """Even, uneven, wildly uneven, or one cluster with all the rows that the others can spare."""
    # The larger of two draws, since small problems are the easy ones.
    n = max(_log_uniform(rng, k * MIN_ROWS, max_rows) for _ in range(2))
    shares = [np.ones(k), rng.uniform(1, 5, k), 1000 ** rng.random(k), np.eye(k)[rng.integers(k)]]
    share = shares[rng.integers(len(shares))]
    return MIN_ROWS + ((n - k * MIN_ROWS) * share / share.sum()).astype(int)


def _centres(rng: Rng, k: int, d: int, is_even: bool) -> np.ndarray:
    """Distinct points with whole coordinates."""
    layout = rng.choice(["simplex", "grid", "scattered", "walk"][: 2 if is_even else 4])
    if layout == "simplex" and k <= d:
        return np.eye(k, d)
    if layout == "scattered":
        return np.column_stack([rng.permutation(3 * k)[:k] for _ in range(d)]).astype(float)
    if layout == "walk":
        # Steps of very different lengths put groups of clusters within groups.
        steps = np.round(rng.normal(size=(k, d)) * 200 ** rng.random((k, 1)) / d**0.5)
        steps[:, 0] = 1 + np.abs(steps[:, 0])
        return steps.cumsum(axis=0)
    axes = min(d, int(rng.integers(1, 5)))
    side = int(k ** (1 / axes)) + 1
    grid = np.column_stack(np.unravel_index(np.arange(k), (side,) * axes))
    return np.pad(grid.astype(float), ((0, 0), (0, d - axes)))


def _squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    squares = (-2 * left) @ right.T
    squares += np.einsum("ij,ij->i", right, right)
    squares += np.einsum("ij,ij->i", left, left)[:, None]
    return squares


def _diameter(cluster: np.ndarray) -> float:
    """The outermost rows go first, each against those that the triangle inequality leaves open."""
    centred = np.unique(cluster, axis=0) - cluster[0]
    centred -= centred.mean(axis=0)
    centred = centred[np.argsort(-np.linalg.norm(centred, axis=1))]
    radii, longest = np.linalg.norm(centred, axis=1), 0.0
    for start in range(0, len(centred), _BLOCK):
        partners = centred[start : np.count_nonzero(radii + radii[start] > longest)]
        squares = _squared_distances(centred[start : start + _BLOCK], partners)
        longest = squares.max(initial=longest**2) ** 0.5
    return longest


def _least_stretch(clusters: list[np.ndarray], centres: np.ndarray, gap: float) -> float:
    """The factor on the centres from which on every two clusters are ``gap`` apart."""
    pairs = [
        (float(np.linalg.norm(centres[b] - centres[a])), a, b)
        for a, b in combinations(range(len(centres)), 2)
    ]
    stretch = 0.0
    for length, a, b in sorted(pairs):
        direction = (centres[b] - centres[a]) / length
        stretch = _least_shift(clusters[a], clusters[b], direction, gap, stretch * length) / length
    return stretch


def _least_shift(
    fixed: np.ndarray, moved: np.ndarray, direction: np.ndarray, gap: float, shift: float
) -> float:
    """How far along ``direction``, and at least ``shift``, one cluster must go to clear another."""
    # The leading rows go first. They set most of the shift, and then few others are within reach.
    fixed = fixed[np.argsort(-(fixed @ direction))]
    along_moved = moved @ direction
    for start in range(0, len(fixed), _BLOCK):
        block = fixed[start : start + _BLOCK]
        along = block @ direction
        near = along_moved + shift < along[0] + gap
        if not near.any():
            break
        lead = along[:, None] - along_moved[near]
        sideways = _squared_distances(block, moved[near]) - lead**2
        blocked = sideways < gap**2
        shift = np.max(lead[blocked] + np.sqrt(gap**2 - sideways[blocked]), initial=shift)
    return shift
