import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from gpuens import Ensemble
from gpuens.ensemble import contingency, entropy, matrices
from tests import oracles
from tests.examples import random_table, small_tables, written

TABLES = {
    "one sample": random_table(1, 3, 2),
    "one member": random_table(9, 1, 3),
    "odd sizes": random_table(131, 7, 9),
    "holes": random_table(77, 33, 5, holes=0.4),
    "mostly holes": random_table(65, 3, 4, holes=0.8),
    "300 members": random_table(19, 300, 2),
    "300 members with holes": random_table(19, 300, 2, holes=0.2),
    "300 clusters": np.c_[np.arange(333) % 300, np.arange(333) // 7],
    "256 clusters with holes": np.c_[np.arange(300) % 257 - 1, np.arange(300) % 4 - 1],
}
each_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


@each_table
def test_coassociation_is_exact(backend, table):
    matrix = Ensemble(table).coassociation()
    assert matrix.dtype == np.float32
    assert_array_equal(matrix, oracles.coassociation(table).astype(np.float32))


@each_table
@pytest.mark.parametrize("kind", ["members", "clusters", "both"])
def test_weighted_coassociation(backend, table, kind):
    rng = np.random.default_rng(0)
    weights = None if kind == "clusters" else rng.random(table.shape[1]) * 1e20
    gains = None if kind == "members" else rng.random(len(oracles.clusters(table)))
    matrix = Ensemble(table).coassociation(weights, cluster_weights=gains)
    assert_allclose(matrix, oracles.coassociation(table, weights, gains), atol=3e-6)
    assert_array_equal(matrix, matrix.T)


def test_a_member_of_weight_zero_is_ignored(backend):
    table = TABLES["mostly holes"]
    assert_allclose(Ensemble(table).coassociation([1, 0, 1]), oracles.coassociation(table[:, ::2]))


@each_table
def test_jaccard_and_wct(backend, table):
    table = table[:, :260]
    ensemble = Ensemble(table)
    assert_allclose(ensemble.jaccard(), oracles.jaccard(table), atol=1e-7)
    similarity = ensemble.wct(decay=0.7)
    assert_allclose(similarity, oracles.wct(table, 0.7), atol=5e-6)
    assert_array_equal(similarity, similarity.T)


@given(small_tables)
def test_any_small_table_matches_the_oracles(backend, table):
    ensemble = Ensemble(table)
    assert_allclose(ensemble.coassociation(), oracles.coassociation(table), atol=1e-6)
    assert_allclose(ensemble.wct(), oracles.wct(table), atol=1e-6)
    assert_allclose(ensemble.agreement(), oracles.agreement(table), atol=1e-6)


def test_pairs_are_judged_only_by_members_that_label_both(backend):
    matrix = Ensemble(written("00.", ".11")).coassociation()
    assert matrix.tolist() == [[1, 1, 0], [1, 1, 1], [0, 1, 1]]


@pytest.mark.parametrize("dense_clusters", [8192, 12, 0], ids=["dense", "mixed", "sorted"])
@pytest.mark.parametrize("holes", [0, 0.3])
def test_entropy_based_weights(backend, monkeypatch, dense_clusters, holes):
    monkeypatch.setattr(contingency, "_MAX_DENSE_CELLS", dense_clusters**2)
    labels = np.c_[np.arange(60) // 2, random_table(60, 4, 6, holes)]
    table = Ensemble(labels).table.whole()
    for ours, oracle in [
        (entropy.agreement, oracles.agreement),
        (entropy.member_influence, oracles.influence),
        (entropy.cluster_reliability, oracles.reliability),
    ]:
        assert_allclose(backend.to_host(ours(table)), oracle(labels), atol=1e-9)


def test_wct_with_weighted_centres(backend):
    labels, weights = TABLES["odd sizes"], np.linspace(0.1, 1, 7)
    ours = matrices.wct(Ensemble(labels).table.whole(), 1.0, backend.to_device(weights))
    assert_allclose(backend.to_host(ours), oracles.wct(labels, 1.0, weights), atol=2e-6)


@pytest.mark.parametrize("steps", [1, 2, 3, 4, 6, 7, 20])
def test_trajectory_similarity(backend, monkeypatch, steps):
    monkeypatch.setattr(matrices, "MIN_PRODUCT_ROWS", 5)
    labels = TABLES["odd sizes"]
    ours = matrices.trajectory_similarity(Ensemble(labels).table.whole(), steps)
    assert_allclose(backend.to_host(ours), oracles.trajectories(labels, steps), atol=1e-5)
