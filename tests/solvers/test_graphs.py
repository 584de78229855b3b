import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from gpuens.solvers.graph_embedding import draw_start, embed_graph
from gpuens.solvers.neighbour_graphs import NeighbourGraphs, neighbour_means, strengths_of
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.projection import principal_axes
from tests import oracles

POINTS = np.random.default_rng(0).random((150, 2), np.float32) * np.float32([4, 1])
DISTANCES = cdist(POINTS, POINTS)


def as_matrix(backend, graph):
    starts, _, columns, weights = map(backend.to_host, graph)
    return csr_array((weights, columns, starts)).toarray().astype(float)


def graphs_of(backend, points, length=30, masses=None):
    lists = nearest_neighbours(backend.to_device(points), length)
    masses = None if masses is None else backend.to_device(masses, np.float32)
    return NeighbourGraphs(*lists, masses)


def nearest(k):
    """Whether the column's point is among the k nearest to the row's."""
    ranks = np.argsort(np.argsort(DISTANCES))
    return (ranks > 0) & (ranks <= k)


def test_graph_weights(backend):
    listed = nearest(10)
    width = (DISTANCES * listed).sum(axis=1) / 10
    lengths = DISTANCES**2 / np.outer(width, width)
    evenness = np.minimum.outer(width, width) / np.maximum.outer(width, width)
    low, middle, high = np.quantile(lengths[listed], [0.16, 0.5, 0.84])
    deviations = (lengths - middle) / ((high - low) / 2 + 1e-3)

    graphs = graphs_of(backend, POINTS)
    for kernel, weights in [
        (graphs.self_tuned(10), np.exp(-lengths)),
        (graphs.density_aware(10), np.exp(-lengths) * evenness**4),
        (graphs.fixed_width(10), np.exp(-(DISTANCES**2) / (2 * np.median(width) ** 2)) + 1e-4),
        (graphs.contrasting(10, 0.6), np.exp(-np.clip(0.6 * deviations, -4, 12))),
        (graphs.contrasting(10, 5), np.exp(-np.clip(5 * deviations, -4, 12))),
    ]:
        expected = (listed + 1.0 * listed.T) * weights
        assert_allclose(as_matrix(backend, graphs.graph(kernel)), expected, rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize(
    ("length", "asked", "used"), [(30, 15, 15), (20, 15, 10), (8, 10, 5), (3, 15, 3)]
)
def test_kernels_shrink_with_the_lists(length, asked, used, fast_backend):
    assert graphs_of(fast_backend, POINTS, length).self_tuned(asked).shape == (150, used)


def test_points_link_as_their_copies_would(backend):
    masses = np.random.default_rng(1).choice([0.5, 1, 1, 2, 7], 150)
    width = np.empty(150)
    for point, others in enumerate(np.argsort(DISTANCES)[:, 1:11]):
        count = next((c for c in range(3, 10) if masses[others[:c]].sum() >= 10), 10)
        width[point] = DISTANCES[point, others[:count]].mean()
    kernel = nearest(10) * np.exp(-(DISTANCES**2) / np.outer(width, width))
    with_self = kernel + np.eye(150)
    crowding = with_self @ masses / with_self.sum(axis=1)
    pairs_of_rows = kernel * np.outer(masses, masses) + np.diag(masses * (masses - 1).clip(0))
    one_way = pairs_of_rows / np.sqrt(np.outer(crowding, crowding))

    graphs = graphs_of(backend, POINTS, masses=masses)
    graph = graphs.graph(graphs.self_tuned(10))
    assert_allclose(backend.to_host(graphs.scale(10)), width, rtol=1e-4)
    assert_allclose(as_matrix(backend, graph), one_way + one_way.T, rtol=1e-3, atol=1e-9)


def test_masses_of_one_change_nothing(fast_backend):
    plain, unit = (graphs_of(fast_backend, POINTS, masses=each) for each in (None, np.ones(150)))
    plain, unit = (as_matrix(fast_backend, g.graph(g.self_tuned(15))) for g in (plain, unit))
    assert_allclose(unit, plain, rtol=1e-5)


@pytest.mark.parametrize(("width", "n_steps"), [(1, 1), (19, 3)])
def test_neighbour_means_are_steps_of_a_random_walk(backend, width, n_steps):
    graphs = graphs_of(backend, POINTS, masses=1 + np.arange(150) % 3)
    graph = graphs.graph(graphs.self_tuned(10))
    matrix = as_matrix(backend, graph)
    values = np.random.default_rng(0).random((150, width), np.float32)
    walk = np.linalg.matrix_power(matrix / matrix.sum(axis=1, keepdims=True), n_steps)
    means = neighbour_means(graph, backend.to_device(values), n_steps)
    assert_allclose(backend.to_host(means), walk @ values, rtol=1e-4)
    assert_allclose(backend.to_host(strengths_of(graph)), matrix.sum(axis=1), rtol=1e-4)


@pytest.mark.parametrize("n", [40, 150], ids=["dense", "filtered"])
@pytest.mark.parametrize("gap", [0, 50], ids=["connected", "in two parts"])
def test_the_embedding_spans_the_leading_eigenvectors(backend, n, gap):
    points = POINTS[:n] + np.float32(gap) * (np.arange(n) % 2)[:, None].astype(np.float32)
    graphs = graphs_of(backend, points)
    graph = graphs.graph(graphs.self_tuned(10))
    ours = backend.to_host(
        embed_graph(graph, 4, draw_start(len(graph.row_starts) - 1, 4, np.random.default_rng(0)))
    )
    assert subspace_angles(ours, oracles.cut_embedding(as_matrix(backend, graph), 4)).max() < 0.01


@pytest.mark.parametrize("shape", [(60, 9), (9, 60), (600, 520)])
def test_principal_axes(backend, shape):
    data = np.random.default_rng(0).normal(size=shape) * 0.7 ** np.arange(shape[1]) + 5
    axes, shares = principal_axes(backend.to_device(data, np.float32), 3, np.random.default_rng(0))
    peer = PCA(3, svd_solver="full").fit(data)
    assert_allclose(shares, peer.explained_variance_ratio_, atol=1e-4)
    assert_allclose(np.abs(peer.components_ @ backend.to_host(axes)), np.eye(3), atol=1e-3)
