"""Each method against its paper's definition, on tables with repeated rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

import gpuens
from gpuens import Ensemble, combine
from gpuens.consensus import registry
from gpuens.consensus.methods import balanced, bipartite, voting
from gpuens.ensemble.canonical import distinct_rows
from gpuens.solvers import spectral
from tests import oracles
from tests.examples import random_table, same_partition

SIMILARITIES = {
    "eac": oracles.coassociation,
    "weac": lambda t: oracles.coassociation(t, oracles.influence(t)),
    "lwea": lambda t: oracles.coassociation(t, None, oracles.reliability(t)),
    "cts": lambda t: oracles.through_clusters(t, oracles.wct(t)),
    "ecpcs_hc": lambda t: oracles.through_clusters(t, oracles.trajectories(t)),
}


def canonical(backend, holes, n=24):
    """A table's weighted distinct rows; the same with repeats written out; and each first copy."""
    repeated = np.repeat(random_table(n, 6, 4, holes), np.arange(n) % 3 + 1, axis=0)
    table, row_of = distinct_rows(Ensemble(repeated).table.whole())
    row_of = backend.to_host(row_of)
    return table, backend.to_host(table.labels).T[row_of], np.unique(row_of, return_index=True)[1]


def prepare(method, table, **options):
    return registry.METHODS[method].prepare(table, np.random.default_rng(0), **options)


def spy(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or function(*args))
    return calls


@pytest.mark.parametrize("method", SIMILARITIES)
@pytest.mark.parametrize(
    ("holes", "linkage"), [(0, "average"), (0.2, "average"), (0, "single"), (0.2, "complete")]
)
def test_linkage_methods(backend, method, holes, linkage):
    table, full, firsts = canonical(backend, holes)
    tree = prepare(method, table, linkage=linkage).tree.to_scipy()
    similarity = SIMILARITIES[method](full)[np.ix_(firsts, firsts)]
    assert oracles.is_greedy_linkage(similarity, backend.to_host(table.weights), tree, linkage)


def gpmgla_graph(table):
    influence = oracles.influence(table)
    weights = influence[[member for member, _ in oracles.clusters(table)]]
    rows = [0.5 * weights * oracles.incidence(table), oracles.wct(table, 1.0, influence)]
    return oracles.bipartite(np.vstack(rows))


GRAPHS = {
    "ncut": lambda t: oracles.incidence(t) @ oracles.incidence(t).T,
    "hbgf": lambda t: oracles.bipartite(oracles.incidence(t)),
    "lwgp": lambda t: oracles.bipartite(oracles.incidence(t) * oracles.reliability(t)),
    "gpmgla": gpmgla_graph,
}


def shape_of(points):
    """What is left when rotation and scale are taken out."""
    return points @ points.T / (points**2).sum(axis=1).max()


@pytest.mark.parametrize("method", GRAPHS)
@pytest.mark.parametrize(("holes", "dense_limit"), [(0, 4096), (0.2, 4096), (0.2, 0)])
def test_spectral_methods_embed_the_whole_graph(backend, monkeypatch, method, holes, dense_limit):
    monkeypatch.setattr(bipartite, "_MAX_DENSE_CLUSTERS", dense_limit)
    calls = spy(monkeypatch, bipartite, "best_kmeans")
    table, full, firsts = canonical(backend, holes, n=40)
    prepare(method, table)(3, np.random.default_rng(0))
    expected = oracles.cut_embedding(GRAPHS[method](full), 3)[firsts]
    assert_allclose(shape_of(backend.to_host(calls[0][0])), shape_of(expected), atol=1e-3)


@pytest.mark.parametrize(
    ("method", "oracle"), [("lmcla", oracles.wct), ("ecpcs_mc", oracles.trajectories)]
)
def test_voting_methods_cut_the_cluster_graph_then_vote(backend, monkeypatch, method, oracle):
    embeddings = spy(monkeypatch, spectral, "best_kmeans")
    votes = spy(monkeypatch, voting, "join_meta_clusters")
    table, full, firsts = canonical(backend, 0.1)
    labels = backend.to_host(prepare(method, table)(3, np.random.default_rng(0)))
    ours, expected = backend.to_host(embeddings[0][0]), oracles.cut_embedding(oracle(full), 3)
    assert_allclose(ours @ ours.T, expected @ expected.T, atol=1e-3)
    meta, H = backend.to_host(votes[0][1]), oracles.incidence(full)[firsts]
    shares = np.array([H[:, meta == group].mean(axis=1) for group in range(3)]).T
    assert_allclose(shares[np.arange(len(labels)), labels], shares.max(axis=1))


def test_metis_is_given_each_papers_graph(backend, monkeypatch):
    calls = spy(monkeypatch, balanced, "balanced_parts")
    table, full, firsts = canonical(backend, 0.1)
    for method in "mcla", "cspa", "hgpa":
        prepare(method, table)(2, np.random.default_rng(0))
    counts, H = backend.to_host(table.weights), oracles.incidence(full)
    graphs = [
        oracles.jaccard(full),
        oracles.coassociation(full)[np.ix_(firsts, firsts)] * np.outer(counts, counts),
        oracles.bipartite(H[firsts] * counts[:, None]),
    ]
    node_weights = [H.sum(axis=0), counts, np.r_[counts, np.zeros(H.shape[1])]]
    for call, graph, weights in zip(calls, graphs, node_weights, strict=True):
        np.fill_diagonal(graph, 0)
        assert_allclose(call[0].toarray(), graph, atol=1e-5)
        assert_array_equal(call[2], weights)


def test_distinct_rows_are_found_past_one_word_of_labels(backend):
    rows = np.tile(random_table(30, 90, 9, holes=0.1), (3, 1))
    rows[:10, -1] = 9
    table, row_of = distinct_rows(Ensemble(rows).table.whole())
    assert table.n_rows == 40
    assert same_partition(backend.to_host(row_of), np.unique(rows, axis=0, return_inverse=True)[1])
    assert_array_equal(backend.to_host(table.weights), np.bincount(backend.to_host(row_of)))


@pytest.mark.parametrize("method", ["eac", "lwea", "cts"])
def test_a_tiny_cluster_survives_representatives(fast_backend, method):
    X, classes = make_blobs([10_000, 10_000, 6], 8, centers=np.eye(3, 8) * 300, random_state=0)
    table = gpuens.generate(X, 20, base="kmeans", k_range=(3, 9), random_state=0)
    result = combine(table, 3, method=method, max_exact=300, random_state=0)
    assert len(np.unique(table.labels, axis=0)) > 300
    assert same_partition(result.labels, classes)
