"""Standing in for many rows with a few, for methods whose cost is quadratic."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.table import LabelTable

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
    # Holes get a different label on each side. Dividing by the members in common instead would
    # make a row with one label everybody's perfect match.
    unused = int(table.n_labels.max())
    right = table.labels.take(rows, axis=1)
    right = xp.where(right < 0, unused + 1, right)
    nearest, likeness = xp.empty(table.n_rows, np.int64), xp.empty(table.n_rows)
    for chunk, part in table.chunks(len(rows) // 2):
        left = xp.where(part.labels < 0, unused, part.labels)
        shares = ops.match_share(left, right, unused + 2, False)
        nearest[chunk] = shares.argmax(axis=1)
        best = shares[xp.arange(len(shares)), nearest[chunk]]
        likeness[chunk] = best * table.n_members / (part.labels >= 0).sum(axis=0)
    nearest[rows], likeness[rows] = xp.arange(len(rows)), 2
    return nearest, likeness
