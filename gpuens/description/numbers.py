"""Each cluster against the rest in columns of numbers: means, spreads and ranks.

A block of columns is held as its stored entries. The zeros of a sparse column are one tie, whose
weight in each cluster follows by subtraction, so the work is in step with the stored entries.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gpuens.backend.blocks import on_host_threads, slices
from gpuens.description.samples import Samples

# The temporaries of this many entries stay in the cache.
_BLOCK_ENTRIES = 1 << 16
# A feature that is constant inside a cluster and outside it would have an infinite effect.
MOST_EFFECT = 100.0


class Contrast(NamedTuple):
    """Arrays of features by clusters. NaN where a cluster, or the rest, has no value."""

    effect: np.ndarray
    auc: np.ndarray
    mean: np.ndarray
    rest_mean: np.ndarray


def effect_size(difference: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Cohen's d from the sum of the two variances.

    Pooled by size, they would let a word that occurs once pass for a small cluster's best mark.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        effect = (difference / np.sqrt(variances.clip(0) / 2)).clip(-MOST_EFFECT, MOST_EFFECT)
    return np.where(difference == 0, 0, effect)


def contrast_numbers(X: Any, samples: Samples) -> Contrast:
    """X is a sparse matrix, or an array in which NaN is a missing value."""
    (n, d), k = X.shape, samples.n_groups
    if scipy.sparse.issparse(X):
        X = X.tocsc()
        X.sum_duplicates()
        load = (X.indptr[1:] + k * np.arange(d)) // _BLOCK_ENTRIES
        bounds = [0, *(np.flatnonzero(np.diff(load)) + 1), d]
        blocks, work = [slice(*pair) for pair in pairwise(bounds)], X.nnz
    else:
        blocks, work = list(slices(d, max(1, _BLOCK_ENTRIES // max(n, 1)))), X.size
    parts = on_host_threads(lambda columns: _contrast(X, columns, samples), blocks, 20 * work)
    return Contrast(*map(np.concatenate, zip(*parts, strict=True)))


def _sorted_entries(X: Any, columns: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each column starts, and the entries' values and rows, rising within a column."""
    if scipy.sparse.issparse(X):
        bounds = X.indptr[columns.start : columns.stop + 1]
        values, rows = X.data[bounds[0] : bounds[-1]], X.indices[bounds[0] : bounds[-1]]
        starts = bounds - bounds[0]
        order = np.concatenate([a + values[a:b].argsort() for a, b in pairwise(starts.tolist())])
        return starts, values[order].astype(np.float64), rows[order]
    block = np.ascontiguousarray(X[:, columns].T, np.float64)
    rows = block.argsort(axis=1)
    values = np.take_along_axis(block, rows, axis=1)
    is_known = np.isfinite(values)
    return np.r_[0, is_known.sum(axis=1).cumsum()], values[is_known], rows[is_known]


def _contrast(X: Any, columns: slice, samples: Samples) -> Contrast:
    starts, values, rows = _sorted_entries(X, columns)
    lengths, k, is_sparse = np.diff(starts), samples.n_groups, scipy.sparse.issparse(X)
    weights, width = samples.weights[rows], len(lengths)
    cells = np.repeat(np.arange(width) * k, lengths) + samples.groups[rows]

    def totals(terms: np.ndarray) -> np.ndarray:
        return np.bincount(cells, terms, width * k).reshape(width, k).astype(np.float64)

    stored = totals(weights)
    zeros = np.zeros_like(stored)
    if is_sparse:
        zeros += np.bincount(samples.groups, samples.weights, k) - stored
        zeros[lengths == X.shape[0]] = 0
    mass = stored + zeros
    rest = mass.sum(axis=1, keepdims=True) - mass

    ranks = totals(weights * _midranks(values, weights, starts))
    if is_sparse:
        above = totals(weights * (1 + np.sign(values)) / 2)
        ranks += above * zeros.sum(axis=1, keepdims=True)
        ranks += zeros * (stored - above + zeros / 2).sum(axis=1, keepdims=True)

    # Measured from a middle value and in units of the range, squares neither cancel nor overflow.
    origin, unit = _middles_and_ranges(values, starts, zeros.sum(axis=1) > 0)
    values = (values - np.repeat(origin, lengths)) / np.repeat(unit, lengths)
    sums = totals(weights := weights * values)
    squares = totals(weights * values)
    with np.errstate(divide="ignore", invalid="ignore"):
        rest = np.where(rest > 0, rest, np.nan)
        mean, rest_mean = sums / mass, (sums.sum(axis=1, keepdims=True) - sums) / rest
        variances = squares / mass - mean**2
        variances += (squares.sum(axis=1, keepdims=True) - squares) / rest - rest_mean**2
        auc = (ranks - mass**2 / 2) / (mass * rest)
    means = (origin[:, None] + unit[:, None] * each for each in (mean, rest_mean))
    return Contrast(effect_size(mean - rest_mean, variances), auc.clip(0, 1), *means)


def _midranks(values: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each entry, the weight below it in its column, and half the weight that ties with it."""
    is_first = np.ones(len(values) + 1, bool)
    is_first[1:-1] = values[1:] != values[:-1]
    is_first[starts] = True
    edges, below = np.flatnonzero(is_first), np.r_[0, weights.cumsum()]
    middles = (below[edges[:-1]] + below[edges[1:]]) / 2
    return np.repeat(middles, np.diff(edges)) - np.repeat(below[starts[:-1]], np.diff(starts))


def _middles_and_ranges(
    values: np.ndarray, starts: np.ndarray, has_zeros: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A column with zeros that are not stored keeps its origin, so that they add nothing."""
    padded, first, stop = np.r_[values, 0], starts[:-1], starts[1:]
    origin = np.where(has_zeros, 0, padded[(first + stop) // 2])
    reach = np.maximum(abs(padded[first] - origin), abs(padded[stop - 1] - origin))
    return origin, np.where(reach > 0, reach, 1)
