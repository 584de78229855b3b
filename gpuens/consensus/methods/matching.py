"""Methods that match each member's clusters with the final ones, and then count the matches.

Both take those two steps in turn until no row moves. They differ only in who chooses: the member's
clusters under `majority`, and the final ones under `kmodes`.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import require_memory
from gpuens.consensus.methods.starts import best_of_starts
from gpuens.consensus.registry import Cut, register
from gpuens.ensemble.table import LabelTable

# Nearly every run has settled long before.
_MAX_ROUNDS = 50

Matching = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From one member's overlaps with the final clusters to the rows and columns that it pairs."""


@register()
def majority(table: LabelTable, rng: np.random.Generator) -> Cut:
    """Relabel each member to agree most with a reference, and vote for the next reference."""
    return best_of_starts(table, partial(_alternate, table, _relabelling))


@register()
def kmodes(table: LabelTable, rng: np.random.Generator) -> Cut:
    """K-modes (Huang 1998): a row joins the cluster whose commonest labels it shares the most."""
    return best_of_starts(table, partial(_alternate, table, _modes))


def _relabelling(overlaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One to one by the Hungarian method. A cluster left over takes the label it meets most.

    If the member has too few clusters, a label left over goes to the one that it meets most. That
    cluster then votes for both its labels, since it cannot tell them apart.
    """
    names = overlaps.argmax(axis=1)
    own, final = linear_sum_assignment(overlaps, maximize=True)
    do_meet = overlaps[own, final] > 0
    names[own[do_meet]] = final[do_meet]
    spare = np.setdiff1d(np.arange(overlaps.shape[1]), names)
    if len(names) >= overlaps.shape[1]:
        spare = spare[:0]
    return np.r_[: len(names), overlaps[:, spare].argmax(axis=0)], np.r_[names, spare]


def _modes(overlaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return overlaps.argmax(axis=0), np.arange(overlaps.shape[1])


def _alternate(table: LabelTable, match: Matching, labels: Array, k: int) -> tuple[Array, float]:
    """The settled labels, and the number of matches that they have."""
    ops = backend.active()
    require_memory(
        24 * table.n_clusters * k,
        f"Matching the ensemble's {table.n_clusters:,} clusters with {k:,} final ones",
        "Ask for fewer clusters, or leave out the finest members.",
    )
    trust, best = ops.to_host(table.cluster_trust)[:, None], (labels, -1.0)
    for _ in range(_MAX_ROUNDS):
        overlaps = ops.to_host(table.crossed_with(labels, k))
        is_pair = np.zeros(overlaps.shape, bool)
        for start, stop in pairwise(np.unique(table.offsets)):
            is_pair[start:stop][match(overlaps[start:stop])] = True
        ballots = (is_pair & (overlaps > 0)) * trust
        best = labels, float(np.vdot(ballots, overlaps))
        labels = _sparing_clusters(labels, _winners(table, ops.to_device(ballots), labels), k)
        if bool((labels == best[0]).all()):
            break
    return best


def _winners(table: LabelTable, ballots: Array, labels: Array) -> Array:
    """The cluster with the most votes for each row. In a tie a row stays where it is."""
    xp = backend.active().xp
    winners = xp.empty(table.n_rows, np.int64)
    for rows, part in table.chunks(ballots.shape[1]):
        votes, own, each = part.sum_over_clusters(ballots), labels[rows], xp.arange(part.n_rows)
        first = votes.argmax(axis=1)
        stays = (own >= 0) & (votes[each, own] == votes[each, first])
        winners[rows] = xp.where(stays, own, first)
    return winners


def _sparing_clusters(before: Array, after: Array, k: int) -> Array:
    """The new labels, except that a cluster which would lose all its rows keeps them."""
    xp = backend.active().xp
    while bool((stays := (xp.bincount(after, minlength=k) == 0)[before] & (before >= 0)).any()):
        after = xp.where(stays, before, after)
    return after
