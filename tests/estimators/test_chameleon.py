"""The Chameleon estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import check_estimator

from gpuens import Chameleon, generate
from gpuens.chameleon import graph as chameleon_graph
from tests.examples import same_partition

MOONS, SIDES = make_moons(600, noise=0.05, random_state=0)


def labels_of(X, k, **options):
    return Chameleon(k, random_state=0, **options).fit_predict(X)


def blobs(sizes, centres):
    return make_blobs(sizes, centers=np.array(centres, float), random_state=0)


@pytest.mark.parametrize("k", [3, None])
def test_fits_on_every_back_end_and_keeps_only_numpy(backend, k):
    X, y = blobs([30, 20, 15], [[0, 0], [30, 0], [0, 30]])
    model = pickle.loads(pickle.dumps(Chameleon(k, random_state=0).fit(backend.to_device(X))))
    assert type(model.labels_) is np.ndarray
    assert same_partition(model.labels_, y)
    assert (model.n_clusters_, model.n_features_in_) == (3, 2)
    assert (np.diff(np.unique(model.labels_, return_index=True)[1]) > 0).all()


@pytest.mark.parametrize("k", [2, None])
def test_noise_uses_up_no_cluster(fast_backend, k):
    X, y = make_circles(3000, noise=0.04, factor=0.5, random_state=1)
    rng = np.random.default_rng(0)
    noise = [rng.uniform(-1.3, 1.3, (300, 2)), rng.normal(2.5, 0.01, (30, 2)), [[-1e3, 0]]]
    labels = labels_of(np.concatenate([X, *noise]), k)
    assert set(labels) == {0, 1}
    assert adjusted_rand_score(y, labels[:3000]) > 0.98


def test_small_clusters_count_unless_told_otherwise():
    X, y = blobs([2000, 2000, 40], [[0, 0], [30, 0], [0, 30]])
    assert same_partition(labels_of(X, 3), y)
    assert np.bincount(labels_of(X, 3, min_cluster_size=100)).min() >= 100


def test_unconnected_clusters_join_by_distance(backend):
    X, y = blobs([12] * 5, [[0, 0], [20, 0], [200, 0], [220, 0], [900, 0]])
    assert same_partition(labels_of(X, 3), y // 2)


def test_many_small_islands_join_by_distance():
    centres = np.c_[np.arange(60) * 30 + np.arange(60) // 20 * 500, np.zeros(60)]
    X, y = blobs(np.arange(60) % 9 + 20, centres)
    assert same_partition(labels_of(X, 3), y // 20)


def test_digits():
    X, y = load_digits(return_X_y=True)
    assert adjusted_rand_score(y, labels_of(X, 10)) > 0.75


def test_higher_thresholds_leave_more_clusters():
    X, y = make_moons(2000, noise=0.05, random_state=0)
    assert same_partition(labels_of(X, None), y)
    for name in "min_interconnectivity", "min_closeness":
        assert labels_of(X, None, **{name: 2}).max() > 10


@pytest.mark.parametrize("form", ["dense", "float32", "triangle", "csr", "coo"])
def test_precomputed_similarity(backend, form):
    X, y = MOONS[:300], SIDES[:300]
    dense = rbf_kernel(X, gamma=30)
    sparse = kneighbors_graph(X, 10).multiply(dense)
    similarity = {
        "dense": dense,
        "float32": dense.astype(np.float32),
        "triangle": np.triu(dense, 1),
        "csr": sparse.tocsr(),
        "coo": scipy.sparse.coo_array(sparse),
    }[form]
    before = similarity.copy()
    assert same_partition(labels_of(similarity, 2, affinity="precomputed"), y)
    assert not (similarity != before).sum()


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("dtype", [bool, np.uint8, float])
def test_a_similarity_of_blocks(backend, convert, dtype):
    y = np.repeat([0, 1, 2], [90, 6, 4])
    for blocks in y[:, None] == y, (y[:, None] == y) & ~np.eye(100, dtype=bool):
        assert_array_equal(labels_of(convert(blocks.astype(dtype)), 3, affinity="precomputed"), y)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-30, 0), (1e30, 0)])
@pytest.mark.parametrize("k", [5, None])
def test_scale_and_offset_change_nothing(fast_backend, k, scale, offset):
    assert_array_equal(labels_of(MOONS * scale + offset, k), labels_of(MOONS, k))


def test_the_seed_alone_decides(fast_backend):
    X = np.random.default_rng(0).random((800, 5))
    model = clone(Chameleon()).set_params(n_clusters=np.int64(7), random_state=3)
    first = model.fit_predict(X)
    assert not same_partition(first, labels_of(X, 7))
    assert_array_equal(model.fit_predict(X), first)


@settings(max_examples=60)
@given(st.integers(1, 120), st.integers(1, 4), st.integers(1, 30), st.integers(0, 2**16), st.data())
def test_exactly_k_clusters_and_one_label_for_identical_rows(fast_backend, n, d, span, seed, data):
    X = np.random.default_rng(seed).integers(0, span, (n, d)) ** 3
    n_distinct = len(np.unique(X, axis=0))
    k = data.draw(st.integers(1, n_distinct))
    options = {
        name: data.draw(st.none() | st.integers(1, 40))
        for name in ("n_neighbors", "n_partitions", "min_cluster_size")
    }
    labels = labels_of(X, k, **options)
    assert set(labels) == set(range(k))
    for result in labels, labels_of(X, None, **options):
        assert len(np.unique(np.c_[X, result], axis=0)) == n_distinct


@given(st.integers(2, 80), st.sampled_from([0, 0.02, 0.3]), st.integers(0, 2**16), st.data())
def test_exactly_k_clusters_from_any_sparse_similarity(n, density, seed, data):
    rng = np.random.default_rng(seed)
    values = rng.random((n, n)) ** 200 * (rng.random((n, n)) < density) + np.eye(n)
    k = data.draw(st.integers(1, n))
    labels = labels_of(scipy.sparse.csr_array(values), k, affinity="precomputed")
    assert set(labels) == set(range(k))


def test_more_clusters_than_distinct_rows_warns(backend):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        assert labels_of([[5], [5], [0], [-0.0]], 3).tolist() == [0, 0, 1, 1]


def test_a_data_frame_with_a_constant_column():
    model = Chameleon(2, random_state=0).fit(pd.DataFrame(MOONS, columns=["x", "y"]).assign(z=7))
    assert model.feature_names_in_.tolist() == ["x", "y", "z"]
    assert same_partition(model.labels_, SIDES)


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (MOONS, {"n_clusters": 601}, ValueError, "more than the number of samples"),
        (MOONS, {"n_neighbors": 0}, ValueError, "n_neighbors must be at least 1"),
        (MOONS, {"n_partitions": 0.1}, TypeError, "n_partitions must be a whole number"),
        (MOONS, {"alpha": -1}, ValueError, "alpha"),
        (MOONS, {"min_closeness": np.nan}, ValueError, "min_closeness"),
        (MOONS, {"affinity": "cosine"}, ValueError, "'euclidean', 'precomputed'"),
        (MOONS, {"affinity": "precomputed"}, ValueError, r"square.*\(600, 2\)"),
        ([[0, 1], [2, np.nan]], {}, ValueError, "NaN in column 1"),
        (scipy.sparse.eye_array(3) * np.inf, {"affinity": "precomputed"}, ValueError, "infinity"),
    ],
)
def test_bad_input_is_refused_before_any_work(monkeypatch, X, options, error, message):
    for builder in "from_features", "from_matrix":
        monkeypatch.setattr(f"gpuens.estimators.chameleon.{builder}", None)
    with pytest.raises(error, match=message):
        Chameleon(**options).fit(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("k", [None, 2])
def test_scikit_learn_conventions(k):
    check_estimator(Chameleon(k))


def test_as_a_base_clusterer(fast_backend):
    ensemble = generate(MOONS, 4, base=Chameleon(), k_range=(6, 6), random_state=0)
    assert (ensemble.labels.max(axis=0) == 5).all()
    assert ensemble.agreement().min() < 0.99


def test_nodes_sorted_for_the_cache_keep_their_samples(backend, monkeypatch):
    monkeypatch.setattr(chameleon_graph, "_NODES_IN_CACHE", 100)
    rows = np.r_[:600, 50:0:-1]
    labels = labels_of(MOONS[rows], 2)
    assert_array_equal(labels, SIDES[rows] ^ SIDES[0])
