"""Our best choice of a consensus function, which a release may change."""

from functools import cache

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.consensus.methods.bipartite import bipartite_cut
from gpuens.consensus.registry import Cut, register
from gpuens.consensus.support import vote
from gpuens.ensemble import entropy
from gpuens.ensemble.table import LabelTable

# A vote needs members of exactly K clusters that hold this share of the trust.
_QUORUM = 0.25
# The vote has nearly always settled by then.
_ROUNDS = 3


@register()
def auto(table: LabelTable, rng: np.random.Generator) -> Cut:
    """A weighted vote if trusted members have K clusters, and otherwise LWGP.

    LWGP takes θ = K² / 8k, and at least 0.4, where k is the median member's number of clusters.
    Sharp weights pay when a few clusters are sought among many finer ones. When many are sought
    from members hardly finer, they leave whole regions to a few clusters.
    """
    reliability = cache(lambda: entropy.cluster_reliability(table))
    typical, trust = float(np.median(table.n_labels)), table.member_weights

    def cut(k: int, rng: np.random.Generator) -> Array:
        if trust is not None and not table.has_holes:
            eligible = trust * (table.n_labels == k)
            if eligible.sum() >= _QUORUM * trust.sum():
                return _vote_from(table, _most_trusted(table, eligible), k)
        softening = min(1.0, entropy.DEFAULT_THETA * 8 * typical / k**2)
        return bipartite_cut(table, reliability() ** softening * table.cluster_trust)(k, rng)

    return cut


def _most_trusted(table: LabelTable, trust: np.ndarray) -> Array:
    """The labels of the partition whose members have the most trust between them."""
    # In a canonical table, members with one partition are equal and stand side by side.
    differs = backend.to_host((table.labels[1:] != table.labels[:-1]).any(axis=1))
    partition_of = np.cumsum([0, *differs])
    return table.labels[int(np.bincount(partition_of, trust)[partition_of].argmax())]


def _vote_from(table: LabelTable, labels: Array, k: int) -> Array:
    """Each member's cluster votes for the final ones as its rows do, and each row follows its own.

    A round that would empty a cluster does not count.
    """
    xp = backend.active().xp
    for _ in range(_ROUNDS):
        ballots = table.crossed_with(labels, k).astype(np.float32)
        ballots *= (table.cluster_trust / xp.maximum(ballots.sum(axis=1), 1))[:, None]
        voted = vote(table, ballots)
        if bool((voted == labels).all()) or not bool(xp.bincount(voted, minlength=k).all()):
            break
        labels = voted
    return labels
