"""Judging the pool's flat cuts: which trees to keep, and at how many clusters."""

from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.mcems.dendrogram import Dendrogram
from gpuens.mcems.sample import Sample
from gpuens.selection.biweight import biweight, scatter_quality
from gpuens.selection.quality import compactness, data_scatter
from gpuens.table import LabelTable

# Added to shares of links before they are compared. A cut that peels off a few outliers breaks
# few links, but so would chance, and both then drown in this.
_FEW_LINKS = 0.01
_POINTS_PER_CLUSTER = 3


class Breaks(NamedTuple):
    """How a flat cut breaks the links from points to their neighbours."""

    share: float
    by_chance: float
    """The share that random labels with the same cluster sizes would break."""
    per_split: float
    """The clusters' own shares, summed and divided by k − 1: the normalised cut."""


def broken_links(labels: np.ndarray, neighbours: np.ndarray) -> Breaks:
    """A point in a cluster of s links to s − 1 neighbours at most, so a small one can be whole."""
    sizes = np.bincount(labels)
    n_links = np.clip(sizes - 1, 1, neighbours.shape[1])[labels]
    counted = np.arange(neighbours.shape[1]) < n_links[:, None]
    shares = np.count_nonzero((labels[neighbours] != labels[:, None]) & counted, axis=1) / n_links
    by_chance = 1 - np.square(sizes / len(labels)).sum()
    per_split = (np.bincount(labels, shares) / sizes).sum() / max(1, len(sizes) - 1)
    return Breaks(shares.mean(), by_chance, per_split)


def _gain(breaks: Breaks) -> np.ndarray:
    return np.log((breaks.by_chance + _FEW_LINKS) / (breaks.share + _FEW_LINKS))


class Level(NamedTuple):
    """The pool cut into one number of clusters. The figures are means over the kept trees."""

    kept: np.ndarray
    breaks: Breaks
    compactness: float


def judge(sample: Sample, trees: list[Dendrogram], n_clusters: int, count: int) -> Level:
    """Bi-weighting. Quality is between over within, for both distances and neighbour links."""
    ops = backend.active()
    cuts = np.stack([tree.cut(n_clusters) for tree in trees])
    table = LabelTable(ops.to_device(cuts), cuts.max(axis=1) + 1, ops.to_device(sample.counts))
    scatter = data_scatter(table, sample.points.astype(np.float32))
    breaks = np.array([broken_links(labels, sample.neighbours) for labels in cuts])
    kept = biweight(table, scatter_quality(scatter) + _gain(Breaks(*breaks.T)), count)
    return Level(kept, Breaks(*breaks[kept].mean(axis=0)), compactness(scatter)[kept].mean())


def choose_n_clusters(sample: Sample, trees: list[Dendrogram], count: int, most: int) -> int:
    """The level whose cuts break few links, where one more split breaks many and gains little.

    The score adds three log ratios: chance over the links broken; the next level's normalised cut
    over this one's; and the fall in variance on reaching this level over the fall after it.
    """
    most = min(most, sample.n_points // _POINTS_PER_CLUSTER)
    if most <= 2:
        return 2
    levels = [judge(sample, trees, k, count) for k in range(2, most + 2)]
    breaks = Breaks(*np.array([level.breaks for level in levels]).T)
    jumps = np.diff(np.log(breaks.per_split + _FEW_LINKS))
    variances = np.maximum([1, *(level.compactness for level in levels)], 1e-6)
    return 2 + int(np.argmax(_gain(breaks)[:-1] + jumps + np.diff(np.log(variances), 2)))
