"""Statistics of the co-association matrix, read in blocks so that it is never held whole."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.ensemble.table import LabelTable

MAX_PAIR_ROWS = 2_000
"""Past this many rows, pairs are counted among a random sample of so many."""
CDF_STEPS = 100
AMBIGUOUS = (0.1, 0.9)
_BLOCK_ROWS = 128
# This keeps a share that is exactly on a step, such as 9/10, from rounding into the next one.
_SLACK = 1e-6


def _shares(table: LabelTable, left: Array, right: Array) -> Array:
    ops = backend.active()
    left, right = ops.xp.ascontiguousarray(left), ops.xp.ascontiguousarray(right)
    return ops.match_share(left, right, max(1, int(table.n_labels.max())), True)


def distribution(table: LabelTable) -> tuple[np.ndarray, float]:
    """The CDF of co-association over all pairs of rows, at 0, 0.01, … 1, and its exact area."""
    ops = backend.active()
    xp = ops.xp
    n = table.n_rows
    counts, total = xp.zeros(CDF_STEPS + 1, np.int64), xp.zeros(())
    step = max(_BLOCK_ROWS, ops.CHUNK_ITEMS // (16 * n))
    for start in range(0, n - 1, step):
        # Zeroing the pairs below the diagonal is cheaper than picking out those above.
        shares = _shares(table, table.labels[:, start : start + step], table.labels[:, start:])
        shares[:, : len(shares)] = xp.triu(shares[:, : len(shares)], 1)
        total += shares.sum(dtype=np.float64)
        shares *= CDF_STEPS
        shares += 1 - CDF_STEPS * _SLACK
        counts += xp.bincount(shares.astype(np.int32).ravel(), minlength=CDF_STEPS + 1)
    n_pairs, counts = n * (n - 1) // 2, ops.to_host(counts)
    counts[0] = n_pairs - counts[1:].sum()
    return np.cumsum(counts) / n_pairs, 1 - float(total) / n_pairs


def pac_of(cdfs: np.ndarray) -> np.ndarray:
    """The share of pairs whose co-association is above 0.1 and at most 0.9, a CDF a row."""
    low, high = (round(bound * CDF_STEPS) for bound in AMBIGUOUS)
    return cdfs[:, high] - cdfs[:, low]


def ambiguous_share(table: LabelTable) -> float:
    """PAC of a small table, without the cost of its CDF."""
    xp = backend.active().xp
    n = table.n_rows
    shares = _shares(table, table.labels, table.labels)
    low, high = (bound + _SLACK for bound in AMBIGUOUS)
    return int(xp.count_nonzero((shares > low) & (shares <= high))) / (n * (n - 1))


def item_consensus(table: LabelTable, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's mean co-association with the other rows of each cluster.

    A row that is alone in its cluster has 1 there. Past `MAX_PAIR_ROWS` rows, each cluster is
    represented by a random sample of its rows.
    """
    ops = backend.active()
    xp = ops.xp
    n, k = len(labels), int(labels.max()) + 1
    quota = n if n <= MAX_PAIR_ROWS else max(2, MAX_PAIR_ROWS // k)
    anchors = np.concatenate(
        [rng.permutation(np.flatnonzero(labels == cluster))[:quota] for cluster in range(k)]
    )
    indicator = ops.to_device(labels[anchors, None] == np.arange(k), np.float32)
    right = table.labels.take(ops.to_device(anchors), axis=1)
    sums = ops.to_host(
        xp.concatenate(
            [
                _shares(table, table.labels[:, rows], right) @ indicator
                for rows in row_chunks(n, len(anchors))
            ]
        )
    )
    homes = labels[anchors]
    sizes = np.bincount(homes, minlength=k).astype(np.float32)
    others = sizes[homes] - 1
    own = np.where(others > 0, (sums[anchors, homes] - 1) / np.maximum(others, 1), 1)
    sums /= sizes
    sums[anchors, homes] = own
    return sums.clip(0, 1, out=sums)
