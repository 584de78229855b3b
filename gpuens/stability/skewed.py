"""Clouds that keep each column's skew and tails, and the columns' correlations, but no clusters.

A Gaussian copula joins columns whose valleys have been filled in, so that each has a single peak.
Columns kept just as they are would keep the clusters too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from gpuens import backend
from gpuens.stability.reference import PrincipalAxes

# A column's peak is the middle of the shortest stretch that holds this share of its values.
_PEAK_SHARE = 0.1
# Chance fades out over this share of the values at each end of a column.
_TAIL_SHARE = 0.1
# This is halfway from the kurtosis of a uniform column to that of a Gaussian one.
_FLAT_KURTOSIS = 2.4


def with_one_peak(ordered: np.ndarray) -> np.ndarray:
    """Sorted values, moved so that their density only falls away from its peak.

    The steps between neighbours must then grow outwards, and isotonic regression makes them: this
    is Grenander's estimate on each side. The ends stay put, and so does an ever thinner tail.
    """
    span = max(1, int(_PEAK_SHARE * len(ordered)))
    peak = int((ordered[span:] - ordered[:-span]).argmin()) + span // 2
    steps = np.diff(ordered)
    below, above = (
        isotonic_regression(steps[:peak], increasing=False),
        isotonic_regression(steps[peak:]),
    )
    return ordered[0] + np.concatenate([[0], below.x, above.x]).cumsum()


def is_flatter_than(kurtosis: float, values: np.ndarray) -> np.ndarray:
    """For each row. A constant one is flat."""
    centred = values - values.mean(axis=1, keepdims=True)
    reach = np.abs(centred).max(axis=1, keepdims=True)
    squares = np.square(centred / np.where(reach > 0, reach, 1))
    return np.square(squares).mean(axis=1) <= kurtosis * squares.mean(axis=1) ** 2


@dataclass(frozen=True, eq=False)
class SkewedCloud:
    quantiles: np.ndarray
    """A row for each column, with as many evenly spaced quantiles as there are samples."""
    scores: PrincipalAxes
    """Those of the columns' ranks, once they are mapped to a normal distribution."""

    @classmethod
    def like(cls, columns: np.ndarray, rng: np.random.Generator) -> Self:
        """From float64 values on the host, a row for each column."""
        ops, (d, n) = backend.active(), columns.shape
        scores = ndtri((rankdata(columns, axis=1) - 0.5) / n)
        # Ties shrink a column's scores, and its draws would then miss the tails.
        spreads = scores.std(axis=1, keepdims=True)
        scores = (scores - scores.mean(axis=1, keepdims=True)) / np.where(spreads > 0, spreads, 1)
        axes = PrincipalAxes.of(ops.to_device(scores.T.copy()), ops.xp.arange(n), d, rng)
        # Filling the valleys of a flat column would leave a peak where there was only a lump.
        quantiles = [
            np.linspace(each[0], each[-1], n) if is_flat else with_one_peak(each)
            for each, is_flat in zip(
                np.sort(columns), is_flatter_than(_FLAT_KURTOSIS, columns), strict=True
            )
        ]
        return cls(np.array(quantiles), axes)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """As many samples as there were, with a row for each.

        The bulk of a column is drawn afresh, so it is as lumpy as a real sample's. Its ends are
        kept: a wild value that came up twice, or never, would swamp all else.
        """
        d, n = self.quantiles.shape
        scores = backend.to_host(self.scores.restore(self.scores.draw(rng))).T.copy()
        order, ranks = scores.argsort(axis=1), np.arange(n)
        by_chance = ndtr(np.take_along_axis(scores, order, 1)) * (n - 1)
        freedom = np.minimum(np.minimum(ranks, ranks[::-1]) / (_TAIL_SHARE * n), 1)
        samples = np.empty((n, d))
        for column, places in enumerate(ranks + freedom * (by_chance - ranks)):
            samples[order[column], column] = np.interp(places, ranks, self.quantiles[column])
        return samples
