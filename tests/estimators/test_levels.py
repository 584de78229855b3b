"""Levels and cuts, which are nested with the labels."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cut_tree, is_valid_linkage
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs

import gpuens
from gpuens import ConsensusClustering
from gpuens.consensus import hierarchy
from tests.examples import same_partition

SUBTYPES = np.arange(540) % 9
TYPES = SUBTYPES // 3
X = np.c_[40 * np.eye(3)[TYPES], 9 * np.eye(3)[SUBTYPES % 3]]
X += np.random.default_rng(0).normal(size=X.shape)


def is_nested(fine, coarse):
    return len(set(zip(fine, coarse, strict=True))) == len(set(fine))


@pytest.fixture(scope="module")
def model():
    with gpuens.use_backend("numpy"):
        return ConsensusClustering(random_state=0).fit(X)


@pytest.mark.parametrize("k", [None, 3, 9])
def test_types_and_subtypes_are_both_levels(fast_backend, k):
    fitted = ConsensusClustering(k, random_state=0).fit(X)
    levels = fitted.levels_
    assert 2 <= len(levels) <= 6
    for wanted in TYPES, SUBTYPES, fitted.labels_:
        assert any(same_partition(level, wanted) for level in levels)
    assert all(
        is_nested(fine, coarse) and fine.max() > coarse.max() for coarse, fine in pairwise(levels)
    )


@pytest.mark.parametrize("base", ["auto", "kmeans"])
@pytest.mark.parametrize("centres", [20 * np.eye(6), [[0, 0], [20, 0], [10, 17.3]]])
def test_equal_blobs_have_one_level(fast_backend, base, centres):
    blobs = make_blobs(900, centers=centres, random_state=0)[0]
    fitted = ConsensusClustering(len(centres), base=base, random_state=0).fit(blobs)
    assert len(fitted.levels_) == 1


@settings(max_examples=15, deadline=None, derandomize=True)
@given(k=st.integers(1, 25), seed=st.integers(0, 99))
def test_a_cut_and_its_predictions_are_nested(model, k, seed):
    cut, new = model.cut(k), np.random.default_rng(seed).uniform(-5, 45, (200, 6))
    assert cut.n_clusters_ == cut.n_clusters == len(set(cut.labels_)) == len(cut.stability_) == k
    for pair in (cut.labels_, model.labels_), (cut.predict(new), model.predict(new)):
        assert is_nested(*(pair if k > model.n_clusters_ else pair[::-1]))
    labels, confidence = cut.predict_with_confidence(X)
    assert_array_equal(labels, cut.labels_)
    assert_allclose(confidence, cut.confidence_, atol=1e-5)
    assert_allclose(cut.score_outliers(X), model.outlier_scores_, atol=1e-5)
    assert cut.memberships_.shape == (len(X), k)
    assert any(level is cut.labels_ for level in cut.levels_)


def test_a_cut_at_a_real_level_is_sure_and_leaves_the_model_alone(model):
    before = model.labels_.copy()
    for wanted in TYPES, SUBTYPES:
        cut = model.cut(wanted.max() + 1)
        assert same_partition(cut.labels_, wanted)
        assert np.median(cut.confidence_) > 0.9
    assert_array_equal(model.labels_, before)
    assert model.n_clusters is None


def test_the_linkage_is_the_tree_of_the_cuts(model):
    assert is_valid_linkage(model.linkage_)
    for k in 2, 3, 9:
        assert same_partition(cut_tree(model.linkage_, k)[:, 0], model.cut(k).labels_)


@pytest.mark.parametrize(
    "options",
    [
        {"base": "kmeans"},
        {"base": "kmeans", "sample_fraction": 0.7, "method": "eac"},
        {"base": DBSCAN(eps=3)},
        {"selection": "hybrid"},
    ],
)
def test_any_base_merges_the_nearest_clusters_first(backend, options):
    fitted = ConsensusClustering(9, n_members=8, random_state=0, **options).fit(X[:180])
    cut, is_labelled = fitted.cut(3), fitted.labels_ >= 0
    assert_array_equal(cut.labels_ >= 0, is_labelled)
    assert same_partition(cut.labels_[is_labelled], TYPES[:180][is_labelled])
    assert is_nested(fitted.predict(X), cut.predict(X))


def test_representatives_keep_the_cuts_nested(backend, monkeypatch):
    monkeypatch.setattr(hierarchy, "_N_LEAVES", 40)
    noise = np.random.default_rng(0).normal(size=(500, 4))
    fitted = ConsensusClustering(4, base="kmeans", n_members=10, random_state=0).fit(noise)
    assert is_nested(fitted.cut(11).labels_, fitted.labels_)
    assert is_nested(fitted.labels_, fitted.cut(2).labels_)
    assert is_nested(fitted.cut(11).predict(2 * noise[::-1]), fitted.predict(2 * noise[::-1]))


def test_a_cut_is_stored_cloned_and_cut_again(model, tmp_path):
    cut = model.cut(5)
    gpuens.save(cut, tmp_path / "cut")
    for twin in gpuens.load(tmp_path / "cut"), pickle.loads(pickle.dumps(cut)):
        assert_array_equal(twin.predict(X + 0.1), cut.predict(X + 0.1))
        assert_array_equal(twin.levels_, cut.levels_)
        assert_array_equal(twin.cut(3).labels_, model.cut(3).labels_)
    assert clone(cut).fit(X).n_clusters_ == 5


def test_a_refit_forgets_the_tree(model):
    fitted = clone(model).fit(X)
    assert len(fitted.levels_[0]) == len(X)
    assert len(fitted.fit(X[:90]).levels_[0]) == 90


def test_bad_cuts(model):
    with pytest.raises(ValueError, match="n_clusters"):
        model.cut(0)
    with pytest.warns(Warning, match="distinct"):
        assert model.cut(len(X)).n_clusters_ < len(X)
