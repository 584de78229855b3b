"""One form for all tables that differ only in the order of members or the names of clusters."""

from dataclasses import replace

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.backend.indexing import number_by_appearance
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
    table = replace(table, labels=table.look_up(_appearance_ranks(table), -1))
    return table.take_members(_content_order(table)), row_of


def _appearance_ranks(table: LabelTable) -> Array:
    """Each cluster's place among its member's, by its first row."""
    ops = backend.active()
    xp = ops.xp
    n = table.n_rows
    first = xp.full(table.n_clusters + 1, n, np.int32)
    starts = ops.to_device(table.offsets[:-1, None])
    # Most clusters show up early, so look at growing runs of rows until all have.
    start, step = 0, 1024
    while start < n and int(first[:-1].max()) == n:
        labels = table.labels[:, start : start + step]
        rows = xp.tile(xp.arange(start, start + labels.shape[1], dtype=np.int32), len(labels))
        xp.minimum.at(first, xp.where(labels >= 0, labels + starts, table.n_clusters).ravel(), rows)
        start, step = start + step, min(4 * step, max(1, ops.CHUNK_ITEMS // len(labels)))
    order = xp.argsort(table.owners * (n + 1) + first[:-1])
    return (xp.argsort(order) - starts[table.owners, 0]).astype(np.int32)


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
