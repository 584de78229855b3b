"""Ensembles whose members are not trusted alike."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gpuens import Ensemble, combine
from gpuens.ensemble.whole_table import WholeTable
from tests.examples import same_partition


def weighted(members, weights):
    plain = Ensemble(np.transpose(members)).table
    return Ensemble(WholeTable(plain.by_member, plain.n_labels, np.array(weights, float)))


def noisy_members(seed):
    """Five members of three clusters and two of six, and weights that favour the first five."""
    rng = np.random.default_rng(seed)
    truth = np.arange(90) % 3
    members = np.where(rng.random((7, 90)) < 0.45, rng.integers(3, size=(7, 90)), truth)
    members[5:] += 3 * rng.integers(2, size=(2, 90))
    return members, rng.uniform(0.3, 1, 7)


def literal_vote(members, weights, k):
    labels = members[np.argmax(weights * (members.max(axis=1) + 1 == k))]
    for _ in range(3):
        votes = sum(
            weight * np.array([np.eye(k)[labels[member == own]].mean(axis=0) for own in member])
            for member, weight in zip(members, weights, strict=True)
        )
        if len(set(votes.argmax(axis=1))) == k:
            labels = votes.argmax(axis=1)
    return labels


@given(seed=st.integers(0, 2**32))
def test_the_vote_starts_from_the_most_trusted_member_of_k_clusters(fast_backend, seed):
    members, weights = noisy_members(seed)
    labels = combine(weighted(members, weights), 3, random_state=0).labels
    assert same_partition(labels, literal_vote(members, weights, 3))


@pytest.mark.parametrize("k", [2, 3], ids=["no member has k", "by a vote"])
def test_one_trusted_member_outweighs_many(backend, k):
    rows = np.arange(120)
    trusted, crowd = rows // 40, rows % 3
    ensemble = weighted([crowd, crowd, trusted, crowd, crowd], [1, 1, 60, 1, 1])
    labels = combine(ensemble, k, random_state=0).labels
    assert len(set(labels)) == k
    assert len(set(zip(labels, trusted, strict=True))) == 3
    assert same_partition(combine(ensemble.labels, 3, random_state=0).labels, crowd)


def test_a_member_of_k_clusters_leads_no_vote_without_trust(fast_backend):
    rows = np.arange(120)
    halves = rows // 60
    finer = [2 * halves + (rows % 60 < cut) for cut in (20, 30, 40)]
    ensemble = weighted([rows % 2, *finer], [0.1, 1, 1, 1])
    assert same_partition(combine(ensemble, 2, random_state=0).labels, halves)


@pytest.mark.parametrize("method", ["auto", "eac"])
def test_confidence_is_the_weighted_coassociation(backend, method):
    members, weights = noisy_members(0)
    consensus = combine(weighted(members, weights**3), 3, method=method, random_state=0)
    together = np.average(members[:, :, None] == members[:, None], axis=0, weights=weights**3)
    ties = np.transpose([together[:, consensus.labels == label].mean(axis=1) for label in range(3)])
    ties /= ties.sum(axis=1, keepdims=True)
    assert_allclose(consensus.memberships, ties, atol=1e-5)
    assert_allclose(consensus.confidence, ties[np.arange(90), consensus.labels], atol=1e-5)


def test_weights_follow_their_members(backend):
    members, _ = noisy_members(0)
    ensemble = weighted(members[:4], [1, 2, 3, 4])
    assert_allclose(ensemble.weights, [0.1, 0.2, 0.3, 0.4])
    assert_allclose(ensemble.subset([3, 0]).weights, [0.8, 0.2])
    assert_allclose(ensemble.subset(slice(1, None)).subset([True, True, False]).weights, [0.4, 0.6])
    assert_allclose(Ensemble(ensemble.labels).subset([3, 0]).weights, [0.5, 0.5])


@pytest.mark.parametrize("k", [2, 3, 5])
def test_the_order_of_weighted_members_changes_nothing(fast_backend, k):
    ensemble = weighted(*noisy_members(1))
    one, other = (
        combine(each, k, random_state=0)
        for each in (ensemble, ensemble.subset(slice(None, None, -1)))
    )
    assert (one.labels == other.labels).all()
    assert_allclose(one.confidence, other.confidence, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_members_that_share_the_lead_changes_nothing(fast_backend, seed):
    ensemble = weighted(noisy_members(seed)[0], [2, 2, 2, 1, 1, 1, 1])
    one, other = (
        combine(each, 3, random_state=0)
        for each in (ensemble, ensemble.subset(slice(None, None, -1)))
    )
    assert (one.labels == other.labels).all()
