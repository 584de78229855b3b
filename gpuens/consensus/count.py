"""How many clusters an ensemble shows."""

import numpy as np

from gpuens import backend
from gpuens.consensus.methods.bipartite import bipartite_cut
from gpuens.ensemble import entropy
from gpuens.ensemble.table import LabelTable

# Members with fewer clusters than there are must join some, and each k that they take leaks about
# 1 / (the highest k). Leaks below this share of that count as none.
_TIGHT = 0.25
_USUAL_MOST = 100
_MOST = 1000


def count_clusters(table: LabelTable, rng: np.random.Generator) -> int:
    """The K after which the leak 1 − λ of LWGP's graph jumps by the largest factor.

    It is 1 only if no member splits the rows, and never more than the finest member has.
    """
    finest = int(table.n_labels.max())
    if finest == 1 or table.n_labels.min() == table.n_rows:
        return finest
    most = min(finest, max(_USUAL_MOST, min(_MOST, int(np.median(table.n_labels)))))
    values = bipartite_cut(table, entropy.cluster_reliability(table)).spectrum(most + 1, rng)[0]
    leaks = np.ones(most + 1)
    leaks[: len(values)] -= backend.active().to_host(values).clip(0, 1)
    return 2 + int(np.diff(np.log(leaks + _TIGHT / most))[1:].argmax())
