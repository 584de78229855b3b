"""What holds for every consensus function."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import gpuens
from gpuens import Ensemble, combine
from gpuens.consensus import registry
from tests import oracles
from tests.examples import (
    disguised,
    noisy_table,
    random_table,
    same_partition,
    small_tables,
    written,
)

BALANCED = ["cspa", "hgpa", "mcla"]
LINKAGE = ["cts", "eac", "ecpcs_hc", "lwea", "weac"]
METHODS = sorted(registry.METHODS)
each_method = pytest.mark.parametrize("method", METHODS)
unbalanced = pytest.mark.parametrize("method", [m for m in METHODS if m not in BALANCED])
UNEQUAL = np.repeat([0, 1, 2], [90, 6, 4])


def labels_of(table, k, method, **options):
    return combine(table, k, method=method, random_state=0, **options).labels


@each_method
@pytest.mark.parametrize("holes", [0, 0.2])
def test_recovers_noisy_classes(backend, method, holes):
    table, classes = noisy_table([16, 16, 16], 12, 0.15, holes)
    assert same_partition(labels_of(table, 3, method), classes)


@each_method
@pytest.mark.parametrize("holes", [0, 0.3])
def test_a_unanimous_ensemble_comes_back_unchanged(backend, method, holes):
    table = disguised(np.tile(UNEQUAL[:, None], 10))
    table[np.random.default_rng(0).random(table.shape) < holes] = -1
    assert_array_equal(labels_of(table, 3, method), UNEQUAL)


@unbalanced
@pytest.mark.parametrize("seed", range(6))
def test_small_clusters_survive_two_changed_labels(fast_backend, method, seed):
    rng = np.random.default_rng(seed)
    table = np.tile(UNEQUAL[:, None], 10)
    rows = [rng.integers(100), rng.integers(90, 100)] if seed % 2 else rng.choice(100, 2, False)
    table[rows, 0] = (table[rows, 0] + rng.integers(1, 3, 2)) % 3
    assert_array_equal(labels_of(disguised(table, seed), 3, method), UNEQUAL)


@unbalanced
@pytest.mark.parametrize("size", [1000, 3])
def test_small_clusters_survive_noise_within_large_ones(fast_backend, method, size):
    # Each member halves the large classes at random, and keeps the small one whole.
    classes = np.repeat([0, 1, 2], [1000, 1000, size])
    halves = np.random.default_rng(0).random((len(classes), 20)) < 0.1
    table = np.where(classes[:, None] < 2, 2 * classes[:, None] + halves, 4)
    assert_array_equal(labels_of(table, 3, method), classes)


@each_method
@pytest.mark.parametrize("sizes", [(45, 45), (30, 30, 30)])
def test_two_members_that_differ_in_one_sample(fast_backend, method, sizes):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    table = np.c_[classes, classes]
    table[7, 1] = 1
    labels = labels_of(table, len(sizes), method)
    assert same_partition(np.delete(labels, 7), np.delete(classes, 7))


@each_method
def test_labels_of_mixed_types(backend, method):
    table = [["a", 1, "x"], ["a", 1, "x"], ["b", 0, "y"], ["b", 0, "y"]]
    assert labels_of(table, 2, method).tolist() == [0, 0, 1, 1]


@each_method
def test_the_majority_wins_in_any_order_and_under_any_names(fast_backend, method):
    table = Ensemble(written("000111", "000111", "001122")).labels
    for seed in range(5):
        result = combine(disguised(table, seed), 2, method=method, random_state=seed)
        assert result.labels.tolist() == [0, 0, 0, 1, 1, 1]


@each_method
def test_a_sample_that_nobody_labelled(fast_backend, method):
    result = combine(written("00.111", "00.11.", "00.112", "......"), 2, method=method)
    assert result.labels[2] == -1
    assert set(result.labels) == {-1, 0, 1}
    assert result.confidence[2] == 0
    assert result.memberships[2].tolist() == [0, 0]


@each_method
def test_a_one_sample_cluster(fast_backend, method):
    result = combine(written(*["00001"] * 5), 2, method=method)
    assert result.labels.tolist() == [0, 0, 0, 0, 1]
    assert result.confidence.tolist() == [1] * 5


def with_odd_rows(kind, noise):
    """Six members on three clusters of 300, whose first 20 rows at most are then made odd."""
    classes = np.repeat([0, 1, 2], 300)
    rng = np.random.default_rng(0)
    table = np.where(rng.random((900, 6)) < noise, rng.integers(3, size=(900, 6)), classes[:, None])
    rows = {
        "one label": [[-1] * 5 + [7]],
        "one label in common": [[-1] * 5 + [7]] * 8,
        "alone everywhere": [[7] * 6],
        "alone but once": [[7] * 5 + [0]],
        "a tiny cluster": [[7] * 6] * 3,
        "many alone": [[7 + row] * 6 for row in range(20)],
    }[kind]
    table[: len(rows)] = rows
    return table, classes


@each_method
@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    "kind",
    ["one label", "one label in common", "alone everywhere", "alone but once", "a tiny cluster",
     "many alone"],
)  # fmt: skip
def test_a_few_odd_rows_take_no_cluster_from_a_real_one(method, kind, noise):
    table, classes = with_odd_rows(kind, noise)
    labels = labels_of(table, 3, method)
    assert set(labels) == {0, 1, 2}
    assert adjusted_rand_score(labels[20:], classes[20:]) >= (0.8 if noise else 1)


@pytest.mark.parametrize("method", ["auto", "eac"])
def test_an_odd_row_joins_the_likest_cluster_and_a_real_small_one_stays(backend, method):
    table = np.tile(np.append(UNEQUAL, [7, 8])[:, None], 6)
    table[100, :5], table[101, 0], table[:2, 1] = -1, 1, 1
    result = combine(table, 3, method=method, random_state=0)
    assert_array_equal(np.delete(result.labels, 100), [*UNEQUAL, 1])
    if method == "eac":
        assert same_partition(hierarchy.cut_tree(result.linkage, 3)[:, 0], result.labels)


@each_method
def test_more_clusters_than_distinct_rows_warns(method):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        result = combine(written("00112", "00111"), 4, method=method)
    assert (result.n_clusters, result.labels.tolist()) == (3, [0, 0, 1, 1, 2])


@each_method
@settings(max_examples=30)
@given(small_tables, st.integers(1, 6), st.integers(0, 99))
def test_exactly_k_clusters_whatever_the_order_and_names(fast_backend, method, table, k, seed):
    labelled = table.max(axis=1) >= 0
    k = min(k, len(np.unique(table[labelled], axis=0)))
    result = combine(table, k, method=method, random_state=seed)
    assert set(result.labels[labelled]) == set(range(k))
    assert (result.labels[~labelled] == -1).all()
    assert len(np.unique(np.c_[table, result.labels], axis=0)) == len(np.unique(table, axis=0))
    assert_allclose(result.memberships.sum(axis=1), labelled, atol=1e-6)
    twin = combine(disguised(table, seed), k, method=method, random_state=seed)
    assert_array_equal(twin.labels, result.labels)


@each_method
def test_a_cut_equals_a_new_fit_and_repeats_no_work(monkeypatch, method):
    table = random_table(120, 8, 12)
    expected = labels_of(table, 7, method)
    result = combine(table, 3, method=method, random_state=0)
    monkeypatch.setitem(vars(registry.METHODS[method]), "prepare", None)
    assert_array_equal(result.cut(7).labels, expected)
    assert len(set(result.labels)) == result.n_clusters == 3


@each_method
@pytest.mark.parametrize("cluster_size", [1, 2])
def test_a_fragmented_member_costs_no_square_memory(method, cluster_size, monkeypatch):
    monkeypatch.setattr("gpuens.consensus.cluster_graph.MAX_GRAPH_CLUSTERS", 300)
    table, classes = noisy_table([20_000] * 2, 8, 0.1)
    order = np.argsort(classes)
    table, classes = np.c_[table[order], np.arange(40_000) // cluster_size], classes[order]
    options = {"max_exact": 300} if registry.METHODS[method].max_exact else {}
    tracemalloc.start()
    labels = labels_of(table, 2, method, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    assert adjusted_rand_score(labels, classes) > 0.95


def test_the_default_is_exact_on_40000_samples_in_little_memory():
    table, classes = noisy_table([30_000, 6_000, 3_000, 1_000], 20, 0.15)
    tracemalloc.start()
    result = combine(table, 4, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert same_partition(result.labels, classes)
    # The table does tell a default that seeks equal parts from a sound one.
    assert adjusted_rand_score(labels_of(table, 4, "cspa"), classes) < 0.5


@each_method
def test_more_than_255_members(fast_backend, method):
    table, classes = noisy_table([15, 15], 300, 0.5)
    assert same_partition(labels_of(table, 2, method), classes)


def test_memberships_are_mean_coassociation_with_each_cluster(backend):
    table = np.repeat(random_table(20, 5, 4), np.arange(20) % 3 + 1, axis=0)
    result = combine(table, 3, method="eac")
    matrix = oracles.coassociation(table)
    ties = np.array([matrix[:, result.labels == c].mean(axis=1) for c in range(3)]).T
    ties /= ties.sum(axis=1, keepdims=True)
    assert_allclose(result.memberships, ties, atol=1e-6)
    assert_allclose(result.confidence, ties[np.arange(len(table)), result.labels], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"max_exact": 40}], ids=["exact", "representatives"])
def test_the_tree_is_in_scipys_format(backend, options):
    table, _ = noisy_table([30, 20, 10], 9, 0.25)
    table[5] = -1
    result = combine(table, 3, method="eac", random_state=0, **options)
    assert result.linkage.shape == (59, 4)
    assert hierarchy.is_valid_linkage(result.linkage)
    assert hierarchy.is_monotonic(result.linkage)
    assert same_partition(hierarchy.cut_tree(result.linkage, 4)[:, 0], result.labels)


@each_method
def test_only_linkage_methods_have_a_tree(method):
    result = combine(written("0011", "0011"), 2, method=method)
    assert (result.linkage is not None) == (method in LINKAGE)


def test_a_result_opens_without_a_gpu_and_can_be_cut_there(backend):
    table, classes = noisy_table([20, 20, 20], 9, 0.1)
    result = combine(table, 2, method="lwea", random_state=0)
    stored = pickle.dumps(result)
    with gpuens.use_backend("numpy"):
        twin = pickle.loads(stored)
        assert_array_equal(twin.labels, result.labels)
        assert_allclose(twin.confidence, result.confidence, atol=1e-6)
        assert same_partition(twin.cut(3).labels, classes)


def test_a_new_method_is_one_registered_function(monkeypatch):
    monkeypatch.setattr(registry, "METHODS", registry.METHODS.copy())
    monkeypatch.setattr("gpuens.consensus.solution.METHODS", registry.METHODS)

    @registry.register()
    def lump(table, rng):
        return lambda k, rng: np.zeros(table.n_rows, int)

    assert set(labels_of(random_table(30, 3, 4), 5, "lump")) == set(range(5))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n_clusters": 5}, ValueError, "n_clusters=5 is more than the number of samples"),
        ({"n_clusters": 0}, ValueError, "at least 1"),
        ({"n_clusters": 2.0}, TypeError, "whole number"),
        ({"method": "best"}, ValueError, "method must be one of .*'lmcla'"),
        ({"method": "lmcla", "linkage": "single"}, TypeError, "no option 'linkage'.*decay"),
        ({"method": "eac", "linkage": "ward"}, ValueError, "'average', 'single', 'complete'"),
        ({"method": "lwea", "theta": 0}, ValueError, "theta"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(monkeypatch, arguments, error, message):
    monkeypatch.setattr("gpuens.consensus.problem.Solution", None)
    with pytest.raises(error, match=message):
        combine(written("0011", "0012"), **{"n_clusters": 2} | arguments)


def test_an_exact_solution_that_cannot_fit_is_refused():
    rows = np.arange(600_000)
    with pytest.raises(MemoryError, match=r"600,000 distinct rows needs 1,440.00 GB.*lwgp"):
        combine(np.c_[rows // 1000, rows % 1000], 2, method="eac", max_exact=10**6)
