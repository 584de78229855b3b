"""One form for all tables that differ only in the order of members or the names of clusters."""

from dataclasses import replace

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.backend.indexing import first_appearances, number_by_appearance
from gpuens.ensemble.table import LabelTable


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
    if len(firsts) < table.n_rows:
        table = table.take_rows(firsts, xp.bincount(row_of + 1)[1:])
    table = renamed_by_appearance(table)
    return table.take_members(_content_order(table)), row_of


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
