import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from gpuens import kmeans
from gpuens.solvers.kmeans import best_kmeans
from tests import oracles
from tests.examples import same_partition

BLOBS, CLASSES = make_blobs(90, centers=[[0, 0], [1, 0], [0, 1]], cluster_std=0.05, random_state=0)


@pytest.mark.parametrize("d", [1, 2, 16, 17, 40, 64, 70, 120, 130])
def test_matches_literal_lloyd(backend, d):
    X = np.random.default_rng(d).normal(size=(277, d))
    ks = [1, 3, 17, 70] if d in (2, 70) else [2, 19]
    starts = [X[:k] for k in ks]
    result = kmeans(X, ks, init=starts, max_iter=4, tol=0)
    for run, start in enumerate(starts):
        labels, centres, inertia = oracles.lloyd(X, start, 4)
        assert_array_equal(result.labels[:, run], labels)
        assert_allclose(result.centers[run], centres, atol=1e-6)
        assert result.inertia[run] == pytest.approx(inertia, rel=1e-6)


@pytest.mark.parametrize("tol", [0, 1e-2])
def test_each_run_stops_when_scikit_learn_does(fast_backend, tol):
    X = make_blobs(2000, 5, centers=8, cluster_std=3, random_state=0)[0]
    ks = [2, 8, 30, 300]
    result = kmeans(X, ks, init=[X[:k] for k in ks], tol=tol)
    peers = [KMeans(k, init=X[:k], n_init=1, tol=tol).fit(X) for k in ks]
    assert result.n_iter.tolist() == [peer.n_iter_ for peer in peers]
    assert len(set(result.n_iter)) > 1
    assert_allclose(result.inertia, [peer.inertia_ for peer in peers], rtol=1e-6)


def test_an_empty_cluster_is_repaired_as_in_scikit_learn(backend):
    start = np.array([[0.1, 0], [0.9, 0], [50, 50], [-50, 0]])
    result = kmeans(BLOBS, [2, 4], init=[start[:2], start], tol=0)
    assert len(set(result.labels[:, 1])) == 4
    peer = KMeans(4, init=start, n_init=1, tol=0).fit(BLOBS)
    assert same_partition(result.labels[:, 1], peer.labels_)


def test_more_clusters_than_distinct_rows(backend):
    X = np.repeat([[0.1], [0.7], [1e-9]], 5, axis=0)
    result = kmeans(X, [6], tol=0, random_state=0)
    assert same_partition(result.labels[:, 0], X[:, 0])
    assert result.inertia[0] == 0
    assert result.n_iter[0] <= 2


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-30, 0), (1e30, 0), (1e150, 0)])
def test_offset_and_scale_do_not_matter(backend, scale, offset):
    result = kmeans(BLOBS * scale + offset, [3], random_state=0)
    assert same_partition(result.labels[:, 0], CLASSES)
    plain = kmeans(BLOBS, [3], random_state=0)
    assert result.inertia[0] == pytest.approx(plain.inertia[0] * scale**2, rel=1e-4, abs=0)


@pytest.mark.parametrize("distance", [1e3, 1e5])
def test_fine_structure_survives_beside_distant_groups(backend, distance):
    X = np.vstack([BLOBS, BLOBS + distance])
    classes = np.r_[CLASSES, CLASSES + 3]
    start = np.array([X[classes == c][0] for c in range(6)])
    assert_array_equal(kmeans(X, [6], init=[start]).labels[:, 0], classes)


def test_one_wild_value_spoils_nothing_else(backend):
    labels = kmeans(np.vstack([BLOBS, [1e9, 0]]), [4], random_state=0).labels[:, 0]
    assert same_partition(labels, np.r_[CLASSES, 3])


def test_seeding_finds_a_tiny_distant_cluster_among_many_rows(fast_backend):
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    X[1000:1003] += 5000
    labels = kmeans(X, [2] * 4, max_iter=1, random_state=0).labels
    assert ((labels == labels[1000]).sum(axis=0) == 3).all()


