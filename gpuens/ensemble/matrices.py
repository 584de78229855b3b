"""The matrices that follow from a label table, left on the back end."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import MIN_PRODUCT_ROWS
from gpuens.ensemble.table import LabelTable

# The published defaults of the WCT (Iam-On et al. 2011) and of ECPCS (Huang et al. 2021).
DEFAULT_DECAY = 0.8
DEFAULT_STEPS = 20


def coassociation(
    table: LabelTable, member_weights: Array | None = None, cluster_weights: Array | None = None
) -> Array:
    """The n × n share of members that put two rows together, among those that label both."""
    ops = backend.active()
    xp = ops.xp
    weighting = None
    if member_weights is not None or cluster_weights is not None:
        votes = xp.ones(table.n_members) if member_weights is None else member_weights
        votes = (votes / votes.max()).astype(np.float32)
        gains = votes[table.owners] * (1 if cluster_weights is None else cluster_weights)
        weighting = table.look_up(gains.astype(np.float32), 0), votes
    n_labels = int(table.n_labels.max())
    matrix = ops.match_share(table.labels, table.labels, n_labels, table.has_holes, weighting)
    xp.fill_diagonal(matrix, 1)
    return matrix


def jaccard(table: LabelTable) -> Array:
    return backend.active().jaccard(table.labels, table.offsets, table.weights)


def wct(
    table: LabelTable, decay: float = DEFAULT_DECAY, member_weights: Array | None = None
) -> Array:
    """Similarity of clusters by weighted connected triples. Weights apply to the shared centres."""
    weights = None if member_weights is None else member_weights[table.owners]
    return wct_of(jaccard(table), decay, weights)


def wct_of(jaccard: Array, decay: float, centre_weights: Array | None = None) -> Array:
    ops = backend.active()
    xp = ops.xp
    weights = xp.ones(len(jaccard)) if centre_weights is None else centre_weights
    triples = ops.sum_triples(jaccard, weights.astype(np.float32))
    xp.fill_diagonal(triples, 0)
    triples *= decay / (float(triples.max()) or 1.0)
    xp.fill_diagonal(triples, 1)
    return triples


def trajectory_similarity(table: LabelTable, steps: int) -> Array:
    """The cosine between clusters' random-walk trajectories [P, P², …] on the Jaccard graph.

    With degrees D and the symmetric S = D^½ P D^-½, their Gram matrix is, but for a scale that the
    cosine drops, G(t) = Σ Sⁱ D Sⁱ. And G(2t) = G(t) + Sᵗ G(t) Sᵗ, so it takes log(steps) products.
    """
    xp = backend.active().xp
    walk = jaccard(table)
    xp.fill_diagonal(walk, 0)
    degrees = walk.sum(axis=1)
    _scale_both_sides(walk, degrees)
    power, gram, taken = walk, _symmetric_product(walk * degrees, walk), 1
    for digit in f"{steps:b}"[1:]:
        doubles = taken > 1  # from one step, a second is the cheaper way to double
        if doubles:
            gram += _symmetric_product(power @ gram, power)
            taken *= 2
            power = _next_power(power, power) if taken < steps else power
        for _ in range(int(digit) + (not doubles)):
            power, taken = _next_power(power, walk), taken + 1
            gram += _symmetric_product(power * degrees, power)
    _scale_both_sides(gram, gram.diagonal())
    xp.fill_diagonal(gram, 1)
    return gram


def _scale_both_sides(matrix: Array, squares: Array) -> None:
    xp = backend.active().xp
    scale = 1 / xp.sqrt(xp.maximum(squares, 1e-30))
    matrix *= scale
    matrix *= scale[:, None]


def _symmetric_product(left: Array, right: Array) -> Array:
    """left @ rightᵀ where that is symmetric, for little more than half the work."""
    out = backend.active().xp.empty_like(left)
    for top in range(0, len(out), step := max(MIN_PRODUCT_ROWS, len(out) // 12)):
        rows, upto = slice(top, top + step), slice(top + step)
        out[rows, upto] = band = left[rows] @ right[upto].T
        out[:top, rows] = band[:, :top].T
    return out


def _next_power(left: Array, right: Array) -> Array:
    power = _symmetric_product(left, right)
    # Products of these would be subnormal, which slows some processors a hundredfold.
    power *= power > 1e-12
    return power
