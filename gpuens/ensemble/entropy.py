"""What follows from how members split each other's clusters: agreement, and weights."""

from collections.abc import Iterable

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import offsets_of, owners_of
from gpuens.ensemble.contingency import Cells, nonzero_cells
from gpuens.ensemble.table import LabelTable

# The published default of the locally weighted methods (Huang, Wang and Lai 2018).
DEFAULT_THETA = 0.4


def _x_log_x(values: Array) -> Array:
    xp = backend.active().xp
    return values * xp.log(xp.maximum(values, 1.0))


def _splits(blocks: Iterable[Cells], groups: np.ndarray, most: float) -> tuple[Array, Array]:
    """Σ s and Σ s·log s over the pieces into which each group of clusters splits each cluster.

    Every entropy follows from these. No sum of sizes passes ``most``.
    """
    ops = backend.active()
    xp = ops.xp
    width, group_of = int(groups.max()) + 1, ops.to_device(groups)
    covered, spread = xp.zeros((2, len(groups) * width))
    # On this grid the sums are exact, so the order in which a device adds cannot matter.
    rounder = 2.0 ** np.ceil(np.log2(most * np.log(most + 2)))
    for left, right, sizes in blocks:
        places = left * width + group_of[right] if width > 1 else left
        xp.add.at(covered, places, sizes)
        xp.add.at(spread, places, sizes * xp.log(sizes) + rounder - rounder)
    return covered.reshape(-1, width), spread.reshape(-1, width)


def agreement(table: LabelTable) -> Array:
    """NMI (geometric mean) of every two members, on the samples that both label."""
    return agreement_of(nonzero_cells(table, table), table.n_labels, table.n_samples)


def agreement_of(blocks: Iterable[Cells], n_labels: np.ndarray, n_samples: int) -> Array:
    ops = backend.active()
    xp = ops.xp
    covered, spread = _splits(blocks, owners_of(n_labels), n_samples)
    stacked = ops.to_host(xp.stack([covered, spread, _x_log_x(covered), covered > 0]))
    # The sums are small, and NumPy adds runs of rows in one call.
    totals, present = np.zeros((4, len(n_labels), len(n_labels))), n_labels > 0
    starts = offsets_of(n_labels)[:-1][present]
    totals[:, present, : stacked.shape[2]] = np.add.reduceat(stacked, starts, axis=1)
    shared, cells, margins, used = totals
    n = np.maximum(shared, 1)
    entropy = np.where(used > 1, np.log(n) - margins / n, 0)
    information = entropy + entropy.T - (np.log(n) - (cells + cells.T) / (2 * n))
    scale = np.sqrt(entropy * entropy.T)
    nmi = np.divide(information, scale, out=np.zeros_like(scale), where=scale > 0).clip(0, 1)
    nmi[(used == 1) & (used.T == 1)] = 1
    np.fill_diagonal(nmi, 1)
    return ops.to_device(nmi)


def member_influence(table: LabelTable) -> Array:
    """(a / max a)², where a is a member's mean NMI with the others (Huang, Lai and Wang 2015)."""
    xp = backend.active().xp
    crowd = agreement(table).sum(axis=1) - 1
    highest = float(crowd.max())
    # The floor keeps the samples that only a dissenting member labels in the graph.
    return xp.maximum((crowd / highest) ** 2, 1e-6) if highest > 1e-9 else xp.ones_like(crowd)


def cluster_reliability(table: LabelTable, theta: float = DEFAULT_THETA) -> Array:
    """ECI: exp(−E / (θ m)), where E sums each member's entropy in bits within the cluster."""
    xp = backend.active().xp
    together, most = np.zeros(table.n_clusters, int), table.n_samples * table.n_members
    covered, spread = (sums[:, 0] for sums in _splits(nonzero_cells(table, table), together, most))
    sizes = xp.maximum(table.cluster_sizes, 1)
    entropy = (covered * xp.log(sizes) - spread) / (sizes * np.log(2))
    return xp.maximum(xp.exp(-entropy / (theta * table.n_members)), 1e-30)