def test_seeding_is_as_good_as_scikit_learns(fast_backend):
    X = make_blobs(12_000, 4, centers=30, cluster_std=0.5, random_state=0)[0]
    peer = np.mean([KMeans(30, n_init=1, random_state=s).fit(X).inertia_ for s in range(20)])
    assert kmeans(X, [30] * 40, random_state=0).inertia.mean() < 1.1 * peer


def test_weights_count_as_repeated_rows(backend):
    points, weights = np.array([[0.0], [4], [10]]), np.array([100, 100, 1])
    rng = np.random.default_rng(0)
    labels = best_kmeans(backend.to_device(points), 2, rng, backend.to_device(weights))
    assert same_partition(backend.to_host(labels), [0, 1, 1])


@given(st.integers(1, 40), st.integers(1, 5), st.integers(0, 999), st.data())
def test_every_point_ends_at_its_nearest_centre(backend, n, d, seed, data):
    X = np.random.default_rng(seed).integers(0, 4, (n, d))
    ks = data.draw(st.lists(st.integers(1, min(n, 6)), min_size=1, max_size=3))
    result = kmeans(X, ks, max_iter=data.draw(st.integers(1, 9)), random_state=seed)
    for labels, centres, inertia in zip(
        result.labels.T, result.centers, result.inertia, strict=True
    ):
        distances = oracles.squared_distances(X, centres)
        assert_allclose(distances[np.arange(n), labels], distances.min(axis=1), atol=1e-5)
        assert inertia == pytest.approx(distances.min(axis=1).sum(), abs=1e-4)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        np.float16,
        np.float32,
        lambda X: (X * 100).astype(int),
        lambda X: (X * 100 + 50).astype(np.uint8),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: np.c_[X, np.full(len(X), 7)],
    ],
)
def test_any_container_gives_the_same_clusters_and_is_not_changed(backend, convert):
    X = convert(BLOBS)
    before = np.array(X)
    assert same_partition(kmeans(X, np.int64(3), random_state=0).labels[:, 0], CLASSES)
    assert_array_equal(X, before)


@pytest.mark.parametrize(
    ("X", "arguments", "error", "message"),
    [
        ([[0, 1], [2, np.nan]], {}, ValueError, "NaN in column 1, first at row 1"),
        (pd.DataFrame({"a": [1, 2], "b": [-np.inf, 0]}), {}, ValueError, "infinity in column 'b'"),
        (pd.DataFrame({"a": pd.array([1, None])}), {}, ValueError, "NaN in column 'a'"),
        (np.ma.masked_equal([[0, 1], [2, 3]], 3), {}, ValueError, "NaN in column 1"),
        (pd.DataFrame({"a": [1, 2], "id": ["x", "y"]}), {}, ValueError, "Column 'id'"),
        ([1, 2, 3], {}, ValueError, "2D array"),
        (np.empty((0, 2)), {}, ValueError, "0 sample"),
        (scipy.sparse.eye_array(3), {}, TypeError, "Sparse X is not supported by kmeans"),
        (BLOBS, {"n_clusters": [91]}, ValueError, "n_clusters=91 .* n?.*90"),
        (BLOBS, {"n_clusters": [0]}, ValueError, "at least 1"),
        (BLOBS, {"n_clusters": [2.5]}, TypeError, "whole number"),
        (BLOBS, {"n_clusters": []}, ValueError, "at least one"),
        (BLOBS, {"init": "random"}, ValueError, "k-means"),
        (BLOBS, {"init": [BLOBS[:3]]}, ValueError, r"init\[0\] must have shape \(2, 2\)"),
        (BLOBS, {"init": [BLOBS[:2] * np.nan]}, ValueError, "NaN"),
        (BLOBS, {"init": []}, ValueError, "one array of centres a run"),
        (BLOBS, {"max_iter": 0}, ValueError, "max_iter"),
        (BLOBS, {"tol": np.nan}, ValueError, "tol"),
        (BLOBS, {"random_state": "a"}, TypeError, "random_state"),
    ],
)
def test_bad_input_is_named(backend, X, arguments, error, message):
    with pytest.raises(error, match=message):
        kmeans(X, **{"n_clusters": [2]} | arguments)


def test_a_batch_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="200,000 times on 2,000,000 samples"):
        kmeans(np.zeros((2_000_000, 1), np.float32), [2] * 200_000)
