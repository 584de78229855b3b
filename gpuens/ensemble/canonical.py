"""One form for all tables that differ only in the order of members or the names of clusters."""

from dataclasses import replace

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.backend.indexing import first_appearances, number_by_appearance
from gpuens.ensemble.table import LabelTable, take_columns

# The search for stand-ins compares each row that needs one with at most this many.
_MOST_STAND_INS = 4_096


def distinct_rows(table: LabelTable) -> tuple[LabelTable, Array]:
    """The distinct labelled rows, weighted by their counts, and each sample's row or -1.

    Rows and clusters come in order of first appearance, and members in an order set by their
    content, so no later step can tell two equivalent tables apart, even in a tie.
    """
    ops = backend.active()
    xp = ops.xp
    table = table if table.n_labels.all() else table.take_members(np.flatnonzero(table.n_labels))
    # Two of a million distinct rows share a key in about one table of 300,000.
    keys, groups = xp.unique(ops.hash_rows(table.labels), return_inverse=True)
    if table.has_holes:
        groups = xp.where(table.labels.max(axis=0) >= 0, groups, -1)
    row_of, firsts = number_by_appearance(groups, len(keys))
    if table.weights is not None:
        counts = xp.bincount(row_of + 1, table.weights.astype(np.float64))[1:]
        table = table.take_rows(firsts, counts.astype(np.int64))
        table = table.keep_clusters(table.cluster_sizes > 0)
        table = table.take_members(np.flatnonzero(table.n_labels))
    elif len(firsts) < table.n_rows:
        table = table.take_rows(firsts, xp.bincount(row_of + 1)[1:])
    table = renamed_by_appearance(table)
    return table.take_members(_content_order(table)), row_of


def stand_ins(table: LabelTable) -> Array:
    """Each sample's own place, unless its row of labels has no weight in all.

    Then it is that of the most similar row that has, whose cluster it will share.
    """
    ops = backend.active()
    xp = ops.xp
    _, firsts, groups = xp.unique(
        ops.hash_rows(table.labels), return_index=True, return_inverse=True
    )
    masses = xp.bincount(groups, table.row_weights.astype(np.float64))
    is_labelled = table.labels.max(axis=0)[firsts] >= 0
    known, is_lone = xp.flatnonzero(is_labelled & (masses > 0)), is_labelled & (masses == 0)
    if not len(known):
        raise ValueError("No member labels any sample whose sample_weight is above zero.")
    if not is_lone.any():
        return xp.arange(table.n_rows)
    known = firsts[known[xp.argsort(-masses[known])[:_MOST_STAND_INS]]]
    both = take_columns(table.labels, xp.concatenate([known, firsts[is_lone]]))
    best = ops.best_matches(both, table.offsets, xp.arange(len(known)))[0]
    firsts[is_lone] = known[best[len(known) :]]
    return xp.where(is_lone[groups], firsts[groups], xp.arange(table.n_rows))


def renamed_by_appearance(table: LabelTable) -> LabelTable:
    """The table with each member's clusters numbered in order of their first rows."""
    ops = backend.active()
    first = first_appearances(table.labels, table.offsets)
    order = ops.xp.argsort(table.owners * (table.n_rows + 1) + first)
    ranks = ops.xp.argsort(order) - ops.to_device(table.offsets)[table.owners]
    return replace(table, labels=table.look_up(ranks.astype(np.int32), -1))


def _content_order(table: LabelTable) -> np.ndarray:
    """By number of clusters, then by a 64-bit checksum of the labels."""
    ops = backend.active()
    salt = ops.xp.arange(1, table.n_rows + 1, dtype=np.int64)
    for factor in (0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9, 0x14D049BB133111EB):
        salt *= factor
        salt ^= salt >> 29
    sums = [
        (table.labels[members] * salt).sum(axis=1)
        for members in row_chunks(table.n_members, 4 * table.n_rows)
    ]
    return np.lexsort((ops.to_host(ops.xp.concatenate(sums)), table.n_labels))
