"""Chameleon's equations and merging schemes, against worked cases and the plain definitions."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from gpuens.chameleon.merging import (
    Clusters,
    merge_by_score,
    merge_by_thresholds,
    minimum_bisection,
)

# A square 0-1-2-3, whose lightest halving cuts 1-2 and 3-0; and the pairs 4-5 and 6-7.
EDGES = {
    (0, 1): 0.9, (1, 2): 0.5, (2, 3): 0.8, (3, 0): 0.3, (4, 5): 0.7, (6, 7): 0.6,
    (2, 4): 0.2, (3, 5): 0.3, (3, 4): 0.1, (5, 6): 0.4,
}  # fmt: skip
LABELS = [0, 0, 0, 0, 1, 1, 2, 2]


def matrix_of(edges):
    weights = np.zeros((np.max(list(edges)) + 1,) * 2)
    for (i, j), weight in edges.items():
        weights[i, j] = weights[j, i] = weight
    return weights


def clusters_of(weights, labels, sizes=None):
    sizes = np.ones(len(labels)) if sizes is None else np.array(sizes)
    return Clusters(csr_array(weights), sizes, np.array(labels), np.random.default_rng(0))


def groups_of(clusters):
    return sorted(cluster.nodes.tolist() for cluster in clusters.by_id.values())


def test_edge_cuts():
    clusters = clusters_of(matrix_of(EDGES), LABELS)
    assert clusters.by_id[0].bisection == pytest.approx((0.8, 2))
    assert clusters.by_id[1].bisection == pytest.approx((0.7, 1))
    assert clusters.between[0][1] == pytest.approx((0.6, 3))
    assert list(clusters.between[0]) == [1]


def test_relative_interconnectivity_and_closeness():
    clusters = clusters_of(matrix_of(EDGES), LABELS)
    # RI = 0.6 / ((0.8 + 0.7) / 2), and RC = 0.2 / (4/6 · 0.4 + 2/6 · 0.7).
    assert clusters.measures(0, 1) == pytest.approx((0.8, 0.4))
    assert clusters.measures(2, 1) == pytest.approx((8 / 13, 8 / 13))


def test_repeated_samples_count_in_closeness():
    clusters = clusters_of(matrix_of(EDGES), LABELS, [1, 1, 1, 1, 5, 3, 1, 1])
    # RC = 0.2 / (4/12 · 0.4 + 8/12 · 0.7).
    assert clusters.measures(0, 1) == pytest.approx((0.8, 1 / 3))


@pytest.mark.parametrize(
    ("alpha", "pair", "score"), [(2, (1, 2), (8 / 13) ** 3), (0.5, (0, 1), 0.8 * 0.4**0.5)]
)
def test_alpha_trades_interconnectivity_for_closeness(alpha, pair, score):
    first = merge_by_score(clusters_of(matrix_of(EDGES), LABELS), alpha)[0]
    assert first[:2] == pair
    assert np.exp(first.log_score) == pytest.approx(score)


@pytest.mark.parametrize(
    ("interconnectivity", "closeness", "groups"),
    [
        (0.7, 0.5, [[0, 1, 2, 3], [4, 5], [6, 7]]),
        (0.6, 0.6, [[0, 1, 2, 3], [4, 5, 6, 7]]),
        # The second pass has RI = 0.4 / 0.6, as the union's lightest halving is 0.6.
        (0.7, 0.3, [[0, 1, 2, 3, 4, 5], [6, 7]]),
        (0.6, 0.3, [list(range(8))]),
    ],
)
def test_thresholds(interconnectivity, closeness, groups):
    weights = matrix_of(EDGES)
    clusters = clusters_of(weights, LABELS)
    merge_by_thresholds(clusters, interconnectivity, closeness)
    assert groups_of(clusters) == groups


def test_metis_finds_the_bridge_between_two_cliques():
    weights = np.kron(np.eye(2), np.ones((15, 15))) - np.eye(30)
    weights[0, 20] = weights[20, 0] = weights[3, 16] = weights[16, 3] = 0.25
    assert minimum_bisection(csr_array(weights), np.random.default_rng(0)) == (0.5, 2)


def edges_between(weights, a, b):
    return [weights[i, j] for i in a for j in b if weights[i, j]]


def plain_measures(weights, a, b):
    def bisection(nodes):
        halves = itertools.combinations(nodes, len(nodes) // 2)
        return min((edges_between(weights, h, set(nodes) - set(h)) for h in halves), key=sum)

    across, in_a, in_b = edges_between(weights, a, b), bisection(a), bisection(b)
    within = np.average([np.mean(in_a), np.mean(in_b)], weights=[len(a), len(b)])
    return 2 * sum(across) / (sum(in_a) + sum(in_b)), np.mean(across) / within


def random_pairs(seed):
    """Six clusters of two nodes, with some edges between them."""
    rng = np.random.default_rng(seed)
    labels = np.arange(12) // 2
    present = (rng.random((12, 12)) < 0.25) | (labels[:, None] == labels)
    weights = np.triu(rng.uniform(0.1, 1, (12, 12)) * present, 1)
    return weights + weights.T, labels, [[2 * i, 2 * i + 1] for i in range(6)]


@given(st.integers(0, 2**16), st.sampled_from([0, 1, 2]))
def test_the_score_scheme_follows_its_definition(seed, alpha):
    weights, labels, groups = random_pairs(seed)
    groups = dict(enumerate(groups))
    for merge in merge_by_score(clusters_of(weights, labels), alpha):
        scores = {}
        for a, b in itertools.combinations(groups, 2):
            if edges_between(weights, groups[a], groups[b]):
                ri, rc = plain_measures(weights, groups[a], groups[b])
                scores[a, b] = ri * rc**alpha
        assert set(merge[:2]) == set(max(scores, key=scores.get))
        assert np.exp(merge.log_score) == pytest.approx(max(scores.values()))
        groups[merge.kept] += groups.pop(merge.absorbed)
    assert not any(edges_between(weights, *p) for p in itertools.combinations(groups.values(), 2))


@given(st.integers(0, 2**16), st.sampled_from([0.5, 1.2, 2]), st.sampled_from([0.5, 0.9, 1.2]))
def test_the_threshold_scheme_follows_its_definition(seed, min_ri, min_rc):
    weights, labels, groups = random_pairs(seed)
    while True:
        choices = []
        for a in groups:
            touching = [b for b in groups if b != a and edges_between(weights, a, b)]
            fit = [
                b for b in touching if all(plain_measures(weights, a, b) >= np.r_[min_ri, min_rc])
            ]
            if fit:
                choices.append((a, max(fit, key=lambda b: sum(edges_between(weights, a, b)))))
        if not choices:
            break
        for a, b in choices:
            joined = [group for group in groups if a[0] in group or b[0] in group]
            groups = [g for g in groups if g not in joined] + [sorted(itertools.chain(*joined))]
    clusters = clusters_of(weights, labels)
    merge_by_thresholds(clusters, min_ri, min_rc)
    assert groups_of(clusters) == sorted(groups)
