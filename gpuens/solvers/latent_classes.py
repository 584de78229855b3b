"""Mixtures for rows of numbers and categories (Hunt and Jorgensen 1999), fitted as one batch.

Within a class the categories are independent, and the numbers are Gaussian with one covariance for
all classes. A class's log-density is then linear in the row, so each step of EM is two products.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks

# Jeffreys' prior: every class has half a row in each category.
_PRIOR_ROWS = 0.5
# No class is thinner than this share of a column's variance, or repeated values would pass for one.
_LEAST_VARIANCE = 0.01
# EM stops once no mixture gains this much log-likelihood a row.
_TOLERANCE = 1e-4
# Lower log-odds add nothing to a float32 sum, and their exponentials are slow to work out.
_LEAST_LOG_ODDS = -40.0


@dataclass(frozen=True, eq=False)
class Design:
    """Rows as a 1, then standardised numbers, then a 0 or 1 for each level of each category."""

    rows: Array
    """float32 on the back end. A missing category has only zeros."""
    weights: np.ndarray
    n_numbers: int
    level_starts: np.ndarray
    """Where each category's levels start, counted from the first level."""

    def take(self, rows: np.ndarray) -> Self:
        own = self.rows[backend.active().to_device(rows)]
        return replace(self, rows=own, weights=self.weights[rows])

    def n_parameters(self, k: int) -> int:
        """Of a mixture of k classes, but for the covariance, which any has."""
        return k * (self.rows.shape[1] - len(self.level_starts)) - 1


class Mixtures(NamedTuple):
    """Host arrays, with an entry for each mixture."""

    slopes: np.ndarray
    """(mixtures, classes, columns of the design): what gives each class's log-density."""
    constants: np.ndarray
    """What that leaves out, on average over the fitted rows. It is the same for every class."""


def fit_mixtures(design: Design, starts: Array, ks: np.ndarray, max_iter: int) -> Mixtures:
    """By EM from some labels, mixtures by rows. Mixture i has ``ks[i]`` classes."""
    ops = backend.active()
    xp, weights = ops.xp, ops.to_device(design.weights, np.float32)
    weighted, numbers = design.rows * weights[:, None], slice(1, 1 + design.n_numbers)
    squares = ops.to_host(weighted[:, numbers].T @ design.rows[:, numbers]).astype(np.float64)
    shares = (starts[:, None] == xp.arange(int(ks.max()))[:, None]).astype(np.float32)
    fitted = Mixtures(np.empty((*shares.shape[:2], weighted.shape[1])), np.empty(len(ks)))
    open_, reached = np.arange(len(ks)), np.full(len(ks), -np.inf)
    for _ in range(max_iter):
        sums = ops.to_host(shares.reshape(-1, len(weighted)) @ weighted).astype(np.float64)
        step = _most_likely(design, sums.reshape(*shares.shape[:2], -1), squares, ks[open_])
        fitted.slopes[open_], fitted.constants[open_] = step
        shares, logs = _posteriors(step, design.rows)
        likelihoods = ops.to_host(logs @ weights) / design.weights.sum() + step.constants
        gains, reached[open_] = likelihoods - reached[open_], likelihoods
        if not (is_open := np.abs(gains) > _TOLERANCE).all():
            open_, shares = open_[is_open], shares[ops.to_device(np.flatnonzero(is_open))]
        if not len(open_):
            break
    return fitted


def classify(mixtures: Mixtures, design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """int32 labels, mixtures by rows; and each mixture's mean log-likelihood, in two forms.

    The second is that of the rows with their labels, and is lower the more the classes overlap.
    """
    ops, (m, k, _) = backend.active(), mixtures.slopes.shape
    labels, sums = np.empty((m, len(design.rows)), np.int32), np.zeros((2, m))
    for rows in row_chunks(len(design.rows), m * k, 256):
        shares, logs = _posteriors(mixtures, design.rows[rows])
        labels[:, rows] = ops.to_host(shares.argmax(axis=1))
        both = ops.xp.stack([logs, logs + ops.xp.log(shares.max(axis=1))])
        sums += ops.to_host(both) @ design.weights[rows].astype(np.float64)
    alone, with_labels = sums / design.weights.sum() + mixtures.constants
    return labels, alone, with_labels


def _posteriors(mixtures: Mixtures, rows: Array) -> tuple[Array, Array]:
    """(mixtures, classes, rows), and the log of the densities' sum over the classes."""
    ops, (m, k, width) = backend.active(), mixtures.slopes.shape
    logs = ops.to_device(mixtures.slopes.reshape(-1, width), np.float32) @ rows.T
    return shares_of_classes(logs.reshape(m, k, -1))


def shares_of_classes(shares: Array) -> tuple[Array, Array]:
    """Log-densities of the classes on axis 1, made shares in place; and the log of their sum."""
    xp = backend.active().xp
    highest = shares.max(axis=1, keepdims=True)
    shares -= highest
    xp.exp(xp.maximum(shares, _LEAST_LOG_ODDS, out=shares), out=shares)
    totals = shares.sum(axis=1, keepdims=True)
    shares /= totals
    return shares, (highest + xp.log(totals))[:, 0]


def _most_likely(design: Design, sums: np.ndarray, squares: np.ndarray, ks: np.ndarray) -> Mixtures:
    """From each class's sum of the design's rows, and the numbers' sums of squares."""
    d, total = design.n_numbers, float(design.weights.sum())
    sizes, slopes = sums[..., :1] + 1e-9, np.empty_like(sums)
    means = sums[..., 1 : 1 + d] / sizes
    spread = (squares - (means * sizes).transpose(0, 2, 1) @ means) / total
    # With few rows for its size, a covariance is drawn towards its diagonal.
    spread *= np.where(np.eye(d), 1, total / (total + d))
    precision = np.linalg.inv(spread + _LEAST_VARIANCE * np.eye(d))
    slopes[..., 1 : 1 + d] = means @ precision
    slopes[..., 0] = (
        np.log(sizes[..., 0] / total) - (slopes[..., 1 : 1 + d] * means).sum(axis=2) / 2
    )
    slopes[np.arange(sums.shape[1]) >= ks[:, None], 0] = -1e30
    if len(starts := design.level_starts):
        slopes[..., 1 + d :] = log_chances(sums[..., 1 + d :], starts)
    constants = np.linalg.slogdet(precision)[1] - (precision * squares).sum(axis=(1, 2)) / total
    return Mixtures(slopes, constants / 2)


def log_chances(counts: np.ndarray, level_starts: np.ndarray) -> np.ndarray:
    """Of each level within its category, from a class's counts along the last axis."""
    counts = counts + _PRIOR_ROWS
    totals = np.add.reduceat(counts, level_starts, axis=-1)
    n_levels = np.diff(level_starts, append=counts.shape[-1])
    return np.log(counts / np.repeat(totals, n_levels, axis=-1))
