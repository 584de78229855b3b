"""How many clusters an ensemble shows."""

import numpy as np

from gpuens import backend
from gpuens.consensus.methods.bipartite import bipartite_cut
from gpuens.ensemble import entropy
from gpuens.ensemble.table import LabelTable

# Members with fewer clusters than there are must join some, and each k that they take leaves an
# eigenvalue of about 1 / (the highest k). Eigenvalues below this share of that count as zero.
_TIGHT = 0.25
# Each candidate costs an eigenvector. So K stays below the first, unless the median member has more
# clusters, and always below the second.
_USUAL_MOST = 100
_MOST = 1000


def count_clusters(table: LabelTable, rng: np.random.Generator) -> int:
    """The K after which the eigenvalues of the Laplacian of LWGP's graph jump most, by ratio.

    It is 1 only if no member splits the rows, and never more than the finest member has.
    Members that carry weights were made for one K, which is the most trusted one's.
    """
    if table.member_weights is not None:
        return int(table.n_labels[table.member_weights.argmax()])
    finest = int(table.n_labels.max())
    if finest == 1 or table.n_labels.min() == table.n_rows:
        return finest
    most = min(finest, max(_USUAL_MOST, min(_MOST, int(np.median(table.n_labels)))))
    values = bipartite_cut(table, entropy.cluster_reliability(table)).spectrum(most + 1, rng)[0]
    laplacian = np.ones(most + 1)
    laplacian[: len(values)] -= backend.active().to_host(values).clip(0, 1)
    return 2 + int(np.diff(np.log(laplacian + _TIGHT / most))[1:].argmax())
