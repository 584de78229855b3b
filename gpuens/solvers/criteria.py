"""How well clusters fit: their scatter, and their normalised cut."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import array_module
from gpuens.ensemble.table import LabelTable


def moments_of(points: Array) -> Array:
    """A row for each float32 point: 1, its squared length, and its coordinates."""
    xp = backend.active().xp
    norms = xp.square(points).sum(axis=1, keepdims=True)
    return xp.concatenate([xp.ones_like(norms), norms, points], axis=1)


def within_scatter(table: LabelTable, sums: Array) -> np.ndarray:
    """Each member's sum of squares about its centres, from the clusters' summed `moments_of`."""
    xp = backend.active().xp
    of_centres = xp.square(sums[:, 2:]).sum(axis=1) / xp.maximum(sums[:, 0], 1)
    return table.per_member(sums[:, 1] - of_centres)


def normalised_cut_of(
    labels: Array, leaving: Array, degrees: Array | None = None, prior: float = 0
) -> Array:
    """The share of each cluster's edge weight that leaves it, summed over the clusters.

    ``degrees`` is each node's edge weight, by default 1, and ``leaving`` the part of it that goes
    to other clusters. Each cluster gets one more leaving edge of weight ``prior``. Nodes labelled
    -1 do not count. The arrays may be on the host or the back end.
    """
    xp, slots = array_module(labels), labels + 1
    cuts, volumes = (xp.bincount(slots, each)[1:] + prior for each in (leaving, degrees))
    return (cuts / xp.where(volumes > 0, volumes, 1)).sum()
