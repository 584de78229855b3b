"""Chameleon as a consensus function."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.chameleon.graph import from_similarity
from gpuens.chameleon.schemes import ScoreScheme
from gpuens.chameleon.tuning import DEFAULT_ALPHA
from gpuens.consensus.registry import Cut, register
from gpuens.ensemble.table import LabelTable

# The neighbours are found by comparing all pairs of rows.
MAX_CHAMELEON_ROWS = 16_384


@register(max_exact=MAX_CHAMELEON_ROWS)
def chameleon(
    table: LabelTable,
    rng: np.random.Generator,
    *,
    n_neighbors: int | None = None,
    alpha: float = DEFAULT_ALPHA,
) -> Cut:
    """Chameleon on the graph of each row's nearest neighbours by co-association."""
    ops = backend.active()

    def coassociation(rows: np.ndarray, columns: np.ndarray) -> Array:
        left, right = (table.take_rows(ops.to_device(side)).labels for side in (rows, columns))
        return ops.match_share(left, right, int(table.n_labels.max()), table.has_holes)

    graph = from_similarity(coassociation, ops.to_host(table.row_weights), n_neighbors)
    scheme = ScoreScheme(graph, rng, alpha)
    return lambda k, rng: scheme.cut(k)
