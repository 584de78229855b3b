"""Judging the pool's flat cuts: which trees to keep, and at how many clusters."""

from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.ensemble.table import LabelTable
from gpuens.mcems import tuning
from gpuens.mcems.leaves import Leaves
from gpuens.selection.biweight import biweight, scatter_quality
from gpuens.selection.quality import data_scatter
from gpuens.solvers.criteria import normalised_cut_of
from gpuens.solvers.linkage import Tree
from gpuens.solvers.separation import separated_clusters


def link_scores(labels: np.ndarray, neighbours: np.ndarray) -> tuple[float, float]:
    """How well a flat cut spares the links from points to their neighbours.

    Returns the log of the share that chance would break over the share broken, less the part that
    is due to tiny clusters; and the normalised cut over k − 1. A point in a cluster of s links to
    s − 1 neighbours at most, so that a small cluster can be whole.
    """
    sizes = np.bincount(labels)
    n_links = np.clip(sizes - 1, 1, neighbours.shape[1])[labels]
    counted = np.arange(neighbours.shape[1]) < n_links[:, None]
    broken = np.count_nonzero((labels[neighbours] != labels[:, None]) & counted, axis=1) / n_links
    by_chance = 1 - np.square(sizes / len(labels)).sum()
    substance = np.minimum(sizes / (tuning.OUTLIER_SHARE * sizes.mean()), 1).mean()
    quality = substance * np.log(
        (by_chance + tuning.FEW_LINKS) / (broken.mean() + tuning.FEW_LINKS)
    )
    return quality, normalised_cut_of(labels, broken) / max(1, len(sizes) - 1)


class Level(NamedTuple):
    """The pool cut into one number of clusters."""

    kept: np.ndarray
    normalised_cut: float
    """The mean over the kept trees."""


def judge(leaves: Leaves, trees: list[Tree], n_clusters: int, count: int) -> Level:
    """Bi-weighting. Quality is between over within, for both distances and neighbour links."""
    ops = backend.active()
    cuts = np.stack([tree.cut(n_clusters) for tree in trees])
    table = LabelTable(ops.to_device(cuts), cuts.max(axis=1) + 1, ops.to_device(leaves.counts))
    links, normalised_cuts = np.array([link_scores(cut, leaves.neighbours) for cut in cuts]).T
    kept = biweight(table, scatter_quality(data_scatter(table, leaves.coordinates)) + links, count)
    return Level(kept, normalised_cuts[kept].mean())


def plain_clusters(leaves: Leaves, trees: list[Tree], n_clusters: int) -> np.ndarray | None:
    """Clusters that the consensus must not blur, if there are any.

    They lie plainly apart. Or the first tree and most others give them, and the rest cut far more
    links.
    """
    apart = separated_clusters(leaves.coordinates, n_clusters, np.bincount(leaves.point_of))
    if apart is not None:
        return backend.active().to_host(apart)
    cuts = np.stack([tree.cut(n_clusters) for tree in trees])
    agrees = (cuts == cuts[0]).all(axis=1)
    if not 0.5 < agrees.mean() < 1:
        return None
    costs = np.array([link_scores(cut, leaves.neighbours)[1] for cut in cuts])
    return cuts[0] if tuning.CLEANER_CUT * costs[0] < costs[~agrees].min() else None


def choose_n_clusters(leaves: Leaves, trees: list[Tree], count: int, limit: int | None) -> int:
    """The level after which the normalised cut rises most: the eigengap rule, on the kept trees.

    Without a ``limit``, the range doubles for as long as the cut at its top is still clean.
    """
    possible = leaves.n_points // tuning.POINTS_PER_CLUSTER
    most = min(limit or tuning.USUAL_MOST_CLUSTERS, possible)
    if most <= 2:
        return 2
    while not limit and most < possible:
        if judge(leaves, trees, most, count).normalised_cut > tuning.CLEAN_CUT:
            break
        most = min(2 * most, possible)
    cuts = np.array([judge(leaves, trees, k, count).normalised_cut for k in range(2, most + 2)])
    return 2 + int(np.argmax(np.diff(np.log(cuts + tuning.SMALL_CUT / np.sqrt(leaves.n_points)))))
