import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from gpuens.solvers.communities import Communities
from gpuens.solvers.neighbour_graphs import Graph
from gpuens.solvers.spanning_tree import SpanningTree
from tests.examples import same_partition


def random_problem(seed, n_parts, density):
    """Weights with loops; each node's part; and the lengths of a path through the nodes."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.r_[np.arange(n_parts), rng.integers(n_parts, size=n_parts // 2)])
    n = len(labels)
    weights = np.triu(rng.lognormal(0, 1.5, (n, n)) * (rng.random((n, n)) < density), 1)
    weights = weights + weights.T + np.diag(rng.lognormal(0, 2, n))
    return weights.astype(np.float32).astype(float), labels, rng.permutation(n - 1)


def communities_of(backend, weights, labels, lengths):
    send, n, sparse = backend.to_device, len(labels), csr_array(weights)
    pattern = (send(each, np.int32) for each in (sparse.indptr, sparse.tocoo().row, sparse.indices))
    graph = Graph(*pattern, send(sparse.data, np.float32))
    path = send(np.arange(n - 1)), send(np.arange(1, n)), send(lengths, np.float32)
    tree = SpanningTree.of(*path, np.ones(n))
    return Communities(graph, send(weights.sum(axis=1)), send(labels, np.int32), tree)


def greedy_merges(weights, labels, lengths, balance):
    """Each merge's score and the labels after it, with every pair scored anew each time."""
    while len(names := np.unique(labels)) > 1:
        holds = 1.0 * (labels == names[:, None])
        links = holds @ weights @ holds.T
        volumes = links.sum(axis=1)
        lesser, greater = np.minimum.outer(volumes, volumes), np.maximum.outer(volumes, volumes)
        scores = np.triu(links / (lesser * greater**balance), 1)
        if scores.any():
            kept, gone = names[list(np.unravel_index(scores.argmax(), scores.shape))]
        else:
            step = np.where(labels[:-1] != labels[1:], lengths, np.inf).argmin()
            kept, gone = labels[step : step + 2]
        labels = np.where(labels == gone, kept, labels)
        yield scores.max(), labels


def check_every_cut(backend, problem, balance):
    communities = communities_of(backend, *problem)
    assert same_partition(communities.merged(communities.count, balance), problem[1])
    for _, expected in greedy_merges(*problem, balance):
        k = len(set(expected))
        merged = communities.merged(k, balance)
        assert set(merged) == set(range(k))
        assert same_partition(merged, expected)


PROBLEMS = st.builds(
    random_problem,
    st.integers(0, 2**32),
    st.integers(2, 40),
    st.sampled_from([0, 0.02, 0.1, 0.3, 1]),
)


@pytest.mark.parametrize("balance", [0, 0.5, 1])
@settings(max_examples=40)
@given(problem=PROBLEMS)
def test_the_strongest_pair_merges_first_and_then_the_nearest(fast_backend, balance, problem):
    check_every_cut(fast_backend, problem, balance)


def test_a_graph_in_pieces_merges_on_each_back_end(backend):
    check_every_cut(backend, random_problem(0, 20, 0.04), 0.5)


@given(problem=PROBLEMS)
def test_resolutions_are_where_a_merge_leaves_modularity_as_it_is(fast_backend, problem):
    levels = [score * problem[0].sum() for score, _ in greedy_merges(*problem, 1)]
    assert_allclose(communities_of(fast_backend, *problem).resolutions, [0, *levels[::-1]])


def test_a_faint_link_yields_to_the_tree(fast_backend):
    weights = np.eye(3)
    weights[0, 2] = weights[2, 0] = 1e-12
    communities = communities_of(fast_backend, weights, np.arange(3), np.array([1, 2]))
    assert same_partition(communities.merged(2, 1), np.array([0, 0, 1]))
