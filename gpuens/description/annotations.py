"""How the clusters relate to what was known of the samples beforehand."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gpuens.description.profiles import Profiles
from gpuens.description.samples import Samples
from gpuens.inputs.mixed import Column

ANNOTATION_COLUMNS = ["kind", "strength", "ari", "p_value", "n_known"]
# Whole numbers with no more distinct values than this, or than twice the clusters, are codes.
_MOST_CODES = 12
# Cochran's rule: below this expected count the χ² distribution is a poor guide.
_LEAST_EXPECTED = 5
_N_SHUFFLES, _MOST_SHUFFLED_CELLS = 1_999, 2_500


def with_codes_as_categories(table: pd.DataFrame, n_clusters: int) -> pd.DataFrame:
    """Known classes and batches often come as small whole numbers."""
    table = table.copy(deep=False)
    for place, (_, cells) in enumerate(table.items()):
        if pd.api.types.is_any_real_numeric_dtype(cells):
            values = cells.dropna().unique()
            if len(values) <= max(_MOST_CODES, 2 * n_clusters) and (values % 1 == 0).all():
                table.isetitem(place, cells.astype("category"))
    return table


def associations(table: pd.DataFrame, samples: Samples) -> pd.DataFrame:
    """A row for each annotation, strongest first."""
    rows = []
    for _, cells in table.items():
        column = Column.of(cells)
        values = column.read(cells, 0)
        known = ~np.isnan(values)
        measure = _of_numbers if column.levels is None else _of_categories
        groups, values = samples.groups[known], values[known]
        can_differ = len(values) and np.ptp(groups) and np.ptp(values)
        found = measure(groups, values, samples.weights[known]) if can_differ else {}
        kind = column.kind if column.levels is None else "category"
        rows.append({"kind": kind, "n_known": int(known.sum()), **found})
    index = pd.Index(table.columns.to_flat_index(), name="annotation")
    frame = pd.DataFrame(rows, index, ANNOTATION_COLUMNS)
    return frame.sort_values("strength", ascending=False, kind="stable")


def _of_numbers(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """The correlation ratio of the ranks, less what chance gives, and Kruskal and Wallis's test."""
    groups, ties = pd.factorize(groups)[0], np.unique(values, return_inverse=True)[1]
    n, freedom = len(values), groups.max()

    def explained(weights: np.ndarray) -> float:
        tied = np.bincount(ties, weights)
        ranks = (tied.cumsum() - tied / 2)[ties] - weights.sum() / 2
        between = np.bincount(groups, weights * ranks) ** 2 / np.bincount(groups, weights)
        return float(between.sum() / (weights * ranks**2).sum())

    chance = freedom / (n - 1)
    return {
        "strength": (max(explained(weights) - chance, 0) / max(1 - chance, 1e-12)) ** 0.5,
        "p_value": stats.chi2.sf((n - 1) * explained(np.ones(n)), freedom),
    }


def _of_categories(groups: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """Cramér's V with Bergsma's correction for chance, the adjusted Rand index, and a χ² test."""
    groups, codes = pd.factorize(groups)[0], pd.factorize(codes)[0]
    n, height, width = len(codes), groups.max() + 1, codes.max() + 1
    # Only the cells that hold a sample are listed, since an annotation may be a column of ids.
    cell_of, cells = pd.factorize(groups * width + codes)

    def tally(weights: np.ndarray | None) -> tuple[float, list[np.ndarray]]:
        joint, rows, columns = (np.bincount(of, weights) * 1.0 for of in (cell_of, groups, codes))
        phi = (joint**2 / (rows[cells // width] * columns[cells % width])).sum() - 1
        return float(phi), [joint, rows, columns]

    phi, sums = tally(weights)
    freedom = (height - 1) * (width - 1)
    room = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in (height, width))
    excess = phi - freedom / (n - 1)
    both, left, right, pairs = ((of * (of - 1)).sum() for of in (*sums, weights.sum()))
    expected = left * right / pairs
    plain_phi, (_, rows, columns) = tally(None)
    return {
        "strength": min(excess / room, 1) ** 0.5 if room > 0 and excess > 1e-12 else 0.0,
        "ari": (both - expected) / ((left + right) / 2 - expected) if left + right else 1.0,
        "p_value": _p_value(plain_phi, rows, columns),
    }


def _p_value(phi: float, rows: np.ndarray, columns: np.ndarray) -> float:
    n, size = rows.sum(), len(rows) * len(columns)
    if rows.min() * columns.min() / n >= _LEAST_EXPECTED or size > _MOST_SHUFFLED_CELLS:
        return float(stats.chi2.sf(n * phi, (len(rows) - 1) * (len(columns) - 1)))
    shuffles = stats.random_table(rows.astype(int), columns.astype(int), seed=0)
    phis = (shuffles.rvs(_N_SHUFFLES) ** 2 / np.outer(rows, columns)).sum(axis=(1, 2)) - 1
    return float((1 + (phis >= phi - 1e-12).sum()) / (1 + _N_SHUFFLES))


def crosstabs_of(profiles: Profiles, ids: np.ndarray) -> dict[Any, pd.DataFrame]:
    index = pd.Index(ids, name="cluster")
    return {
        profiles.names[place]: table.round().astype(np.int64).set_axis(index)
        for place, table in profiles.crosstabs.items()
    }
