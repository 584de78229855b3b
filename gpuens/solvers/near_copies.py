"""Finding bunches of near-copies, which would fill each other's neighbour lists."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.spanning_tree import join, numbered

# A bunch lies this many times farther from all other points than its own lie from each other.
_ISOLATION = 5.0
# Fewer near-copies than this leave room in a list, and often arise by chance.
_SMALLEST = 4
# This many neighbours show a bunch: either they all lie in it, or the distances jump among them.
_LOOKED_AT = 8
# The points of one bunch have scales within this factor of each other.
_ALIKE = 3.0


def group_means(points: Array, masses: Array, groups: Array, n_groups: int) -> tuple[Array, Array]:
    """Each group's weighted mean, and its mass, in float32."""
    ops = backend.active()
    terms = ops.xp.concatenate([points * masses[:, None], masses[:, None]], axis=1)
    sums = ops.sum_over_samples(groups.astype(np.int32)[None], np.array([0, n_groups]), terms)
    return (sums[:, :-1] / sums[:, -1:]).astype(np.float32), sums[:, -1].astype(np.float32)


def find_bunches(
    points: Array, masses: Array, lists: tuple[Array, Array], heaviest: float
) -> np.ndarray | None:
    """Host labels that put each bunch in one group and leave all else alone; None if none is found.

    A tight group of more than ``heaviest`` in mass is left as it is, since it could be a cluster.
    """
    ops, n = backend.active(), len(points)
    roots = _tight_groups(*(ops.to_host(each[:, :_LOOKED_AT]) for each in lists))
    is_small = np.bincount(roots, ops.to_host(masses), n) <= heaviest
    is_bunch = is_small & (np.bincount(roots, minlength=n) >= _SMALLEST)
    if not is_bunch.any():
        return None
    groups = numbered(np.where(is_bunch[roots], roots, np.arange(n)))
    on_back_end, heads = ops.to_device(groups), np.flatnonzero(is_bunch)
    means = group_means(points, masses, on_back_end, int(groups.max()) + 1)[0]
    gaps = nearest_neighbours(means, 2, means[ops.to_device(groups[heads])])[1][:, 1]
    squares = ops.to_host(ops.xp.square(points - means[on_back_end]).sum(axis=1))
    spreads = np.bincount(groups, squares) / np.bincount(groups)
    is_bunch[heads] = ops.to_host(gaps) > 2 * _ISOLATION**2 * spreads[groups[heads]]
    return numbered(np.where(is_bunch[roots], roots, np.arange(n))) if is_bunch.any() else None


def _tight_groups(indices: np.ndarray, squared: np.ndarray) -> np.ndarray:
    """Components of the edges that come before any jump in a list, between points of one scale."""
    n, k = indices.shape
    jumps = np.ones((n, k), bool)
    jumps[:, :-1] = squared[:, 1:] > _ISOLATION**2 * squared[:, :-1]
    # A jump this early only sets apart a pair or a triple.
    jumps[:, : min(_SMALLEST - 2, k - 1)] = False
    last = jumps.argmax(axis=1)
    scales = squared[np.arange(n), last]
    own, other = scales[:, None], scales[indices]
    is_alike = np.maximum(own, other) <= _ALIKE**2 * np.minimum(own, other)
    edges = np.flatnonzero(is_alike & (np.arange(k) <= last[:, None]))
    return join(edges // k, indices.ravel()[edges], np.ones(n)).roots
