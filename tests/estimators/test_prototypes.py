import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import gpuens
from gpuens import ConsensusClustering

X, Y = make_blobs(240, 6, centers=3, random_state=0)


def fit(X, sample_weight=None, **options):
    model = ConsensusClustering(
        3, **{"n_members": 6, "base": "kmeans", "random_state": 0} | options
    )
    return model.fit(X, sample_weight=sample_weight)


def assert_means_and_exemplars(model, X, weights=None):
    labels = np.asarray(model.labels_)
    weights = np.ones(len(X)) if weights is None else weights
    assert len(model.exemplars_) == len(model.cluster_centers_) == model.n_clusters_
    for label, rows in enumerate(model.exemplars_):
        own = labels == label
        mean = np.average(X[own], axis=0, weights=weights[own])
        np.testing.assert_allclose(model.cluster_centers_[label], mean, atol=1e-9)
        assert 0 < len(set(rows)) == len(rows) <= 10
        assert own[rows].all()
        assert weights[rows].all()


@pytest.mark.parametrize(
    "form", ["euclidean", "cosine", "correlation", "spearman", "gower", "precomputed", "sparse"]
)
def test_centres_are_means_in_the_columns_of_x_at_every_cut(form):
    table = cdist(X, X) if form == "precomputed" else X
    model = fit(scipy.sparse.coo_array(X)) if form == "sparse" else fit(table, metric=form)
    for each in model, model.cut(2), model.cut(7), pickle.loads(pickle.dumps(model)).cut(5).cut(9):
        assert_means_and_exemplars(each, table)


def test_on_every_back_end(backend):
    assert_means_and_exemplars(fit(X[:60], n_members=3).cut(4), X[:60])


def test_weights_count_and_noise_does_not(tmp_path):
    far, weights = np.r_[X, X[:1] + 500], np.r_[np.arange(240) % 3, 1]
    gpuens.save(fit(far, weights, base="auto", outliers="noise"), tmp_path / "model")
    model = gpuens.load(tmp_path / "model")
    assert model.labels_[-1] == -1
    assert_means_and_exemplars(model, far, weights)
    assert_means_and_exemplars(model.cut(2), far, weights)


def test_exemplars_lie_near_the_mean_among_many_distinct_rows():
    many = make_blobs(6_000, 6, centers=3, random_state=0)[0]
    model = fit(many, n_members=12, k_range=(20, 40))
    assert_means_and_exemplars(model.cut(8), many)
    for label, rows in enumerate(model.exemplars_):
        distances = np.linalg.norm(many - model.cluster_centers_[label], axis=1)
        assert distances[rows].max() < np.quantile(distances[model.labels_ == label], 0.05)


def test_a_mixed_table_has_means_and_commonest_values():
    table = pd.DataFrame({"x": X[:, 0], "plan": np.array(list("abc"))[Y], "on": X[:, 1] > 0})
    table["since"] = pd.Timestamp("2020") + pd.to_timedelta(Y, "D")
    table.loc[::7, ["x", "plan"]] = None
    model = fit(table, metric="gower")
    groups, centres = table.groupby(model.labels_), model.cluster_centers_
    np.testing.assert_allclose(centres[["x", "on"]], groups[["x", "on"]].mean())
    assert centres.plan.tolist() == groups.plan.agg(lambda cells: cells.mode()[0]).tolist()
    assert (centres.since - groups.since.mean()).abs().max() < pd.Timedelta("1s")


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_on_dask_the_centres_are_those_of_all_rows(metric):
    array = pytest.importorskip("dask.array").from_array(X, (25, -1))
    weights = 1 + np.arange(240) % 2
    model = fit(array, weights, max_fit_samples=100, metric=metric)
    assert_means_and_exemplars(model, X, weights)
    assert_means_and_exemplars(model.cut(2), X, weights)
    assert (pickle.loads(pickle.dumps(model)).cluster_centers_ == model.cluster_centers_).all()
    assert (gpuens.describe(model, array).top(1).auc - 0.5).abs().min() > 0.45
    assert "3 clusters of 240 samples" in model._repr_html_()


def test_a_model_from_before_them_says_so():
    model = fit(X)
    del model._prototypes
    for name in "exemplars_", "cluster_centers_":
        with pytest.raises(AttributeError, match=f"stored before gpuens gave {name}"):
            getattr(model.cut(2), name)


def test_the_summary_in_a_notebook():
    model = fit(X)
    for page in model._repr_mimebundle_()["text/html"], model.consensus_._repr_html_():
        assert "3 clusters of 240 samples" in page
        assert page.count("<td>80</td>") == 3
    assert "ConsensusClustering" in ConsensusClustering()._repr_html_()
