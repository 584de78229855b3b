"""Gaussian mixtures by expectation and maximisation.

A component has a full covariance in the leading axes, and one variance for all the others. Its log
density is then linear in a fixed set of terms of each point, so both steps are one matrix product.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks

# These are added to each variance, as shares of the pooled one and of the data's. They keep a
# component on a line or on one point from becoming infinitely likely.
_RIDGE, _FLOOR = 1e-3, 1e-6
# Parameters are estimated from about this many points, but at least the second for each component.
_FITTED_POINTS, _FITTED_PER_COMPONENT = 4_000, 20
# The fit stops once a step adds less than this to a row's mean log likelihood.
_TOLERANCE = 3e-4


_pairs = cache(np.triu_indices)


class MixtureShape(NamedTuple):
    n_full_axes: int
    pooling: float
    """Covariances shrink towards the pooled one, which weighs this many points for each axis."""
    max_iter: int


def fit_mixture(points: Array, masses: Array, start: np.ndarray, shape: MixtureShape) -> np.ndarray:
    """Each point's likeliest component, on the host, from the labels ``start``.

    The points are centred and on their principal axes. A component may end up with no point.
    """
    ops = backend.active()
    xp = ops.xp
    points = points / (float(xp.square(points).sum(axis=1).mean()) ** 0.5 or 1.0)
    # Along the last axes of flat data, components would differ only in their floors.
    has_spread = ops.to_host(xp.square(points).max(axis=0)) > _FLOOR
    points = points[:, : 1 + np.flatnonzero(has_spread).max(initial=0)]
    n_full = min(shape.n_full_axes, points.shape[1])
    sizes = np.bincount(start)
    # Large components are thinned, and their remaining points weigh more.
    strides = -(-sizes // max(_FITTED_PER_COMPONENT, _FITTED_POINTS // len(sizes)))[start]
    by_component = np.argsort(start, kind="stable")
    rows = by_component[np.arange(len(start)) % strides[by_component] == 0]
    weights = masses[ops.to_device(rows)] * ops.to_device(strides[rows], np.float32)
    terms = _terms(points[ops.to_device(rows)], n_full)
    weighted = terms * weights[:, None]
    sums = ops.sum_over_samples(
        ops.to_device(start[None, rows], np.int32), np.array([0, len(sizes)]), weighted
    )
    likelihood = -np.inf
    for _ in range(shape.max_iter):
        slopes = ops.to_device(_maximise(ops.to_host(sums), n_full, shape.pooling), np.float32)
        sums, reached = _expect(slopes, terms, weighted)
        if abs(reached - likelihood) < _TOLERANCE:
            break
        likelihood = reached
    likeliest = [
        (_terms(points[chunk], n_full) @ slopes.T).argmax(axis=1)
        for chunk in row_chunks(len(points), sum(slopes.shape))
    ]
    return ops.to_host(xp.concatenate(likeliest))


def products_of(points: Array) -> Array:
    """Each point's products of two coordinates, in the order of `np.triu_indices`."""
    xp = backend.active().xp
    by_axis = xp.ascontiguousarray(points.T)
    return xp.concatenate([by_axis[axis] * by_axis[axis:] for axis in range(len(by_axis))]).T


def scatter_matrices(masses: np.ndarray, means: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Each group's scatter about its mean, from its summed `products_of`."""
    d = means.shape[1]
    (first, second), scatter = _pairs(d), np.empty((len(masses), d, d))
    scatter[:, first, second] = scatter[:, second, first] = products
    return scatter - masses[:, None, None] * means[:, :, None] * means[:, None]


def _terms(points: Array, n_full: int) -> Array:
    """1, the coordinates, the products in the leading axes, and the squared length in the rest."""
    xp = backend.active().xp
    rest = xp.square(points[:, n_full:]).sum(axis=1, keepdims=True)
    return xp.concatenate([xp.ones_like(rest), points, products_of(points[:, :n_full]), rest], 1)


def _expect(slopes: Array, terms: Array, weighted: Array) -> tuple[Array, float]:
    """Each component's sums of the terms, and the mean log likelihood."""
    xp = backend.active().xp
    sums, likelihood = xp.zeros(slopes.shape), 0.0
    for chunk in row_chunks(len(terms), 8 * len(slopes), min_rows=256):
        odds = slopes @ terms[chunk].T
        highest = odds.max(axis=0)
        odds -= highest
        # Smaller odds would be subnormal, which slows some processors a hundredfold.
        xp.exp(xp.maximum(odds, -30, out=odds), out=odds)
        totals = odds.sum(axis=0)
        odds /= totals
        sums += odds @ weighted[chunk]
        likelihood += float((weighted[chunk, 0] * (highest + xp.log(totals))).sum())
    return sums, likelihood / float(sums[:, 0].sum())


def _maximise(sums: np.ndarray, n_full: int, pooling: float) -> np.ndarray:
    """Each component's log density, as a coefficient for each of the terms."""
    first, second = _pairs(n_full)
    masses, prior = sums[:, 0] + 1e-9, pooling * (n_full + 2)
    means = sums[:, 1 : -1 - len(first)] / masses[:, None]
    leading, rest = means[:, :n_full], means[:, n_full:]

    def shrunk(scatter: np.ndarray) -> np.ndarray:
        return ((scatter + prior * scatter.sum(axis=0) / masses.sum()).T / (masses + prior)).T

    scatter = scatter_matrices(masses, leading, sums[:, -1 - len(first) : -1])
    pooled_variance = abs(np.trace(scatter.sum(axis=0))) / masses.sum() / n_full
    # Rounding in float32 grows with the distance from the origin, so the floor does too.
    floors = _FLOOR * (1 + np.square(means).sum(axis=1))
    ridges = _RIDGE * pooled_variance + floors
    covariances = shrunk(scatter) + ridges[:, None, None] * np.eye(n_full)
    left_over = np.maximum(sums[:, -1] - masses * np.square(rest).sum(axis=1), 0)
    # The leading axes stay out of this floor, or in thin data the most central component takes all.
    rest_floors = _FLOOR * (1 + np.square(rest).sum(axis=1))
    variances = shrunk(left_over) / max(1, rest.shape[1]) + rest_floors

    precisions = np.linalg.inv(covariances)
    linear = np.c_[np.einsum("kij,kj->ki", precisions, leading), rest / variances[:, None]]
    volumes = np.linalg.slogdet(covariances)[1] + rest.shape[1] * np.log(variances)
    constant = np.log(masses) - (volumes + (linear * means).sum(axis=1)) / 2
    quadratic = -precisions[:, first, second] * np.where(first == second, 0.5, 1)
    return np.c_[constant, linear, quadratic, -0.5 / variances]
