"""Chameleon's neighbour graph, and how outliers are attached along it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from gpuens.chameleon.graph import from_features, from_matrix
from gpuens.chameleon.joining import attach_outliers


def test_weights_on_a_line(backend):
    X = backend.to_device(np.array([[0.0], [1], [3], [0], [9]]))
    graph, node_of = from_features(X, 2)
    assert (node_of.tolist(), graph.sizes.tolist()) == ([0, 1, 2, 0, 3], [2, 1, 1, 1])
    # The reaches are 2, 1.5, 2.5 and 7. Each entry is an edge's length plus the larger reach.
    spans = np.array([[0, 3, 5.5, 0], [3, 0, 4.5, 15], [5.5, 4.5, 0, 13], [0, 15, 13, 0]])
    links = np.divide(9, spans**2, out=np.zeros((4, 4)), where=spans > 0)
    assert_allclose(graph.links.toarray(), links, rtol=1e-5)
    # Nobody has the last point as a neighbour.
    links[3] = links[:, 3] = 0
    assert_allclose(graph.mutual.toarray(), links, rtol=1e-5)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("k", [1, 4, 100])
def test_a_similarity_keeps_each_rows_largest_positive_values(backend, sparse, k):
    given = np.random.default_rng(k).normal(-0.8, 1, (25, 25))
    similarity = np.maximum(given, given.T).clip(0) * (1 - np.eye(25))
    listed = (-similarity).argsort().argsort() < k
    graph, _ = from_matrix(csr_array(given) if sparse else backend.to_device(given), k)
    similarity /= similarity.max()
    assert_allclose(graph.mutual.toarray(), similarity * (listed & listed.T))
    assert_allclose(graph.links.toarray(), similarity * (listed | listed.T))


def test_a_chain_of_outliers_breaks_at_its_weakest_link():
    graph, _ = from_matrix(csr_array(np.diag([0.9, 0.5, 0.8, 0.2, 0.3], 1)), 2)
    assert attach_outliers(graph, np.array([0, -1, -1, -1, -1, 1])).tolist() == [0, 0, 0, 0, 1, 1]


def test_an_island_joins_the_nearest_cluster():
    graph, _ = from_features(np.array([[0.0], [1], [20], [21], [14], [15], [-7], [-8]]), 1)
    labels = attach_outliers(graph, np.array([0, 0, 1, 1, -1, -1, -1, -1]))
    assert labels.tolist() == [0, 0, 1, 1, 1, 1, 0, 0]
