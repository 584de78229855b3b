"""Standing in for many rows with a few, for methods whose cost is quadratic."""

from functools import partial

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.traversal import add_farthest

# This share of the representatives goes to the rows that the random ones serve worst. They are
# taken in several rounds, so that one missed cluster does not get them all.
_RESERVE = 0.125
_RESERVE_ROUNDS = 4


def choose_representatives(
    table: LabelTable, count: int, rng: np.random.Generator
) -> tuple[LabelTable, Array]:
    """At most ``count`` rows, each weighing as much as the rows nearest to it; and who is whose.

    Most are drawn at random, by weight. The rest go to the rows that are least like any so far.
    """
    ops = backend.active()
    xp = ops.xp
    per_round = int(count * _RESERVE / _RESERVE_ROUNDS)
    # The smallest exponential keys are a weighted sample without replacement.
    keys = ops.to_device(rng.standard_exponential(table.n_rows)) / table.row_weights
    rows, nearest = add_farthest(
        _smallest(keys, count - per_round * _RESERVE_ROUNDS),
        partial(_nearest_rows, table),
        # Keys break ties, so that rows are not taken from one end of the table.
        lambda unlikeness: _smallest(keys * 1e-9 - unlikeness, per_round),
        _RESERVE_ROUNDS if per_round else 0,
    )
    weights = xp.bincount(nearest, table.row_weights.astype(np.float64), len(rows))
    chosen = table.take_rows(rows, weights.astype(np.int64))
    return chosen.keep_clusters(chosen.cluster_sizes > 0), nearest


def _smallest(values: Array, count: int) -> Array:
    xp = backend.active().xp
    return xp.sort(xp.argpartition(values, count - 1)[:count])


def _nearest_rows(table: LabelTable, rows: Array) -> tuple[Array, Array]:
    """For every row, which of ``rows`` shares the most clusters with it, and −share."""
    ops = backend.active()
    nearest, shared = ops.best_matches(table.labels, table.offsets, rows)
    # Dividing by the members in common would make a row with one label everybody's perfect match.
    unlikeness = -(shared / table.labels_per_row)
    # Each of the rows is its own nearest, ahead of any perfect match.
    nearest[rows], unlikeness[rows] = ops.xp.arange(len(rows)), -2
    return nearest, unlikeness
