"""Relief (Kira and Rendell 1992), for members as nominal features."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.inputs.weights import rows_of_copies
from gpuens.selection.pool import Pool

# The search compares all pairs, and a mean over this many samples is steady enough to rank by.
MAX_SAMPLES = 2048


def relief_scores(pool: Pool) -> np.ndarray:
    """P(labels differ | nearest sample of another class) − P(… | nearest of the same class).

    Nearness is co-association. Past `MAX_SAMPLES`, that many are drawn and searched.
    """
    ops = backend.active()
    xp = ops.xp
    samples, n = pool.labelled_samples, pool.table.n_samples
    drawn = np.arange(n) if n <= MAX_SAMPLES else pool.new_rng().choice(n, MAX_SAMPLES, False)
    if pool.counts is not None:
        drawn = rows_of_copies(ops.to_host(pool.counts[samples]), drawn)
    samples = samples[ops.to_device(drawn)]
    rows = pool.row_of[samples]
    table, classes = pool.table.take_rows(rows), pool.classes[rows]
    labels = table.labels
    nearness = ops.match_share(labels, labels, int(table.n_labels.max()), table.has_holes)
    xp.fill_diagonal(nearness, -1)
    same_class = classes[:, None] == classes

    def share_that_differs(candidates: Array) -> np.ndarray:
        allowed = xp.where(candidates, nearness, np.float32(-1))
        nearest = allowed.argmax(axis=1)
        found = allowed[xp.arange(len(rows)), nearest] >= 0
        theirs = labels.take(nearest, axis=1)
        judged = (labels >= 0) & (theirs >= 0) & found
        differing = (judged & (labels != theirs)).sum(axis=1)
        return ops.to_host(differing / xp.maximum(judged.sum(axis=1), 1))

    return pool.coverage * (share_that_differs(~same_class) - share_that_differs(same_class))
