import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.linalg import block_diag
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from gpuens.backend import cpu
from gpuens.backend.cpu import runtime
from gpuens.solvers.leiden import leiden
from gpuens.solvers.neighbour_graphs import Graph


def run(backend, matrix, resolutions, seed=0, **options):
    rows, columns = np.nonzero(matrix + np.eye(len(matrix)))
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    indices = (backend.to_device(part, np.int32) for part in (starts, rows, columns))
    graph = Graph(*indices, backend.to_device(matrix[rows, columns], np.float32))
    return backend.to_host(leiden(graph, resolutions, np.random.default_rng(seed), **options))


def modularity(matrix, labels, resolution):
    expected = np.outer(matrix.sum(axis=1), matrix.sum(axis=1)) / matrix.sum()
    return (matrix - resolution * expected)[labels[:, None] == labels].sum() / matrix.sum()


def louvain(matrix, resolution):
    """Blondel and others 2008, on a dense matrix."""
    n, strengths = len(matrix), matrix.sum(axis=1)
    gains = matrix - resolution * np.outer(strengths, strengths) / matrix.sum()
    np.fill_diagonal(gains, 0)
    labels, before = np.arange(n), None
    while not np.array_equal(labels, before):
        before = labels.copy()
        for node in range(n):
            by_community = np.bincount(labels, gains[node], n)
            if by_community.max() > by_community[labels[node]] + 1e-9:
                labels[node] = by_community.argmax()
    names, labels = np.unique(labels, return_inverse=True)
    if len(names) == n:
        return labels
    inside = np.eye(len(names))[labels]
    return louvain(inside.T @ matrix @ inside, resolution)[labels]


def partitions(n):
    if n == 0:
        return [[]]
    return [[*head, i] for head in partitions(n - 1) for i in range(max(head, default=-1) + 2)]


def ring_of_cliques(n_cliques, size):
    matrix = block_diag(*[1 - np.eye(size)] * n_cliques)
    ends = np.arange(n_cliques) * size
    matrix[ends, ends - 1] = matrix[ends - 1, ends] = 1
    return matrix


def cloud_graph(n):
    listed = kneighbors_graph(np.random.default_rng(0).normal(size=(n, 4)), 8).toarray()
    return listed + listed.T


def test_resolution_sets_the_scale(backend):
    whole, cliques, alone = run(backend, ring_of_cliques(8, 6), [1e-4, 1, 1e3])
    assert not whole.any()
    assert adjusted_rand_score(cliques, np.arange(48) // 6) == 1
    assert len(set(alone)) == 48


def test_small_graphs_reach_the_optimum(backend):
    rng, every = np.random.default_rng(0), np.array(partitions(7))
    for resolution in 0.5, 1, 1, 1.5, 2:
        upper = np.triu(rng.random((7, 7)) * (rng.random((7, 7)) < 0.6))
        matrix = upper + upper.T
        found = run(backend, matrix, [resolution] * 8)
        best = max(modularity(matrix, labels, resolution) for labels in every)
        assert max(modularity(matrix, row, resolution) for row in found) == pytest.approx(best)


@given(st.integers(1, 70), st.sampled_from([0, 0.03, 0.1, 1]), st.sampled_from([0, 3, 30]))
def test_communities_are_connected_and_numbered_without_gaps(backend, n, density, decades):
    rng = np.random.default_rng(n)
    weights = 10 ** rng.uniform(-decades, decades, (n, n))
    upper = np.triu(weights * (rng.random((n, n)) < density))
    matrix = upper + upper.T
    for start in None, rng.integers(min(n, 3), size=(3, n)):
        found = run(backend, matrix, [1e-4, 1, 20], start=start, n_iterations=1)
        assert found.dtype == np.int32
        for labels in found:
            inside = (matrix > 0) & (labels[:, None] == labels)
            assert_array_equal(np.unique(labels), np.arange(connected_components(inside)[0]))


def test_a_loop_counts_in_the_strength(backend):
    # Two nodes gain from joining if the edge outweighs resolution · s² / 2s, where s = 1 + loop.
    for loop, n_communities in (0, 1), (2.9, 1), (3.1, 2):
        labels = run(backend, np.array([[loop, 1], [1, loop]]), [0.5])[0]
        assert len(set(labels)) == n_communities


def test_a_faint_component_still_gathers(backend):
    matrix = block_diag(ring_of_cliques(4, 6), 1e-20 * ring_of_cliques(1, 6), [[0]])
    assert adjusted_rand_score(run(backend, matrix, [1])[0], np.arange(31) // 6) == 1


def test_a_warm_start_is_kept_or_improved(backend):
    # A plain ring has many equal optima, and the start says which is meant.
    ring = np.roll(np.eye(36), 1, axis=1) + np.roll(np.eye(36), -1, axis=1)
    start = np.array([np.roll(np.arange(36) // 6, shift) for shift in range(4)])
    for given_labels, labels in zip(start, run(backend, ring, [1] * 4, start=start), strict=True):
        assert adjusted_rand_score(given_labels, labels) == 1
    matrix = cloud_graph(200)
    once = run(backend, matrix, [1, 3], n_iterations=1)
    again = run(backend, matrix, [1, 3], start=backend.to_device(once), seed=1)
    for resolution, before, after in zip([1, 3], once, again, strict=True):
        assert modularity(matrix, after, resolution) >= modularity(matrix, before, resolution)


def test_a_seed_fixes_the_result_and_members_differ(backend):
    matrix = cloud_graph(200)
    found = run(backend, matrix, [2] * 4)
    assert_array_equal(found, run(backend, matrix, [2] * 4))
    assert adjusted_rand_score(found[0], found[1]) < 1


def test_threads_do_not_change_the_result(monkeypatch):
    matrix, found = cloud_graph(1500), []
    for threads in 1, 3:
        monkeypatch.setattr(runtime, "n_threads", lambda threads=threads: threads)
        found.append(run(cpu, matrix, np.geomspace(10, 0.1, 9)))
    assert_array_equal(*found)


@pytest.mark.parametrize("n", [300, 1200])
def test_modularity_is_no_lower_than_louvain(backend, n):
    matrix, resolutions = cloud_graph(n), [5, 0.3, 30, 1]
    found = run(backend, matrix, np.repeat(resolutions, 3)).reshape(4, 3, n)
    for resolution, rows in zip(resolutions, found, strict=True):
        ours = np.mean([modularity(matrix, labels, resolution) for labels in rows])
        assert ours > modularity(matrix, louvain(matrix, resolution), resolution) - 0.003


def test_members_wait_for_memory(cuda, monkeypatch):
    matrix = cloud_graph(100)
    at_once = run(cuda, matrix, [0.5, 1, 4])
    monkeypatch.setitem(cuda.leiden.__globals__, "free_bytes", lambda: 0)
    assert_array_equal(run(cuda, matrix, [0.5, 1, 4]), at_once)


@pytest.mark.parametrize(
    ("scale", "resolutions", "options", "message"),
    [
        (1, [-1], {}, "resolutions"),
        (1, [np.nan], {}, "resolutions"),
        (1, [1], {"n_iterations": 0}, "n_iterations"),
        (1, [1], {"start": np.full((1, 6), 6)}, "from 0 to 5"),
        (1, [1], {"start": np.zeros((2, 6), int)}, "shape"),
        (-1, [1], {}, "weights"),
        (np.nan, [1], {}, "weights"),
    ],
)
def test_bad_input_is_refused(backend, scale, resolutions, options, message):
    with pytest.raises(ValueError, match=message):
        run(backend, scale * ring_of_cliques(2, 3), resolutions, **options)
