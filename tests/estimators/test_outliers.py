"""Outlier scores, the noise label, and confidence that falls with distance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

from gpuens import ConsensusClustering


def blobs(n=600, d=5, spreads=1.0):
    return make_blobs(n, centers=30 * np.eye(3, d), cluster_std=spreads, random_state=0)


def fit(X, **options):
    return ConsensusClustering(3, n_members=8, random_state=0, **options).fit(X)


@pytest.mark.parametrize("distance", [1e3, 1e9])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_fit_samples": 100},
        {"base": "kmeans"},
        {"base": "leiden"},
        {"base": KMeans(n_init=1)},
    ],
)
def test_a_far_row_has_no_confidence(fast_backend, options, distance):
    X = blobs()[0]
    model, far = fit(X, **options), X[:4] + distance
    assert model.predict_with_confidence(far)[1].max() < 0.1
    assert model.score_outliers(far).min() > 0.9
    assert model.score_outliers(X + 0.01).mean() < 0.1
    assert_allclose(model.score_outliers(X), model.outlier_scores_, atol=1e-5)


@pytest.mark.parametrize("d", [3, 60], ids=["narrow", "projected"])
def test_a_far_row_in_the_fit_is_noise_if_asked(backend, d):
    X = blobs(90, d)[0]
    X[7] -= 200
    assigned, marked = fit(X), fit(X, outliers="noise")
    assert assigned.confidence_[7] < 0.1 < np.median(assigned.confidence_)
    assert assigned.labels_.min() == 0
    assert marked.labels_[7] == marked.cut(2).labels_[7] == -1
    assert_array_equal(
        marked.labels_, np.where(assigned.outlier_scores_ > 0.5, -1, assigned.labels_)
    )
    assert_array_equal(marked.predict(X), marked.labels_)
    assert all(level[7] == -1 for level in marked.levels_)


def test_confidence_falls_as_a_row_moves_away(fast_backend):
    model = fit(blobs()[0])
    path = np.zeros((6, 5))
    path[:, 0], path[:, 4] = 30, [0, 5, 7, 10, 20, 100]
    confidence = model.predict_with_confidence(path)[1]
    assert confidence[0] > 0.95
    assert (np.diff(confidence) < 0).all()


def test_confidence_falls_at_a_border_that_all_members_share(fast_backend):
    X = np.random.default_rng(0).random((800, 2)) * [4, 1]
    model = ConsensusClustering(2, base="kmeans", k_range=(2, 2), n_members=1, random_state=0).fit(
        X
    )
    assert model.consensus_.confidence.min() == 1
    assert model.confidence_[abs(X[:, 0] - 2) < 0.1].mean() < 0.6
    assert np.median(model.confidence_[abs(X[:, 0] - 2) > 1]) == 1


def test_a_handful_of_rows_can_be_sure(fast_backend):
    model = ConsensusClustering(2, random_state=0).fit([[0, 0], [0, 1], [9, 9], [9, 8]])
    assert model.confidence_.min() > 0.9


def test_a_direction_that_the_projection_drops_still_counts(fast_backend):
    X = blobs(300, 200)[0]
    X[:, -1] = 0
    new = X[:5] + 1000 * np.eye(200)[-1]
    assert fit(X).score_outliers(new).min() > 0.9


def test_new_rows_of_a_small_wide_cohort_are_not_outliers(fast_backend):
    X = blobs(90, 2000)[0]
    assert fit(X[:45]).score_outliers(X[45:]).max() < 0.1


def test_a_sparse_cluster_and_a_heap_of_copies_are_not_noise(fast_backend):
    X, y = blobs(spreads=[0.02, 0, 3])
    labels = fit(X, outliers="noise").labels_
    assert all((labels[y == cluster] >= 0).mean() > 0.95 for cluster in range(3))


def test_scattered_rows_score_above_clustered_ones(fast_backend):
    rng = np.random.default_rng(0)
    X = np.r_[blobs(900, 4)[0], rng.uniform(-10, 40, (60, 4))]
    assert roc_auc_score(np.arange(960) >= 900, fit(X).outlier_scores_) > 0.99


def test_a_bad_choice_is_refused():
    with pytest.raises(ValueError, match="outliers"):
        fit(blobs()[0], outliers="drop")
