"""Each selector's equation against its literal definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpuens import Ensemble
from gpuens.ensemble import contingency
from gpuens.selection import biweight, hybrid, information, quality, relief, spec
from gpuens.selection.pool import Pool
from tests import oracles as matrices
from tests.examples import noisy_table, random_table, written
from tests.selection import oracles


def pool_of(table, n_clusters=3):
    return Pool(Ensemble(table), n_clusters, np.random.default_rng(0))


@pytest.fixture(params=[0, 0.15], ids=["whole", "holes"])
def table(request):
    """Members of different k, and some rows twice, so that the weights matter."""
    sound = noisy_table([14, 12, 10], 4, 0.25, request.param)[0]
    table = np.hstack([sound, random_table(36, 2, 6, request.param)])
    return np.vstack([table, table[:9]])


def classes_of(pool, backend):
    return backend.to_host(pool.classes[pool.row_of])


def test_information_terms(backend, table):
    pool = pool_of(table)
    expected = [oracles.dependence(p, table[:, 4], classes_of(pool, backend)) for p in table.T]
    assert_allclose(np.transpose(information.dependence(pool, 4)), expected, atol=1e-12)


def test_information_terms_by_hand():
    """The classes are 0011. Member 3 is independent of member 0, and the pair tells all rows."""
    terms = information.dependence(pool_of(written("0011", "0011", "0011", "0101"), 2), 0)
    assert_allclose(terms.redundancy[[1, 3]], [np.log(2), 0], atol=1e-12)
    assert_allclose(terms.symmetric_relevance[[1, 3]], [1, 0.5])


@pytest.mark.parametrize("method", ["mrmr", "disr"])
def test_greedy_order(fast_backend, table, method):
    pool = pool_of(table)
    expected = oracles.greedy(table, classes_of(pool, fast_backend), 5, method)
    assert getattr(information, method)(pool, 5).tolist() == expected


def test_spec(backend, table):
    assert_allclose(spec.spec_scores(pool_of(table)), oracles.spec(table, 3), atol=1e-5)


def test_spec_ignores_the_trivial_eigenvector_of_a_graph_in_pieces():
    assert_allclose(spec.spec_scores(pool_of(written("000112", "aaabbc"))), np.sqrt(2), rtol=1e-5)


def test_relief(backend, table):
    pool = pool_of(table)
    expected = oracles.relief(table, classes_of(pool, backend), matrices.coassociation(table))
    assert_allclose(relief.relief_scores(pool), expected)


def test_relief_on_a_draw_of_samples(fast_backend, monkeypatch):
    monkeypatch.setattr(relief, "MAX_SAMPLES", 60)
    sound = noisy_table([100, 100, 100], 6, 0.02)[0]
    scores = relief.relief_scores(pool_of(np.hstack([sound, random_table(300, 2, 4)])))
    assert scores[:6].min() > scores[6:].max() + 0.3


def test_separation(backend, table):
    assert_allclose(quality.separation(pool_of(table).table), oracles.separation(table), rtol=1e-5)


@pytest.mark.parametrize("has_data", [True, False])
def test_compactness(backend, table, has_data):
    X = np.random.default_rng(0).normal(size=(len(table), 20)) + table[:, :1]
    scatter = quality.scatter_of(pool_of(table), backend.to_device(X) if has_data else None)
    expected = oracles.compactness(table, X if has_data else matrices.incidence(table))
    assert_allclose(quality.compactness(scatter), expected, rtol=1e-5)


@pytest.mark.parametrize("limit", [1, 30, 10**6])
def test_cells_are_the_same_dense_split_or_sorted(backend, table, limit, monkeypatch):
    monkeypatch.setattr(contingency, "_MAX_DENSE_CELLS", limit)
    H, labels = matrices.incidence(table), Ensemble(table).table.whole()
    found = np.zeros((H.shape[1],) * 2)
    for block in contingency.nonzero_cells(labels, labels):
        rows, columns, counts = map(backend.to_host, block)
        found[rows, columns] += counts
    assert_allclose(found, H.T @ H)


def test_hybrid_vote_by_hand():
    """The subsets' mean weights are 0.6 and 0.3, so they count 2/3 and 1/3."""
    votes = hybrid.nomination_scores(
        [np.array([0, 1]), np.array([1, 2])], np.array([0.9, 0.3, 0.3, 1.0])
    )
    assert_allclose(votes, [0.6, 0.3, 0.1, 0])


def test_member_weights_discount_the_drift_with_k():
    """The usual cost is 1/k. Members at half and twice that weigh 2/3 and 1/3, at any k."""
    k = np.array([2, 2, 8, 8])
    assert_allclose(hybrid.member_weights(np.array([0.5, 2, 0.5, 2]) / k, k), [2 / 3, 1 / 3] * 2)


def test_diversity_by_hand(backend):
    """The entropies are 1, 2 and 1 bits; the hole is left out."""
    table = Ensemble(written("0011.", "0123.", ".0101")).table.whole()
    assert_allclose(biweight.diversity(table) / np.log(2), [0.5, 1, 0.5])


def test_diversity_lifts_a_good_member_but_not_a_useless_one():
    table = Ensemble(written("0011", "0101", "0110", "0123")).table.whole()
    assert biweight.biweight(table, np.array([1, 0.5, 0, 0.8]), 4).tolist() == [3, 0, 1, 2]
    assert biweight.biweight(table, np.array([1, 0.5, 0.1, 0]), 4).tolist() == [0, 1, 2, 3]
