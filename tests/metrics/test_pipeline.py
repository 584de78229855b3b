"""One metric holds from the members to `predict`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpuens
from gpuens import ConsensusClustering
from gpuens.generation import data
from gpuens.generation.registry import BASES
from gpuens.solvers.metrics import gower
from tests.examples import renumbered, same_partition
from tests.metrics.definitions import (
    ANGLES,
    angle_distances,
    gower_distances,
    mixed_table,
    profiles,
)

PROFILES, Y = profiles(120)
TABLE = mixed_table(120, 0.03, loyalty=1)[0]
DISTANCES = cdist(PROFILES, PROFILES, "cosine")
CASES = [*ANGLES, "gower", "matrix", "graph"]


def case(name):
    """The metric, 90 rows to fit, and 30 to predict."""
    if name == "matrix":
        return "precomputed", DISTANCES[:90, :90], DISTANCES[90:, :90]
    if name == "graph":
        search = NearestNeighbors(n_neighbors=10, metric="cosine").fit(PROFILES[:90])
        rows = (search.kneighbors_graph(each, mode="distance") for each in (None, PROFILES[90:]))
        return "precomputed", *rows
    X = TABLE if name == "gower" else PROFILES
    return name, X[:90], X[90:]


def model(metric, **parameters):
    defaults = {"n_members": 6, "random_state": 0}
    return ConsensusClustering(3, metric=metric, **defaults | parameters)


def assert_finds_the_groups(fitted, X, new):
    assert same_partition(np.r_[fitted.labels_, fitted.predict(new)], Y)
    assert_array_equal(fitted.predict(X), fitted.labels_)


def test_euclids_distance_misses_these_groups():
    assert not same_partition(model("euclidean").fit_predict(PROFILES), Y)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "base",
    [*BASES, KMeans(n_init=3), AgglomerativeClustering(metric="precomputed", linkage="average")],
    ids=str,
)
def test_every_base_under_every_metric(name, base):
    metric, X, new = case(name)
    if name == "graph" and isinstance(base, AgglomerativeClustering):
        base = DBSCAN(0.5, metric="precomputed")
    assert_finds_the_groups(model(metric, base=base, k_range=(3, 3)).fit(X), X, new)


@pytest.mark.parametrize("name", CASES)
def test_back_ends_selection_subsamples_and_storage(backend, name, tmp_path):
    metric, X, new = case(name)
    options = {"sample_fraction": 0.9, "selection": "hybrid", "keep": 5, "k_range": (3, 3)}
    fitted = model(metric, base="kmeans", **options).fit(X)
    assert fitted.n_features_in_ == X.shape[1]
    gpuens.save(fitted, tmp_path / "model")
    for opened in gpuens.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted)):
        assert_finds_the_groups(opened, X, new)


@parametrize_with_checks(
    [ConsensusClustering(n_members=8, base="kmeans", metric="gower")],
    expected_failed_checks=renumbered,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("metric", [*ANGLES, "gower"])
@pytest.mark.parametrize("holding", ["dask", "in pieces", "sampled"])
def test_rows_in_chunks(metric, holding, monkeypatch):
    X = PROFILES
    if metric == "gower":
        monkeypatch.setattr(gower, "MAX_LANDMARKS", 0)
        X = TABLE.to_numpy(object) if holding == "dask" else TABLE
    if holding == "dask":
        X = pytest.importorskip("dask.array").from_array(X, (50, -1))
    else:
        monkeypatch.setattr(data, "fits" if holding == "in pieces" else "within_capacity", no)
    fitted = model(metric, max_fit_samples=60).fit(X)
    assert same_partition(np.asarray(fitted.labels_), Y)
    assert_array_equal(fitted.predict(X), fitted.labels_)


def no(n_bytes):
    return False


def test_cosine_never_makes_sparse_rows_dense(monkeypatch):
    rng = np.random.default_rng(0)
    words = Y[:, None] * 5_000 + rng.integers(40, size=(120, 15))
    counts = np.repeat(rng.lognormal(0, 2, 120), 15)
    X = scipy.sparse.csr_array((counts, words.ravel(), 15 * np.arange(121)))
    monkeypatch.delattr(scipy.sparse._compressed._cs_matrix, "toarray")
    monkeypatch.delattr(scipy.sparse._base._spbase, "toarray")
    assert_finds_the_groups(model("cosine").fit(X[:90]), X[:90], X[90:])


@pytest.mark.parametrize("metric", ["cosine", "gower"])
def test_average_linkage_takes_means_of_the_metric_itself(metric):
    X = np.random.default_rng(0).normal(size=(60, 3))
    table = pd.DataFrame(X)
    given = cdist(X, X, metric) if metric == "cosine" else gower_distances(table, table)
    tree = linkage(squareform(given, checks=False), "average")
    for k in 4, 9, 15:
        members = gpuens.generate(X, 2, base="agglomerative", metric=metric, k_range=(k, k))
        assert same_partition(members.labels[:, 1], fcluster(tree, k, "maxclust"))


class Witness(BaseEstimator):
    """It notes what it is handed."""

    handed = None

    def __init__(self, metric="precomputed"):
        self.metric = metric

    def fit_predict(self, X):
        Witness.handed = X
        return np.zeros(X.shape[0], int)

    fit = fit_predict


@pytest.mark.parametrize("metric", [*ANGLES, "gower", "precomputed", "euclidean"])
def test_a_member_that_asks_for_distances_gets_those_among_its_own_rows(metric):
    if metric == "gower":
        X, expected = TABLE, gower_distances(TABLE, TABLE)
    elif metric in ANGLES:
        X, expected = PROFILES, angle_distances(PROFILES, PROFILES, metric)
    else:
        X = expected = DISTANCES
    members = gpuens.generate(X, 1, base=Witness(), metric=metric, sample_fraction=0.8)
    own = members.labels[:, 0] >= 0
    assert own.sum() == 96
    assert_allclose(Witness.handed, expected[np.ix_(own, own)], atol=1e-7)


def test_a_base_that_takes_distances_says_that_x_holds_them():
    base = AgglomerativeClustering(metric="precomputed", linkage="average")
    options = {"base": base, "sample_fraction": 0.8, "selection": "hybrid", "keep": 5}
    _, X, new = case("matrix")
    assert_finds_the_groups(model("euclidean", k_range=(3, 3), **options).fit(X), X, new)


def test_under_gower_a_member_sees_whole_columns():
    table = pd.DataFrame({"a": list("xxyyzz") * 3, "b": list("ppp" * 3 + "qqq" * 3)})
    options = {"metric": "gower", "feature_fraction": 0.5, "k_range": (3, 3), "random_state": 0}
    members = gpuens.generate(table, 8, base="agglomerative", **options).labels.T
    seen = [[same_partition(labels, table[name]) for name in "ab"] for labels in members]
    assert np.any(seen, axis=0).all()
    assert np.any(seen, axis=1).all()


def test_gower_predicts_unseen_categories_lists_and_single_rows():
    fitted = model("gower").fit(TABLE)
    assert_array_equal(fitted.predict(TABLE.assign(town="Derry")), fitted.labels_)
    assert fitted.predict(TABLE[7:8]) == fitted.labels_[7]
    rows = TABLE.astype({"plan": str}).to_numpy(object).tolist()
    assert_finds_the_groups(model("gower").fit(rows[:90]), rows[:90], rows[90:])


GRAPH = kneighbors_graph(PROFILES, 10, mode="distance")
MIXED = pd.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": [1, None], "d": ["u", None], "e": np.inf})


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (PROFILES, {"metric": "manhattan"}, "metric must be one of"),
        (MIXED, {}, r"Columns 'b', 'd' of X .* column 'c', .* also in 'e'.*metric='gower'"),
        (MIXED, {"metric": "cosine"}, "Columns 'b', 'd' of X"),
        (MIXED, {"metric": "gower"}, "infinity in column 'e'"),
        (pd.DataFrame({"age": ["?", *map(str, range(30))]}), {"metric": "gower"}, r"'age'.*'\?'"),
        (PROFILES[:, :1], {"metric": "correlation"}, "only 1 feature"),
        (DISTANCES, {}, "metric='precomputed'"),
        (GRAPH, {}, "metric='precomputed'"),
        (GRAPH.toarray(), {"metric": "cosine"}, "metric='precomputed'"),
        (PROFILES, {"metric": "precomputed"}, r"square.*\(120, 24\)"),
        (2 - DISTANCES, {"metric": "precomputed"}, "similarities"),
        (1 - DISTANCES, {"metric": "precomputed"}, "correlations"),
        (np.triu(DISTANCES), {"metric": "precomputed"}, "symmetric"),
        (scipy.sparse.triu(GRAPH), {"metric": "precomputed"}, "neighbour for every row"),
        (DISTANCES, {"metric": "precomputed", "feature_fraction": 0.5}, "no features"),
        (PROFILES, {"metric": "cosine", "base": DBSCAN(metric="l1")}, "contradicts"),
        (TABLE, {"metric": "gower", "base": DBSCAN(metric="cosine")}, "contradicts"),
        (
            DISTANCES,
            {"metric": "precomputed", "base": SpectralClustering(affinity="precomputed")},
            "takes similarities",
        ),
        (
            PROFILES,
            {"metric": "cosine", "base": make_pipeline(StandardScaler(), KMeans())},
            "StandardScaler",
        ),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        gpuens.generate(X, 2, **options)


def test_a_square_table_of_features_is_not_taken_for_a_graph():
    X = scipy.sparse.random_array((90, 90), density=0.1, random_state=0).tolil()
    X.setdiag(0)
    assert gpuens.generate(X, 2, base="kmeans").n_samples == 90


def test_predict_names_what_a_matrix_needs():
    fitted = model("precomputed").fit(DISTANCES)
    with pytest.raises(ValueError, match="distances to all the fitted rows"):
        fitted.predict(DISTANCES[:5, :5])
    with pytest.raises(ValueError, match="not a sparse graph"):
        fitted.predict(GRAPH)


def test_a_graph_also_predicts_from_all_the_distances():
    _, graph, _ = case("graph")
    assert_finds_the_groups(model("precomputed").fit(graph), graph, DISTANCES[90:, :90])


@pytest.mark.parametrize("seed", range(3))
def test_a_graph_in_k_parts_gives_those_however_uneven_and_thin(seed):
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(3), [900, 12, 60])
    along = np.arange(len(y)) + rng.random(len(y)) + 1e4 * y
    graph = kneighbors_graph(along[:, None], 6, mode="distance")
    assert same_partition(model("precomputed").fit_predict(graph), y)
