import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist, pdist

from gpuens.solvers.spanning_tree import SpanningTree, bridges, join, numbered
from tests.examples import same_partition


@given(st.integers(0, 2**32), st.integers(1, 30), st.integers(0, 60), st.integers(1, 8))
def test_join_reports_runts_and_depths(seed, n, n_edges, n_groups):
    rng = np.random.default_rng(seed)
    left, right = rng.integers(n, size=(2, n_edges))
    masses, heights = rng.integers(1, 5, n).astype(float), np.sort(rng.normal(size=n_edges))
    groups, entered, (runts, depths) = np.arange(n), np.full(n, np.nan), np.zeros((2, n_edges))
    for edge, ends in enumerate(np.c_[left, right]):
        if groups[ends[0]] != groups[ends[1]] and len(set(groups)) > n_groups:
            entered[ends] = np.fmin(entered[ends], heights[edge])
            sides = [groups == groups[end] for end in ends]
            runts[edge] = min(masses[side].sum() for side in sides)
            levels = [np.average(entered[side], weights=masses[side]) for side in sides]
            depths[edge] = heights[edge] - max(levels)
            groups[sides[0]] = groups[ends[1]]

    joined = join(left, right, masses, heights, n_groups)
    assert same_partition(joined.roots, groups)
    assert same_partition(numbered(joined.roots), groups)
    assert numbered(joined.roots).max() + 1 == len(set(groups))
    assert_allclose(joined.runts, runts)
    assert_allclose(joined.depths, depths, atol=1e-12)


def tree_of(backend, points):
    """Heights are logs, as in the default recipe, so some are negative."""
    edges = *np.triu_indices(len(points), 1), np.log(pdist(points)).astype(np.float32)
    return SpanningTree.of(*map(backend.to_device, edges), np.ones(len(points)))


def test_the_tree_is_that_of_single_linkage(backend):
    points = np.random.default_rng(0).normal(size=(60, 3))
    tree, merges = tree_of(backend, points), linkage(points, "single")
    sizes = np.r_[np.ones(60), merges[:, 3]]
    assert_allclose(np.exp(tree.heights), merges[:, 2], rtol=1e-5)
    assert_allclose(cdist(points, points)[tree.left, tree.right], merges[:, 2])
    assert_allclose(tree.runts, sizes[merges[:, :2].astype(int)].min(axis=1))
    for k in 1, 2, 7, 59:
        assert same_partition(tree.cut(tree.heights, k), fcluster(merges, k, "maxclust"))


@given(st.integers(0, 2**32), st.integers(1, 25))
def test_a_cut_removes_the_edges_that_score_highest(fast_backend, seed, k):
    rng = np.random.default_rng(seed)
    tree, scores = tree_of(fast_backend, rng.normal(size=(25, 2))), rng.permutation(24)
    kept = scores < 25 - k
    forest = coo_array((np.ones(kept.sum()), (tree.left[kept], tree.right[kept])), (25, 25))
    assert same_partition(tree.cut(scores, k), connected_components(forest, directed=False)[1])


@pytest.mark.parametrize("n_groups", [1, 2, 17])
def test_bridges_are_the_shortest_that_join_all_groups(backend, n_groups):
    points = np.random.default_rng(0).normal(size=(90, 4)).astype(np.float32)
    roots, distances = np.arange(90) % n_groups, cdist(points, points)
    gaps = np.full((n_groups, n_groups), np.inf)
    np.minimum.at(gaps, (roots[:, None], roots), distances)

    left, right, lengths = bridges(backend.to_device(points), roots)
    assert_allclose(lengths, distances[left, right], rtol=1e-3)
    assert {frozenset(pair) for pair in zip(roots[left], roots[right], strict=True)} == {
        frozenset(pair) for pair in zip(*minimum_spanning_tree(gaps).nonzero(), strict=True)
    }


def test_bridges_reach_a_group_that_the_probes_would_skip(fast_backend):
    points, roots = np.random.default_rng(0).random((3000, 2), np.float32), np.zeros(3000, int)
    points[1:3] += 50
    roots[1:3] = 2
    left, right, _ = bridges(fast_backend.to_device(points), roots)
    assert {frozenset(pair) for pair in zip(roots[left], roots[right], strict=True)} == {
        frozenset([0, 2])
    }
