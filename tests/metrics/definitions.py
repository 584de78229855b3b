"""The metrics written literally, and tables to try them on."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

ANGLES = ["cosine", "correlation", "spearman"]


def angle_distances(left, right, metric):
    if metric == "spearman":
        return cdist(rankdata(left, axis=1), rankdata(right, axis=1), "correlation")
    return cdist(left, right, metric)


def gower_distances(new, fitted):
    """Gower (1971), with the ranges of the fitted table. It is NaN with no column in common."""
    sums, shared = np.zeros((2, len(new), len(fitted)))
    for name, column in fitted.items():
        is_number = column.dtype.kind in "iuf"
        span = (column.max() - column.min() or 1) if is_number else None
        theirs = [(j, y) for j, y in enumerate(column) if not pd.isna(y)]
        for i, x in enumerate(new[name]):
            for j, y in [] if pd.isna(x) else theirs:
                sums[i, j] += abs(x - y) / span if is_number else x != y
                shared[i, j] += 1
    return np.divide(sums, shared, out=np.full_like(sums, np.nan), where=shared > 0)


def mixed_table(n, missing=0.0, seed=0, loyalty=0.9):
    """Three groups, told by numbers in very different units, by text and by a boolean."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3

    def told():
        return np.where(rng.random(n) < loyalty, y, rng.integers(3, size=n))

    table = pd.DataFrame(
        {
            "income": 1e5 * (y + rng.normal(0, 0.15, n)),
            "dose": 1e-6 * ((y == 1) + rng.normal(0, 0.1, n)),
            "visits": rng.poisson(2 + 20 * (y == 2)),
            "town": np.array(["Ayr", "Bath", "Cork"], object)[told()],
            "plan": pd.Categorical(told() * 10),
            "member": told() == 0,
        }
    )
    return table.mask(rng.random(table.shape) < missing) if missing else table, y


def profiles(n, d=24, seed=0):
    """Three shapes. Each row has its own gain, so that Euclid's distance cannot tell them."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    shapes = np.random.default_rng(0).normal(size=(3, d))
    return (shapes[y] + rng.normal(0, 0.15, (n, d))) * rng.lognormal(0, 2, (n, 1)), y
