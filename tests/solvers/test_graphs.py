import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from gpuens.solvers.graph_embedding import draw_start, embed_graph
from gpuens.solvers.neighbour_graphs import NeighbourGraphs
from gpuens.solvers.projection import principal_axes
from tests import oracles

POINTS = np.random.default_rng(0).random((150, 2), np.float32) * np.float32([4, 1])


def as_matrix(backend, graph):
    starts, _, columns, weights = map(backend.to_host, graph)
    return csr_array((weights, columns, starts)).toarray().astype(float)


@pytest.mark.parametrize("mutual", [False, True])
def test_graph_weights(backend, mutual):
    distances = cdist(POINTS, POINTS)
    listed = np.argsort(np.argsort(distances)) <= 10
    circles = [set(np.flatnonzero(row)) for row in listed]
    np.fill_diagonal(listed, False)
    width = (distances * listed).sum(axis=1) / 10
    tuned = np.exp(-(distances**2) / np.outer(width, width))
    common = np.array([[len(a & b) / 11 for b in circles] for a in circles])
    edges = (listed & listed.T) + 0.02 * (listed | listed.T) if mutual else listed + 1.0 * listed.T

    graphs = NeighbourGraphs(backend.to_device(POINTS))
    pairs = [(graphs.self_tuned(10, mutual), tuned), (graphs.shared(10, mutual), common**3)]
    if not mutual:
        evenness = np.minimum.outer(width, width) / np.maximum.outer(width, width)
        fixed = np.exp(-(distances**2) / (2 * np.median(width) ** 2)) + 1e-4
        pairs += [(graphs.density_aware(10), tuned * evenness**4), (graphs.fixed_width(10), fixed)]
    for ours, weights in pairs:
        assert_allclose(as_matrix(backend, ours), edges * weights, atol=1e-5)


@pytest.mark.parametrize("n", [40, 150], ids=["dense", "filtered"])
@pytest.mark.parametrize("gap", [0, 50], ids=["connected", "in two parts"])
def test_the_embedding_spans_the_leading_eigenvectors(backend, n, gap):
    points = POINTS[:n] + np.float32(gap) * (np.arange(n) % 2)[:, None].astype(np.float32)
    graph = NeighbourGraphs(backend.to_device(points)).self_tuned(10)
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
