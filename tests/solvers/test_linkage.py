import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from gpuens.backend.interface import LINKAGE_RULES, MERGE_RULES
from gpuens.solvers.distances import all_distances, link_by_distance
from gpuens.solvers.linkage import agglomerate
from tests import oracles
from tests.examples import same_partition

each_rule = pytest.mark.parametrize("rule", LINKAGE_RULES)


def link(backend, similarity, sizes, rule):
    return agglomerate(
        backend.to_device(similarity.astype(np.float32)), backend.to_device(sizes), rule
    )


@each_rule
def test_equals_scipy_where_there_are_no_ties(backend, rule):
    distances = pdist(np.random.default_rng(0).random((101, 3))) / 2
    tree = link(backend, 1 - squareform(distances), np.ones(101, int), rule)
    assert_allclose(tree.to_scipy(), hierarchy.linkage(distances, rule), atol=1e-6)


@each_rule
@pytest.mark.parametrize("shape", ["cloud", "hub"])
def test_heights_equal_scipys_on_a_larger_matrix(fast_backend, rule, shape):
    # In many dimensions the central points are everybody's nearest neighbour.
    points = np.random.default_rng(0).normal(size=(2100, 2 if shape == "cloud" else 60))
    distances = pdist(points * np.linspace(0.2, 1, 2100)[:, None]) / 30
    tree = link(fast_backend, -squareform(distances), np.ones(2100, int), rule)
    assert_allclose(-tree.similarity, hierarchy.linkage(distances, rule)[:, 2], rtol=1e-4)


@each_rule
@given(st.integers(2, 18), st.integers(1, 4), st.integers(0, 999))
def test_every_merge_is_a_best_one_under_ties_and_weights(backend, rule, n, levels, seed):
    rng = np.random.default_rng(seed)
    similarity = squareform(rng.integers(0, levels, n * (n - 1) // 2) / levels)
    sizes = rng.integers(1, 4, n)
    tree = link(backend, similarity, sizes, rule)
    assert oracles.is_greedy_linkage(similarity, sizes, tree.to_scipy(), rule)
    assert [len(set(tree.cut(k))) for k in range(1, n + 1)] == list(range(1, n + 1))


def assert_same_tree(ours, theirs):
    assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])


@pytest.mark.parametrize("rule", MERGE_RULES)
def test_trees_over_points_equal_scipys(backend, rule):
    points = np.random.default_rng(1).normal(size=(90, 4))
    tree = link_by_distance(all_distances(backend.to_device(points)), np.ones(90, int), rule)
    assert_same_tree(tree.to_scipy(), hierarchy.linkage(points, rule))


def test_ward_counts_every_copy_of_a_point(backend):
    rng = np.random.default_rng(2)
    points, counts = rng.normal(size=(40, 3)), rng.integers(1, 9, 40)
    tree = link_by_distance(all_distances(backend.to_device(points)), counts, "ward")
    theirs = hierarchy.linkage(points.repeat(counts, axis=0), "ward")
    heights = np.sqrt(-tree.similarity) * np.linalg.norm(points, axis=1).max()
    assert_allclose(heights, theirs[-39:, 2], rtol=1e-5)
    for k in 2, 7, 20:
        assert same_partition(tree.cut(k).repeat(counts), hierarchy.fcluster(theirs, k, "maxclust"))


@pytest.mark.parametrize("d", [2, 60])
def test_wards_heights_equal_scipys_on_more_points(fast_backend, d):
    points = np.random.default_rng(0).normal(size=(2100, d))
    points /= np.linalg.norm(points, axis=1).max()
    distances = all_distances(fast_backend.to_device(points))
    tree = link_by_distance(distances, np.ones(2100, int), "ward")
    assert_allclose(np.sqrt(-tree.similarity), hierarchy.linkage(points, "ward")[:, 2], rtol=1e-4)
