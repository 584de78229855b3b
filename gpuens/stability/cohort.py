"""The data as `choose_k` sees it: measured, sampled, and on its principal axes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.solvers.space import Space
from gpuens.stability import pairs, tuning
from gpuens.stability.lookalikes import lookalike_of
from gpuens.stability.nulls import Nulls
from gpuens.stability.reference import PrincipalAxes
from gpuens.stability.resampling import batch_axes, is_kmeans


@dataclass(frozen=True, eq=False)
class Cohort:
    space: Space
    features: Array
    """All the rows, as the base gets them."""
    matrix: Any
    """The distances, if the user gave them."""
    fit_rows: np.ndarray | None
    """The rows that members are fitted and judged on; None means all."""
    points: Array
    """Those rows along the principal axes."""
    paired: Array
    """The points among which pairs are counted."""
    nulls: Nulls

    @classmethod
    def of(cls, X: Any, metric: str, base: Any, highest_k: int, share: float, seed: int) -> Self:
        """From what `check_rows` gives."""
        ops, space = backend.active(), Space.learn(X, metric)
        features = space.read_checked(X)
        n, d = features.shape
        # Each step has its own generator, so that a wider range changes no other step's draws.
        for_rows, for_axes, for_nulls = np.random.default_rng(seed).spawn(3)
        most = max(tuning.MAX_FIT_ROWS, int(tuning.FIT_ROWS_PER_CLUSTER * highest_k / share))
        rows = _some_rows(n, most, for_rows)
        paired = ops.to_device(_some_rows(len(rows), pairs.MAX_PAIR_ROWS, for_rows))
        axes = PrincipalAxes.of(
            features, ops.to_device(rows), _n_axes(base, highest_k, d), for_axes
        )
        sample = features if n <= most else features[ops.to_device(rows)]
        points, n_axes = axes.project(sample), len(axes.lengths)
        nulls = Nulls.of(axes, points, lookalike_of(X, space, rows, sample, n_axes, for_nulls))
        if is_kmeans(base) or (isinstance(base, str) and n_axes < d):
            features = points if n <= most else axes.project(features)
        matrix = X if metric == "precomputed" else None
        return cls(space, features, matrix, None if n <= most else rows, points, paired, nulls)


def _n_axes(base: Any, highest_k: int, n_features: int) -> int:
    """A user's clusterer gets the user's columns, since its distance may not survive a rotation."""
    if not isinstance(base, str):
        return n_features
    return max(batch_axes(highest_k), tuning.MIN_AXES if is_kmeans(base) else tuning.MIN_OTHER_AXES)


def _some_rows(n: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.arange(n) if n <= count else np.sort(rng.choice(n, count, replace=False))
