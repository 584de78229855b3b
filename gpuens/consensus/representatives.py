"""Standing in for many rows with a few, for methods whose cost is quadratic."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable

# The share of representatives kept for rows that the random ones serve worst, and in how many goes.
_RESERVE = 0.125
_RESERVE_ROUNDS = 4


def choose_representatives(
    table: LabelTable, count: int, rng: np.random.Generator
) -> tuple[LabelTable, Array]:
    """At most ``count`` rows, each weighing as much as the rows nearest to it; and who is whose.

    Most are drawn at random, by weight. The rest go to the rows that are least like any so far,
    which is where a small cluster that the draw missed will be.
    """
    ops = backend.active()
    xp = ops.xp
    per_round = int(count * _RESERVE / _RESERVE_ROUNDS)
    # The smallest exponential keys are a weighted sample without replacement.
    keys = ops.to_device(rng.standard_exponential(table.n_rows)) / table.row_weights
    rows = _smallest(keys, count - per_round * _RESERVE_ROUNDS)
    nearest, likeness = nearest_rows(table, rows)
    for _ in range(_RESERVE_ROUNDS if per_round else 0):
        # Keys break ties, so that rows are not taken from one end of the table.
        extra = _smallest(likeness + keys * 1e-9, per_round)
        candidate, better = nearest_rows(table, extra)
        nearest = xp.where(better > likeness, candidate + len(rows), nearest)
        likeness, rows = xp.maximum(likeness, better), xp.concatenate([rows, extra])
    weights = xp.bincount(nearest, table.row_weights.astype(np.float64), len(rows))
    chosen = table.take_rows(rows, weights.astype(np.int64))
    return chosen.keep_clusters(chosen.cluster_sizes > 0), nearest


def _smallest(values: Array, count: int) -> Array:
    xp = backend.active().xp
    return xp.sort(xp.argpartition(values, count - 1)[:count])


def nearest_rows(table: LabelTable, rows: Array) -> tuple[Array, Array]:
    """For every row, which of ``rows`` shares the most clusters with it, and what share of its own.

    Each of ``rows`` is its own nearest, with likeness 2.
    """
    ops = backend.active()
    xp = ops.xp
    nearest, shared = ops.best_matches(table.labels, table.offsets, rows)
    # Dividing by the members in common would make a row with one label everybody's perfect match.
    likeness = shared / table.labels_per_row
    nearest[rows], likeness[rows] = xp.arange(len(rows)), 2
    return nearest, likeness
