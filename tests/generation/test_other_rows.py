"""How a member labels rows that it was not fitted on: new ones, left-out ones, and the rest."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpuens import ConsensusClustering, generate
from tests.examples import same_partition


def in_other_units(n, seed):
    """The classes lie in a column that a far wider one hides, unless both are scaled."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, size=n)
    return np.c_[classes + rng.normal(0, 0.02, n), rng.normal(0, 1e6, n)], classes


SCALED = {
    "predict": make_pipeline(StandardScaler(), KMeans(n_init=5)),
    "no predict": make_pipeline(StandardScaler(), AgglomerativeClustering(linkage="single")),
    "nested, in place": make_pipeline(
        "passthrough", make_pipeline(StandardScaler(copy=False), AgglomerativeClustering())
    ),
}


def member_labels(fitted, X):
    return np.array(fitted._members.label(X).labels.tolist())


@pytest.mark.parametrize("base", SCALED.values(), ids=SCALED)
@pytest.mark.parametrize(
    "options", [{}, {"max_fit_samples": 70}, {"sample_fraction": 0.7}], ids=str
)
def test_a_pipeline_labels_other_rows_in_its_own_units(backend, base, options):
    (X, classes), (new, new_classes) = in_other_units(120, 0), in_other_units(60, 1)
    before = new.copy()
    fitted = ConsensusClustering(
        2, n_members=8, base=base, k_range=(2, 2), random_state=0, **options
    ).fit(X)
    for model in fitted, pickle.loads(pickle.dumps(fitted)):
        found = np.r_[model.labels_, model.predict(new), model.predict(X.astype(np.float32))]
        assert same_partition(found, np.r_[classes, new_classes, classes])
    assert_array_equal(new, before)


def test_a_fit_past_the_default_landmarks():
    X, classes = in_other_units(12_000, 0)
    labels = generate(X, 2, base=SCALED["predict"], k_range=(2, 2), random_state=0).labels
    assert adjusted_rand_score(classes, labels[:, 0]) == 1


def test_a_mixture_labels_by_its_own_predict():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 0.1, (60, 2)), rng.normal(5, 1.5, (60, 2))]
    new = rng.uniform(-4, 6, (300, 2))
    fitted = ConsensusClustering(2, n_members=1, base=GaussianMixture(), k_range=(2, 2))
    fitted.set_params(random_state=0).fit(X)
    expected = GaussianMixture(2, random_state=0).fit(X).predict(new)
    assert same_partition(fitted.predict(new), expected)
    assert not same_partition(fitted.labels_[cdist(new, X).argmin(axis=1)], expected)


class Named(BaseEstimator):
    def fit(self, X):
        return self

    def predict(self, X):
        if (X > 99).any():
            raise ZeroDivisionError("too far")
        return np.select([X[:, 0] > 9, X[:, 0] > 0], ["unseen", "right"], "left")


def test_a_predictor_keeps_its_names_abstains_on_new_ones_and_is_named_if_it_fails():
    fitted = ConsensusClustering(2, n_members=1, base=Named()).fit([[1.0], [-1.0], [2.0]])
    assert fitted.predict([[-5], [5], [10]]).tolist() == [1, 0, -1]
    with pytest.raises(RuntimeError, match=r"Member 0 \(Named\) failed: too far"):
        fitted.predict([[100]])


class Singletons(BaseEstimator):
    """Each row is its own cluster, so a label says which row was taken for the nearest."""

    def __init__(self, metric="euclidean", p=None, metric_params=None, affinity=None):
        self.metric, self.p, self.metric_params, self.affinity = metric, p, metric_params, affinity

    def fit(self, X):
        self.labels_ = np.arange(len(X))


ROWS, NEW = np.random.default_rng(0).normal(size=(2, 40, 4)) * [1, 2, 3, 9]


@pytest.mark.parametrize(
    ("options", "distance"),
    [
        ({}, {}),
        ({"metric": "cosine"}, {"metric": "cosine"}),
        ({"affinity": "cosine", "metric": None}, {"metric": "cosine"}),
        ({"metric": "manhattan"}, {"metric": "cityblock"}),
        ({"metric": "minkowski", "p": 5}, {"metric": "minkowski", "p": 5}),
        ({"metric": "minkowski", "metric_params": {"p": 1}}, {"metric": "cityblock"}),
        ({"metric": "seuclidean"}, {"metric": "seuclidean", "V": ROWS.var(axis=0)}),
        ({"metric": "mahalanobis"}, {"metric": "mahalanobis", "VI": np.linalg.inv(np.cov(ROWS.T))}),
        ({"metric": lambda a, b: abs(a - b).max()}, {"metric": "chebyshev"}),
    ],
)
def test_a_member_without_predict_measures_in_its_own_metric(backend, options, distance):
    fitted = ConsensusClustering(2, n_members=1, base=Singletons(**options)).fit(ROWS)
    assert_array_equal(member_labels(fitted, NEW)[0], cdist(NEW, ROWS, **distance).argmin(axis=1))


@pytest.mark.parametrize(("name", "sign"), [("metric", 1), ("affinity", -1)])
def test_precomputed_rows_are_read_as_distances_or_similarities(name, sign):
    base = Singletons(**{name: "precomputed"})
    fitted = ConsensusClustering(2, n_members=1, base=base).fit(sign * cdist(ROWS, ROWS))
    distances = cdist(NEW, ROWS)
    assert_array_equal(member_labels(fitted, sign * distances)[0], distances.argmin(axis=1))


@pytest.mark.parametrize(
    "base",
    ["spectral", "agglomerative", KMeans(n_init=3), DBSCAN(0.2), DBSCAN(0.2, metric="l1")],
    ids=str,
)
def test_a_member_labels_new_rows_in_its_own_columns(backend, base):
    # In the fit the two columns agree. In the new rows they do not, and the second is far wider.
    rng = np.random.default_rng(0)
    X = np.arange(60)[:, None] % 2 * [1, 100] + rng.normal(0, 0.01, (60, 2))
    options = {"base": base, "k_range": (2, 2), "feature_fraction": 0.5, "random_state": 0}
    fitted = ConsensusClustering(2, n_members=8, **options).fit(X)
    found, trained = member_labels(fitted, [[0, 100]])[:, 0], fitted.ensemble_.labels
    assert all(same_partition(member, np.arange(60) % 2) for member in trained.T)
    by_first, by_second = found == trained[0], found == trained[1]
    assert by_first.any()
    assert by_second.any()


def test_fitted_rows_keep_their_labels_where_a_members_columns_tie():
    X = np.random.default_rng(0).integers(3, size=(150, 5))
    fitted = ConsensusClustering(4, n_members=6, base="spectral", feature_fraction=0.4)
    fitted.set_params(random_state=0).fit(X)
    assert_array_equal(member_labels(fitted, X).T, fitted.ensemble_.labels)
