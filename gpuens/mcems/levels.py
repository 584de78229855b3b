"""Judging the pool's flat cuts: which trees to keep, and at how many clusters."""

from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.ensemble.table import LabelTable
from gpuens.mcems.dendrogram import Dendrogram
from gpuens.mcems.sample import Sample
from gpuens.selection.biweight import biweight, scatter_quality
from gpuens.selection.quality import data_scatter

# Added to shares of links before they are compared. A cut that peels off a few outliers breaks
# few links, but so would chance, and both then drown in this.
_FEW_LINKS = 0.01
# A cluster below this share of the mean size is a speck, and counts as only part of one.
_SPECK = 0.2
# Without this, clusters that barely touch would always lose to fewer that do not touch at all.
# It is divided by √n, as a cut through evenly spread points is.
_SMALL_CUT = 1.3
_POINTS_PER_CLUSTER = 3


def link_scores(labels: np.ndarray, neighbours: np.ndarray) -> tuple[float, float]:
    """How well a flat cut spares the links from points to their neighbours.

    Returns the log of the share that chance would break over the share broken, less the specks'
    part of it; and the normalised cut over k − 1. A point in a cluster of s links to s − 1
    neighbours at most, so that a small cluster can be whole.
    """
    sizes = np.bincount(labels)
    n_links = np.clip(sizes - 1, 1, neighbours.shape[1])[labels]
    counted = np.arange(neighbours.shape[1]) < n_links[:, None]
    broken = np.count_nonzero((labels[neighbours] != labels[:, None]) & counted, axis=1) / n_links
    by_chance = 1 - np.square(sizes / len(labels)).sum()
    substance = np.minimum(sizes / (_SPECK * sizes.mean()), 1).mean()
    quality = substance * np.log((by_chance + _FEW_LINKS) / (broken.mean() + _FEW_LINKS))
    return quality, (np.bincount(labels, broken) / sizes).sum() / max(1, len(sizes) - 1)


class Level(NamedTuple):
    """The pool cut into one number of clusters."""

    kept: np.ndarray
    normalised_cut: float
    """The mean over the kept trees."""


def judge(sample: Sample, trees: list[Dendrogram], n_clusters: int, count: int) -> Level:
    """Bi-weighting. Quality is between over within, for both distances and neighbour links."""
    ops = backend.active()
    cuts = np.stack([tree.cut(n_clusters) for tree in trees])
    table = LabelTable(ops.to_device(cuts), cuts.max(axis=1) + 1, ops.to_device(sample.counts))
    links, normalised_cuts = np.array([link_scores(cut, sample.neighbours) for cut in cuts]).T
    kept = biweight(table, scatter_quality(data_scatter(table, sample.coordinates)) + links, count)
    return Level(kept, normalised_cuts[kept].mean())


def choose_n_clusters(sample: Sample, trees: list[Dendrogram], count: int, most: int) -> int:
    """The level after which the normalised cut rises most: the eigengap rule, on the kept trees."""
    most = min(most, sample.n_points // _POINTS_PER_CLUSTER)
    if most <= 2:
        return 2
    cuts = np.array([judge(sample, trees, k, count).normalised_cut for k in range(2, most + 2)])
    return 2 + int(np.argmax(np.diff(np.log(cuts + _SMALL_CUT / np.sqrt(sample.n_points)))))
