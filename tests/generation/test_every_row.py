"""The default past its limit of landmarks, where a pass over all rows stands in for them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

import gpuens
from gpuens import ConsensusClustering
from gpuens.generation.data import Data
from gpuens.generation.plan import draw_plan
from gpuens.generation.recipe.summary import Summary
from tests.examples import same_partition


def with_rare_cluster(seed, gap, n=20_000, d=6):
    """Two blobs, and 12 rows far from both. A sample of 400 usually has none of those."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    X[:, 0] += gap * (np.arange(n) % 2)
    rare = np.sort(rng.choice(n, 12, replace=False))
    X[rare] = rng.standard_normal((12, d)) + 40 * np.eye(d)[1]
    return X, rare


def is_one_cluster(labels, rows):
    return np.array_equal(np.flatnonzero(labels == labels[rows[0]]), rows)


def test_landmarks_hold_the_count_and_the_mean_of_their_rows(backend):
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[8] = 50
    rng = np.random.default_rng(1)
    options = {"n_clusters": 2, "k_range": None, "sample_fraction": 1, "feature_fraction": 1}
    plan = draw_plan(X.shape, rng, 1, max_fit_samples=40, n_jobs=None, **options)
    assert 8 not in plan.fit_rows
    summary = Summary.of(Data.of(X, 1, True), plan, rng)
    to_sample = cdist(X, X[summary.rows])
    farthest = np.argsort(-to_sample.min(axis=1))[:5]
    assert_array_equal(summary.unexplained, X[farthest])
    assert farthest[0] == 8
    nearest = to_sample.argmin(axis=1)
    nearest[farthest] = -1
    assert summary.counts.tolist() == [*np.bincount(nearest + 1)[1:], *[1] * 5]
    means = summary.space.frame.leave(backend.to_host(summary.means))[:40]
    assert_allclose(means, [X[nearest == each].mean(axis=0) for each in range(40)], atol=1e-4)


@pytest.mark.parametrize("gap", [4, 30])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_cluster_that_the_sample_misses_is_found(fast_backend, seed, gap):
    X, rare = with_rare_cluster(seed, gap)
    model = ConsensusClustering(3, max_fit_samples=400, random_state=seed).fit(X)
    assert is_one_cluster(model.labels_, rare)
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.predict(X[rare] + 0.1), model.labels_[rare])


@pytest.mark.parametrize("options", [{}, {"sample_fraction": 0.8}, {"base": ["auto", "leiden"]}])
def test_it_is_found_on_dask_too(options):
    da = pytest.importorskip("dask.array")
    X, rare = with_rare_cluster(0, 30)
    model = ConsensusClustering(3, max_fit_samples=400, random_state=0, **options)
    labels = model.fit_predict(da.from_array(X, (3_000, -1))).compute()
    assert is_one_cluster(labels, rare)
    assert same_partition(labels, model.fit_predict(X))


def test_it_is_found_when_rows_stream(fast_backend, monkeypatch):
    X, rare = with_rare_cluster(0, 4)
    monkeypatch.setattr("gpuens.backend.memory.ALWAYS_FITS", 0)
    monkeypatch.setattr(fast_backend, "total_bytes", lambda: 10**6)
    model = ConsensusClustering(3, max_fit_samples=400, random_state=0).fit(X)
    assert model.ensemble_.table.is_chunked
    assert is_one_cluster(model.labels_, rare)


def test_rows_past_the_sample_improve_the_answer(fast_backend):
    centres = 4 / 2**0.5 * np.eye(4, 30)
    X, classes = make_blobs(20_000, centers=centres, random_state=0)
    model = ConsensusClustering(4, max_fit_samples=500, random_state=0)
    from_all = adjusted_rand_score(classes, model.fit_predict(X))
    from_few = adjusted_rand_score(classes, model.fit(X[:500]).predict(X))
    best = adjusted_rand_score(classes, cdist(X, centres).argmin(axis=1))
    assert from_few < from_all
    assert from_all > best - 0.03


def test_rows_past_the_sample_follow_shapes(fast_backend):
    X, classes = make_circles(20_000, noise=0.04, factor=0.5, random_state=0)
    labels = ConsensusClustering(2, max_fit_samples=2_000, random_state=0).fit_predict(X)
    assert same_partition(labels, classes)


def test_such_a_model_is_stored_whole(backend, tmp_path):
    X = make_blobs(200, 3, centers=2, cluster_std=3, random_state=0)[0]
    model = ConsensusClustering(2, n_members=3, max_fit_samples=30, random_state=0).fit(X)
    gpuens.save(model, tmp_path / "model")
    new_rows = np.r_[X + 0.5, [[99, 99, 99]]]
    expected = model.predict_with_confidence(new_rows)
    for copy in gpuens.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_with_confidence(new_rows), expected)
        assert copy.members_.equals(model.members_)
        assert_array_equal(copy.ensemble_.weights, model.ensemble_.weights)
