import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris, load_wine, make_blobs, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuens.estimators.mcems import MCEMS
from gpuens.solvers.linkage import Tree
from tests.examples import same_partition


def blobs(sizes, spread=1.0):
    centres = 20 * np.eye(len(sizes))
    return make_blobs(sizes, centers=centres, cluster_std=spread, random_state=0)


def tree_gives_the_labels(model):
    cut = Tree.from_scipy(model.linkage_).cut(model.n_clusters_)
    return hierarchy.is_valid_linkage(model.linkage_) and same_partition(cut, model.labels_)


@parametrize_with_checks([MCEMS(2), MCEMS()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{"n_clusters": 3}, {}, {"n_clusters": 3, "max_exact": 9}])
def test_every_back_end_finds_blobs_and_leaves_numpy_behind(backend, options):
    X, y = blobs([7, 5, 4])
    model = MCEMS(members=["ward", "average:local", "ward:path"], keep=2, random_state=0, **options)
    model = pickle.loads(pickle.dumps(model.fit(backend.to_device(X))))
    assert same_partition(model.labels_, y)
    assert model.members_[model.selected_members_].shape == (2,)
    assert tree_gives_the_labels(model)


@pytest.mark.parametrize("sizes", [[90, 6, 4], [150, 2, 2], [30] * 12])
def test_distant_clusters_of_any_size(fast_backend, sizes):
    X, y = blobs(sizes, 0.5)
    assert same_partition(MCEMS(len(sizes)).fit(X).labels_, y)


def test_a_point_that_every_kept_tree_sets_apart_is_a_cluster(fast_backend):
    X, y = blobs([200, 1], 0.5)
    assert same_partition(MCEMS(2, members=["ward", "single"], keep=2).fit(X).labels_, y)


@pytest.mark.parametrize("sizes", [[50, 50], [200, 30, 20], [40] * 5, [20] * 12])
def test_choosing_k(fast_backend, sizes):
    assert MCEMS().fit(blobs(sizes)[0]).n_clusters_ == len(sizes)


def test_max_clusters_bounds_the_choice():
    assert MCEMS(max_clusters=4).fit(blobs([20] * 8)[0]).n_clusters_ <= 4


@pytest.mark.parametrize(
    ("data", "least"),
    [
        (make_moons(300, noise=0.06, random_state=1), 0.99),
        (make_circles(300, noise=0.05, factor=0.4, random_state=1), 0.99),
        (load_iris(return_X_y=True), 0.7),
        ((scale(load_wine().data), load_wine().target), 0.7),
    ],
)
def test_shapes_and_real_data_with_the_same_defaults(fast_backend, data, least):
    X, y = data
    assert adjusted_rand_score(y, MCEMS(len(set(y))).fit(X).labels_) >= least


@pytest.mark.filterwarnings("ignore:X has only")
@pytest.mark.parametrize("options", [{}, {"linkage": "single"}, {"max_exact": 4}])
@given(
    X=arrays(int, st.tuples(st.integers(2, 24), st.integers(1, 2)), elements=st.integers(0, 5),
             fill=st.nothing()),
    share=st.floats(0, 1),
)  # fmt: skip
def test_exactly_k_clusters_and_copies_together(options, X, share):
    k = max(1, round(share * len(X)))
    model = MCEMS(k, random_state=0, **options).fit(X)
    n_distinct = len(np.unique(X, axis=0))
    assert model.n_clusters_ == len(set(model.labels_.tolist())) == min(k, n_distinct)
    assert len(np.unique(np.column_stack([X, model.labels_]), axis=0)) == n_distinct
    assert tree_gives_the_labels(model)


def test_too_few_distinct_rows_warn():
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        assert MCEMS(3).fit([[0.0], [1], [-0.0], [1]]).labels_.tolist() == [0, 1, 0, 1]
    assert MCEMS().fit(np.ones((5, 2))).labels_.tolist() == [0] * 5


