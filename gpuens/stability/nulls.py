"""The three kinds of data without clusters that X is held against."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from gpuens import backend
from gpuens.backend import Array
from gpuens.stability.lookalikes import Lookalike
from gpuens.stability.reference import PrincipalAxes
from gpuens.stability.skewed import is_flatter_than, with_one_peak

KINDS = "gaussian", "uniform", "skewed"
_GAUSSIAN_KURTOSIS = 3


@dataclass(frozen=True, eq=False)
class Nulls:
    """Every kind has exactly the spread of X along each principal axis."""

    axes: PrincipalAxes
    along_axes: np.ndarray
    """For each axis, the sorted coordinates of X with their valleys filled in."""
    is_flat: np.ndarray
    """For each axis, whether X has lighter tails along it than a Gaussian."""
    skewed: Lookalike

    @classmethod
    def of(cls, axes: PrincipalAxes, points: Array, skewed: Lookalike) -> Self:
        ordered = np.sort(backend.to_host(points).T.astype(np.float64, order="C"))
        is_flat = is_flatter_than(_GAUSSIAN_KURTOSIS, ordered)
        return cls(axes, np.array([with_one_peak(each) for each in ordered]), is_flat, skewed)

    def draw(self, kind: str, rng: np.random.Generator) -> Array:
        """One cloud's coordinates along the axes."""
        if kind == "skewed":
            return self.axes.stretch(self.skewed(rng), rng)
        return self.axes.draw(rng) if kind == "gaussian" else self.axes.draw(rng, self._as_uniform)

    def _as_uniform(self, noise: np.ndarray) -> np.ndarray:
        """A gradient splits better than a Gaussian, and so do a long tail and a few outliers."""
        shuffled = np.take_along_axis(self.along_axes, noise.argsort(axis=1), 1)
        return np.where(self.is_flat[:, None], ndtr(noise), shuffled)
