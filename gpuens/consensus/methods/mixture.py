"""A mixture model of the rows of labels.

It is the model of `solvers.latent_classes` with no numbers and a category for each member. There
the rows are dense, which H is far too large to be, so each step is a product through the labels.
"""

from functools import partial

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.consensus.methods.starts import best_of_starts
from gpuens.consensus.registry import Cut, register
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.latent_classes import log_chances, shares_of_classes

# EM stops once a step gains less log-likelihood than this for each cell of the table.
_TOLERANCE = 1e-4
_MAX_ITER = 100


@register()
def lca(table: LabelTable, rng: np.random.Generator) -> Cut:
    """A mixture of multinomials (Topchy, Jain and Punch 2005), fitted by EM.

    Within a class, each member draws its label on its own. A row joins its likeliest class.
    """
    return best_of_starts(table, partial(_fit, table))


def _fit(table: LabelTable, start: Array, k: int) -> tuple[Array, float]:
    """Each row's likeliest class, and the log-likelihood for each cell of the table."""
    ops = backend.active()
    require_memory(
        40 * table.n_clusters * k,
        f"A mixture of {k:,} classes over the ensemble's {table.n_clusters:,} clusters",
        "Ask for fewer clusters, or leave out the finest members.",
    )
    counts = table.crossed_with(start, k)
    sizes = ops.xp.bincount(start + 1, table.row_weights.astype(np.float64), k + 1)[1:]
    level_starts, reached = np.unique(table.offsets)[:-1], -np.inf
    for _ in range(_MAX_ITER):
        chances = ops.to_device(log_chances(ops.to_host(counts).T, level_starts).T, np.float32)
        priors = ops.xp.log(sizes / sizes.sum() + 1e-30).astype(np.float32)
        labels, counts, sizes, total = _expect(
            table, chances * table.cluster_trust[:, None], priors
        )
        before, reached = reached, total / (table.n_samples * table.n_members)
        if reached - before < _TOLERANCE:
            break
    return labels, reached


def _expect(table: LabelTable, chances: Array, priors: Array) -> tuple[Array, Array, Array, float]:
    """From the model's logs: the labels, the expected counts and sizes, and the log-likelihood."""
    xp, k = backend.active().xp, len(priors)
    labels, chances = xp.empty(table.n_rows, np.int64), xp.ascontiguousarray(chances)
    counts, sizes, total = xp.zeros(chances.shape), xp.zeros(k), 0.0
    # Each piece yields a whole table of counts, which should not cost more than its rows do.
    for rows, part in table.chunks(k, min_rows=table.n_clusters // table.n_members + 1):
        weights = table.row_weights[rows]
        shares, logs = shares_of_classes(part.sum_over_clusters(chances) + priors)
        labels[rows] = shares.argmax(axis=1)
        shares *= weights.astype(np.float32)[:, None]
        counts += part.sum_over_rows(shares)
        sizes += shares.sum(axis=0, dtype=np.float64)
        total += float((logs * weights).sum())
    return labels, counts, sizes, total
