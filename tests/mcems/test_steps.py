"""Each step of MCEMS against its literal definition, on sets of points."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import pdist, squareform

from gpuens.mcems import levels, primary
from gpuens.mcems.blocks import undisputed_blocks
from gpuens.mcems.leaves import choose_leaves
from gpuens.mcems.members import RULES, VIEWS, grow_trees
from gpuens.mcems.meta import MetaClusters
from gpuens.solvers.linkage import Tree
from tests.examples import same_partition


def points(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 3))


def leaves_of(X, backend):
    return choose_leaves(backend.to_device(X), len(X), 2, None)


def nodes(linkage):
    sets = [frozenset([i]) for i in range(len(linkage) + 1)]
    for a, b, *_ in linkage:
        sets.append(sets[int(a)] | sets[int(b)])
    return sets[len(linkage) + 1 :]


def runs(tree):
    return [
        frozenset(tree.runs.order[a:b].tolist())
        for a, b in zip(tree.runs.starts, tree.runs.stops, strict=True)
    ]


def forest(n, seed=0):
    linkages = [hierarchy.linkage(points(n, seed), rule) for rule in ("single", "average", "ward")]
    return linkages, [Tree.from_scipy(linkage) for linkage in linkages]


def literal_similarity(linkages, beta):
    n = len(linkages[0]) + 1
    f = np.zeros((n, n))
    for node in itertools.chain(*map(nodes, linkages)):
        for i, j in itertools.permutations(node, 2):
            f[i, j] += beta ** len(node)
    return f / f.max() + np.eye(n)


def listed(clusters):
    return [clusters.points(c).tolist() for c in range(len(clusters))]


@given(n=st.integers(2, 25), seed=st.integers(0, 999))
def test_runs_are_the_nodes_and_duplicates_are_dropped(n, seed):
    linkages, trees = forest(n, seed)
    assert runs(trees[0]) == nodes(linkages[0])
    found = listed(primary.primary_clusters(trees, np.zeros((3, n), int)))
    assert sorted(map(sorted, found)) == sorted(
        map(sorted, {*itertools.chain(*map(nodes, linkages))})
    )


@pytest.mark.parametrize("k", [1, 2, 7, 20])
def test_cut(k):
    linkages, trees = forest(20)
    assert same_partition(trees[1].cut(k), hierarchy.cut_tree(linkages[1], k)[:, 0])


@given(n=st.integers(2, 25), seed=st.integers(0, 999))
def test_a_restricted_tree_has_the_nodes_within_each_group_and_then_joins_them(n, seed):
    linkages, trees = forest(n, seed)
    groups = np.append(np.random.default_rng(seed).integers(-1, 3, n - 1), 0)
    kept = groups[groups >= 0]
    within = {
        frozenset(
            np.flatnonzero(np.isin(np.flatnonzero(groups >= 0), list(node)) & (kept == group))
        )
        for node in nodes(linkages[0])
        for group in range(3)
    }
    tree, n_groups = trees[0].restricted(groups), len(set(kept))
    assert set(runs(tree)[: len(kept) - n_groups]) == {node for node in within if len(node) > 1}
    assert same_partition(tree.cut(n_groups), kept)


@pytest.mark.parametrize("copies", [0, 6])
def test_trees_are_scipys_with_every_copy_counted(backend, copies):
    X = points(14)
    X = np.vstack([X, X[[0, 0, 0, 0, 3, 3][:copies]]])
    for rule, tree in zip(RULES, grow_trees(leaves_of(X, backend), list(RULES)), strict=True):
        expected = {node & frozenset(range(14)) for node in nodes(hierarchy.linkage(X, rule))}
        assert set(runs(tree)) == {node for node in expected if len(node) > 1}, rule


def test_views_of_the_distances(backend):
    X = points(12)
    D = squareform(pdist(X))
    scales = np.sort(D, axis=1)[:, 7]
    spanning = minimum_spanning_tree(D)
    before = shortest_path(spanning, directed=False, return_predecessors=True)[1]

    def longest_step(i, j):
        return 0 if i == j else max(D[before[i, j], j], longest_step(i, before[i, j]))

    path = np.array([[longest_step(i, j) for j in range(12)] for i in range(12)]) + D / 1000
    local = D / np.sqrt(np.outer(scales, scales))
    leaves = leaves_of(X, backend)
    for view, expected in {"euclidean": D, "root": D**0.5, "local": local, "path": path}.items():
        found = backend.to_host(VIEWS[view](leaves))
        assert (found == found.T).all()
        assert_allclose(found / found.max(), expected / expected.max(), rtol=1e-5, err_msg=view)


def test_wide_data_keeps_its_distances_in_fewer_columns(backend):
    leaves = leaves_of(points(20).T, backend)
    narrow = backend.to_host(leaves.coordinates)
    assert narrow.shape == (3, 3)
    assert_allclose(pdist(narrow), pdist(backend.to_host(leaves.points)), rtol=1e-5)


def test_similarity_by_hand(backend):
    """The nodes are {0,1}, {0,1,2} and all four: at β = 1/2 they give 1/4, 1/8 and 1/16."""
    tree = Tree.from_scipy(hierarchy.single([[0], [1], [3], [9]]))
    f = backend.to_host(primary.point_similarity([tree], np.zeros((1, 4), int), 0.5))
    assert_allclose(7 * f, [[7, 7, 3, 1], [7, 7, 3, 1], [3, 3, 7, 1], [1, 1, 1, 7]], rtol=1e-6)


@pytest.mark.parametrize("beta", [0.05, 0.7, 1.0])
def test_similarity_of_points_and_of_clusters(backend, beta, monkeypatch):
    monkeypatch.setattr(backend, "CHUNK_ITEMS", 3000)
    linkages, trees = forest(18)
    blocks, expected = np.zeros((3, 18), int), literal_similarity(linkages, beta)
    f = primary.point_similarity(trees, blocks, beta)
    assert_allclose(backend.to_host(f), expected, rtol=1e-5, atol=1e-10)
    clusters = primary.primary_clusters(trees, blocks)
    means = [[expected[np.ix_(a, b)].mean() for b in listed(clusters)] for a in listed(clusters)]
    found = backend.to_host(primary.cluster_similarity(clusters, f))
    assert (found == found.T).all()
    assert_allclose(found, means, rtol=1e-5, atol=1e-9)


def test_meta_clusters_and_assignment(backend):
    linkages, trees = forest(18, seed=3)
    blocks, f = np.zeros((3, 18), int), literal_similarity(linkages, 0.3)
    clusters = primary.primary_clusters(trees, blocks)
    sets = listed(clusters)
    between = np.array([[f[np.ix_(a, b)].mean() for b in sets] for a in sets])
    linkage = hierarchy.average(squareform(1 - between, checks=False))
    meta = MetaClusters(trees, blocks, 0.3, "average")
    for assignment, groups in [
        (meta.assign(3), hierarchy.cut_tree(linkage, 3)[:, 0]),
        (meta.assign_at(0.25), hierarchy.fcluster(linkage, 0.75, "distance")),
    ]:
        assert same_partition(assignment.groups, groups)
        to_clusters = np.array([f[:, members].mean(axis=1) for members in sets])
        scores = [to_clusters[assignment.groups == g].mean(axis=0) for g in range(len(set(groups)))]
        assert_allclose(meta.affinities(assignment.groups), scores, rtol=1e-5, atol=1e-9)
        assert assignment.labels.tolist() == np.argmax(scores, axis=0).tolist()


def test_complete_linkage_orders_pairs_whose_similarity_has_vanished(backend):
    """0.05 ** size is nothing for nodes of 15 points, which alone tell these groups apart."""
    X = points(45) + 20 * np.eye(3)[np.arange(45) % 3]
    trees = [Tree.from_scipy(hierarchy.ward(X))]
    meta = MetaClusters(trees, np.zeros((1, 45), int), 0.05, "complete")
    assert same_partition(meta.assign(3).labels, np.arange(45) % 3)


def test_nodes_that_span_what_all_trees_separate_are_left_out():
    """At K = 3 the trees give 01|23|4 and 0|123|4, so only point 4 is undisputed."""
    trees = [
        Tree.from_scipy(hierarchy.single(np.array(line)[:, None]))
        for line in ([0, 1, 5, 7, 99], [0, 5, 6, 8, 99])
    ]
    blocks = undisputed_blocks(trees, 3)
    assert same_partition(blocks.ravel(), [0, 0, 0, 0, 1] * 2)
    found = sorted(map(sorted, listed(primary.primary_clusters(trees, blocks))))
    assert found == [[0, 1], [0, 1, 2, 3], [1, 2], [1, 2, 3], [2, 3], [4]]
    assert primary.point_similarity(trees, blocks, 1.0)[4].tolist() == [0, 0, 0, 0, 1]


def test_one_disputed_point_does_not_join_two_small_clusters(backend):
    """Both trees see 40 points and two groups of 12, but point 64 lies between the groups."""
    small = np.arange(12) ** 1.1
    line = np.concatenate([np.arange(40) ** 1.1, 500 + small, 700 + small])
    trees = [
        Tree.from_scipy(hierarchy.ward(np.append(line, stray)[:, None])) for stray in (507.3, 707.3)
    ]
    labels = MetaClusters(trees, undisputed_blocks(trees, 3), 0.05, "average").assign(3).labels
    assert same_partition(labels[:64], np.repeat([0, 1, 2], [40, 12, 12]))


def test_link_scores_by_hand():
    """Point 2 breaks one of its two links. Points 3 and 4 have one each, and 3 breaks it."""
    neighbours = np.array([[1, 2], [0, 2], [1, 3], [2, 4], [3, 2]])
    quality, normalised_cut = levels.link_scores(np.array([0, 0, 0, 1, 1]), neighbours)
    assert quality == pytest.approx(np.log((12 / 25 + 0.01) / (1.5 / 5 + 0.01)))
    assert normalised_cut == pytest.approx(0.5 / 3 + 1 / 2)


def test_a_tree_that_only_peels_off_outliers_is_not_kept(backend):
    X = np.vstack([points(30), points(30, 1) + np.array([5, 0, 0]), [[2, 12, 0], [2, 13, 0]]])
    leaves = leaves_of(X, backend)
    trees = grow_trees(leaves, ["single", "ward", "average"])
    assert [np.bincount(tree.cut(2)).min() <= 2 for tree in trees] == [True, False, True]
    assert levels.judge(leaves, trees, 2, 1).kept.tolist() == [1]