@pytest.mark.parametrize("max_exact", [5000, 60])
@pytest.mark.parametrize(("factor", "offset"), [(1e30, 0), (1e-30, 0), (1, 1e9)])
def test_unit_and_origin_do_not_matter(fast_backend, factor, offset, max_exact):
    X = blobs([40, 40, 40], 8)[0]
    model = MCEMS(4, max_exact=max_exact, random_state=0)
    assert model.fit_predict(X * factor + offset).tolist() == model.fit_predict(X).tolist()


def test_kinds_of_input_give_the_same_clusters_and_stay_unchanged():
    X = blobs([20, 20, 20], 8)[0].round()
    X.flags.writeable = False
    expected = MCEMS(3).fit_predict(X).tolist()
    padded = np.column_stack([X, np.ones(60)])
    for data in X.tolist(), X.astype(int), X.astype(np.float16), np.asfortranarray(X), padded:
        assert MCEMS(np.int64(3)).fit_predict(data).tolist() == expected
    model = MCEMS(3).fit(pd.DataFrame(X, columns=list("abc")))
    assert model.feature_names_in_.tolist() == list("abc")


def test_wide_sparse_data():
    X, y = blobs([20, 20, 20])
    wide = scipy.sparse.hstack([X, scipy.sparse.random(60, 500, random_state=0)], format="csr")
    model = MCEMS(3).fit(wide)
    assert same_partition(model.labels_, y)
    assert model.n_features_in_ == 503


def test_representatives_find_a_small_cluster_that_the_draw_misses(fast_backend):
    X, y = blobs([5000, 5000, 4])
    assert same_partition(MCEMS(3, max_exact=200, random_state=0).fit(X).labels_, y)


def test_the_seed_fixes_the_representatives():
    X = np.random.default_rng(0).random((500, 2))
    runs = [MCEMS(5, max_exact=60, random_state=seed).fit_predict(X).tolist() for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_cophenetic_correlation_is_that_of_the_tree():
    X = blobs([20, 20, 20], 6)[0]
    model = MCEMS(3).fit(X)
    assert hierarchy.is_monotonic(model.linkage_)
    expected = hierarchy.cophenet(model.linkage_, pdist(X))[0]
    assert model.cophenetic_correlation_ == pytest.approx(expected, abs=1e-6)


def test_a_higher_merge_threshold_leaves_more_clusters():
    X = blobs([30, 30], 4)[0]
    models = [MCEMS(merge_threshold=threshold).fit(X) for threshold in (0, 0.05, 0.25)]
    assert 1 == models[0].n_clusters_ < models[1].n_clusters_ < models[2].n_clusters_
    assert all(map(tree_gives_the_labels, models))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_clusters": 11}, ValueError, "number of samples"),
        ({"n_clusters": 0}, ValueError, "at least 1"),
        ({"members": "ward"}, TypeError, "list of names"),
        ({"members": []}, ValueError, "at least one"),
        ({"members": ["median"]}, ValueError, "linkage must be"),
        ({"members": ["ward:cosine"]}, ValueError, "after the colon"),
        ({"keep": 10}, ValueError, "number of members"),
        ({"beta": 0}, ValueError, "beta"),
        ({"linkage": "ward"}, ValueError, "linkage"),
        ({"merge_threshold": 2}, ValueError, "merge_threshold"),
        ({"merge_threshold": 0.25, "n_clusters": 2}, ValueError, "n_clusters=None"),
        ({"max_clusters": 1}, ValueError, "max_clusters"),
        ({"max_exact": 1}, ValueError, "max_exact"),
    ],
)
def test_bad_parameters(options, error, message):
    with pytest.raises(error, match=message):
        MCEMS(**options).fit(blobs([5, 5])[0])


def test_an_exact_fit_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="Lower max_exact"):
        MCEMS(2, max_exact=10**6).fit(np.arange(10.0**6)[:, None])
