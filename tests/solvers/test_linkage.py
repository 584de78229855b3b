import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from gpuens.backend.interface import LINKAGE_RULES
from gpuens.solvers.linkage import agglomerate
from tests import oracles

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
