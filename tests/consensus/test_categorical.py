"""`majority`, `kmodes` and `lca` against their definitions, written out on every sample."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.special import logsumexp
from sklearn.metrics import adjusted_rand_score

from gpuens import Ensemble, combine
from gpuens.consensus.methods import matching, mixture
from gpuens.ensemble.table import LabelTable
from tests.consensus.test_weights import weighted
from tests.examples import disguised, noisy_table, same_partition

each_method = pytest.mark.parametrize("method", ["majority", "kmodes", "lca"])
K = 3


def relabelled_votes(table, labels, trust):
    votes = np.zeros((len(table), K))
    for member, weight in zip(table.T, trust, strict=True):
        overlaps = np.array(
            [
                [np.sum((member == a) & (labels == b)) for b in range(K)]
                for a in range(member.max() + 1)
            ]
        )
        best = max(permutations(range(len(overlaps)), K), key=lambda p: overlaps[p, range(K)].sum())
        for own, row in enumerate(overlaps):
            votes[member == own, best.index(own) if own in best else row.argmax()] += weight
    return votes


def matches_with_modes(table, labels, trust):
    modes = [[np.bincount(m[(labels == c) & (m >= 0)]).argmax() for m in table.T] for c in range(K)]
    return np.array([(table == mode) @ trust for mode in modes]).T


def literal_em(table, labels, trust):
    shares, reached = np.eye(K)[labels], -np.inf
    while True:
        logs = np.tile(np.log(shares.mean(axis=0)), (len(table), 1))
        for member, weight in zip(table.T, trust, strict=True):
            counts = np.array(
                [shares[member == own].sum(axis=0) for own in range(member.max() + 1)]
            )
            chances = (counts + 0.5) / (counts + 0.5).sum(axis=0)
            logs[member >= 0] += weight * np.log(chances[member[member >= 0]])
        totals = logsumexp(logs, axis=1, keepdims=True)
        shares, before, reached = np.exp(logs - totals), reached, totals.sum() / table.size
        if reached - before < 1e-4:
            return logs.argmax(axis=1), reached


def example(backend, seed):
    """Weighted rows with holes, finer members and a poor start; and the same written out."""
    rng = np.random.default_rng(seed)
    rows, classes = noisy_table([70, 50, 30], 6, 0.5, 0.1, seed)
    rows[:, 4:] += 3 * (rows[:, 4:] >= 0) * (rng.random((150, 2)) < 0.3)
    rows, counts = Ensemble(rows).labels, rng.integers(1, 1000, 150) % 7 + 1
    start = np.where(rng.random(150) < 0.3, rng.integers(K, size=150), classes)
    # Sums of these are exact, so ties are ties in any precision.
    trust = rng.permutation([0.5, 0.75, 1, 1, 1.25, 1.5])
    on_device = backend.to_device(rows.T.copy(), np.int32), backend.to_device(counts)
    table = LabelTable(on_device[0], rows.max(axis=0) + 1, on_device[1], trust)
    return table, backend.to_device(start), counts, rows.repeat(counts, 0), trust


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("match", "literal"),
    [(matching._relabelling, relabelled_votes), (matching._modes, matches_with_modes)],
    ids=["majority", "kmodes"],
)
def test_matching_and_voting_take_turns(backend, match, literal, seed):
    table, start, counts, rows, trust = example(backend, seed)
    found, score = matching._alternate(table, match, start, K)
    before, labels = None, backend.to_host(start).repeat(counts)
    while not np.array_equal(labels, before):
        votes, before = literal(rows, labels, trust), labels
        own = votes[np.arange(len(rows)), labels]
        labels = np.where(own == votes.max(axis=1), labels, votes.argmax(axis=1))
    assert_array_equal(backend.to_host(found).repeat(counts), labels)
    assert score == own.sum()


@pytest.mark.parametrize("seed", range(3))
def test_lca_is_em_on_a_mixture_of_multinomials(backend, monkeypatch, seed):
    monkeypatch.setattr(backend, "CHUNK_ITEMS", 600)
    table, start, counts, rows, trust = example(backend, seed)
    found, likelihood = mixture._fit(table, start, K)
    labels, expected = literal_em(rows, backend.to_host(start).repeat(counts), trust)
    assert_array_equal(backend.to_host(found).repeat(counts), labels)
    assert likelihood == pytest.approx(expected, rel=1e-5)


@each_method
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(2, 6))
def test_as_good_as_a_vote_that_is_told_the_names(method, seed, k):
    sizes = np.random.default_rng(seed).integers(40, 200, k)
    table, classes = noisy_table(sizes, 15, 0.45, seed=seed)
    told = [np.bincount(row).argmax() for row in table]
    labels = combine(disguised(table, seed), k, method=method, random_state=0).labels
    assert adjusted_rand_score(classes, labels) > adjusted_rand_score(classes, told) - 0.04


@each_method
def test_coarse_members_do_not_outvote_those_that_tell_two_clusters_apart(method):
    classes = np.repeat([0, 1, 2], [60, 40, 50])
    table = np.c_[np.tile(classes[:, None] // 2, 6), np.tile(classes[:, None], 3)]
    table[:, :6][np.random.default_rng(0).random((150, 6)) < 0.4] = -1
    assert_array_equal(combine(table, 3, method=method, random_state=0).labels, classes)


def test_lca_learns_which_members_to_ignore():
    good, classes = noisy_table([300, 200, 100], 4, 0.2)
    table = np.c_[good, np.random.default_rng(1).integers(3, size=(600, 30))]
    lca, majority = (
        adjusted_rand_score(classes, combine(table, 3, method=method, random_state=0).labels)
        for method in ("lca", "majority")
    )
    assert lca > 0.9 > majority


@each_method
def test_one_trusted_member_outweighs_many(backend, method):
    trusted, crowd = np.divmod(np.arange(120), 40)[0], np.arange(120) % 3
    ensemble = weighted([crowd, crowd, trusted, crowd, crowd], [1, 1, 60, 1, 1])
    assert same_partition(combine(ensemble, 3, method=method, random_state=0).labels, trusted)


def test_a_cluster_that_would_lose_every_row_keeps_them():
    before, after = np.array([0, 0, 1, 2, 2, -1]), np.array([0, 2, 2, 0, 0, 0])
    assert matching._sparing_clusters(before, after, 3).tolist() == [0, 2, 1, 0, 0, 0]
    before, after = np.array([0, 1, 2]), np.array([0, 2, 0])
    assert matching._sparing_clusters(before, after, 3).tolist() == [0, 1, 2]
