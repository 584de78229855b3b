"""A weight of 2 acts as a copied row, so the oracle is the same call on repeated rows."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_moons

import gpuens
from gpuens import ConsensusClustering
from gpuens.consensus.registry import METHODS
from gpuens.ensemble import chunked_table
from gpuens.generation import data
from gpuens.generation.registry import BASES
from gpuens.inputs import weights as weights_module
from gpuens.inputs.weights import check_sample_weight
from tests.examples import noisy_table, same_partition

RNG = np.random.default_rng(0)
# With no clusters to find, any difference in the work shows in the labels.
X = RNG.random((60, 3))
WEIGHTS = RNG.integers(1, 5, 60)
WITH_ZEROS = WEIGHTS - 1


def model(n_clusters=3, **parameters):
    return ConsensusClustering(n_clusters, **{"n_members": 6, "random_state": 0} | parameters)


def assert_acts_as_copies(weights, rows=X, **parameters):
    weighted = model(**parameters).fit(rows, sample_weight=weights)
    copies = np.repeat(np.arange(len(weights)), weights)
    repeated = model(**parameters).fit(rows[copies])
    assert_array_equal(weighted.ensemble_.labels[copies], repeated.ensemble_.labels)
    assert same_partition(weighted.labels_[copies], repeated.labels_)
    assert_allclose(weighted.confidence_[copies], repeated.confidence_, atol=1e-5)
    assert_array_equal(weighted.selected_members_, repeated.selected_members_)
    return weighted, repeated


@pytest.mark.parametrize("base", [*BASES, DBSCAN(0.25, min_samples=6)], ids=str)
def test_every_base(base):
    assert_acts_as_copies(WEIGHTS, base=base)


@pytest.mark.parametrize("selection", ["hybrid", "relief", "biweight"])
def test_selection(backend, selection):
    assert_acts_as_copies(WEIGHTS, base="kmeans", selection=selection, keep=3)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_row_of_weight_zero_is_only_labelled(form):
    rows = form(np.where(WITH_ZEROS[:, None] == 0, 3 * X, X))
    weighted, repeated = assert_acts_as_copies(WITH_ZEROS, rows)
    assert same_partition(weighted.labels_, repeated.predict(rows))
    assert_array_equal(weighted.predict(rows), weighted.labels_)


def test_a_row_of_weight_zero_stretches_no_range(backend):
    table = pd.DataFrame({"x": np.r_[np.arange(40) // 20, 1e9], "noise": RNG.random(41)})
    fitted = model(2, metric="gower", base="kmeans", k_range=(2, 2), sample_fraction=0.9)
    labels = fitted.fit_predict(table, sample_weight=np.arange(41) < 40)
    assert same_partition(labels[:40], table["x"][:40])


def test_copies_of_a_distance_matrixs_rows():
    labels = model(metric="precomputed", base="agglomerative").fit_predict(
        cdist(X, X), sample_weight=WEIGHTS
    )
    assert_array_equal(labels, model(base="agglomerative").fit_predict(X, sample_weight=WEIGHTS))


@pytest.mark.parametrize("method", METHODS)
def test_every_consensus_method(method):
    table = noisy_table([20] * 3, 7, noise=0.7, holes=0.1)[0]
    options = {"method": method, "random_state": 0}
    weighted = gpuens.combine(table, 3, sample_weight=WEIGHTS, **options)
    repeated = gpuens.combine(np.repeat(table, WEIGHTS, axis=0), 3, **options)
    assert_array_equal(np.repeat(weighted.labels, WEIGHTS), repeated.labels)


def test_combine_gives_rows_of_weight_zero_no_cluster_of_their_own(backend):
    table = [[9, 9, 1]] * 30 + [[0, 0, 0], [1, 1, 1]]
    labels = gpuens.combine(table, 2, sample_weight=[0] * 30 + [1, 1]).labels
    assert labels.tolist() == [0] * 30 + [1, 0]


def test_an_ensemble_keeps_its_weights(tmp_path):
    options = {"base": "kmeans", "random_state": 0}
    gpuens.save(gpuens.generate(X, 5, sample_weight=WEIGHTS, **options), tmp_path / "members")
    weighted = gpuens.load(tmp_path / "members").subset([0, 2])
    repeated = gpuens.generate(np.repeat(X, WEIGHTS, axis=0), 5, **options).subset([0, 2])
    assert_allclose(weighted.jaccard(), repeated.jaccard())
    assert_allclose(weighted.agreement(), repeated.agreement())


def three_spots():
    """Which two of three groups merge depends on which is light."""
    y = np.arange(300) % 3
    return np.c_[np.array([0, 10, 21])[y], np.zeros(300)] + RNG.normal(0, 0.5, (300, 2)), y


@pytest.mark.parametrize("scale", [1, 1e-3 * np.pi, 10**4, 1e300])
@pytest.mark.parametrize("holding", ["whole", "in pieces", "dask"])
def test_heavy_fractional_and_chunked_weights(scale, holding, monkeypatch):
    rows, y = three_spots()
    weights = scale * np.where(
        y == 2, 1, 50 + RNG.integers(9, size=300) * np.sqrt(2) ** (scale < 1)
    )
    if holding == "dask":
        rows = pytest.importorskip("dask.array").from_array(rows, (110, 2))
    elif holding == "in pieces":
        monkeypatch.setattr(data, "fits", lambda n_bytes: False)
    fitted = model(2, base="kmeans", k_range=(2, 2), max_fit_samples=2_000)
    assert same_partition(np.asarray(fitted.fit_predict(rows, sample_weight=weights)), y == 0)


def test_a_light_cluster_survives_weights_far_past_the_sample(fast_backend):
    rows, y = three_spots()
    weights = np.where(y == 2, 1, 10**5) * (np.arange(300) > 5)
    labels = model().fit_predict(rows, sample_weight=weights)
    assert same_partition(labels, y)


def test_wide_rows_are_not_held_once_for_each_copy(monkeypatch):
    monkeypatch.setattr(weights_module, "_MOST_COPIED_VALUES", 100)
    rows, y = three_spots()
    fitted = model(2, base=CountsRows(n_init=3), k_range=(2, 2), max_fit_samples=None)
    assert same_partition(fitted.fit_predict(rows, sample_weight=np.where(y == 2, 9, 900)), y == 0)
    assert CountsRows.most <= 9 * len(rows)


class CountsRows(KMeans):
    most = 0

    def fit(self, X, *arguments, **options):
        CountsRows.most = max(CountsRows.most, len(X))
        return super().fit(X, *arguments, **options)


def test_copying_every_row_alike_keeps_a_thin_shape_whole():
    rows, y = make_moons(400, noise=0.06, random_state=0)
    assert same_partition(model(2).fit_predict(rows, sample_weight=np.full(400, 30)), y)


@pytest.mark.parametrize("sample_rows", [20, 100])
def test_combine_on_dask(sample_rows, monkeypatch):
    monkeypatch.setattr(chunked_table, "SAMPLE_ROWS", sample_rows)
    table = np.repeat([[0, 0, 0], [1, 1, 1], [1, 1, 2]], 20, axis=0)
    weights = np.repeat([0, 3, 4], 20)
    lazy = pytest.importorskip("dask.array").from_array(table, (25, 3))
    fused = gpuens.combine(lazy, 2, sample_weight=weights, random_state=0)
    assert same_partition(np.asarray(fused.labels)[20:], table[20:, 2])
    whole = gpuens.combine(table, 2, sample_weight=weights).ensemble
    assert_allclose(fused.ensemble.jaccard()[1], whole.jaccard()[1])


@pytest.mark.parametrize(
    ("weights", "counts"),
    [([1, 1], None), ([0.01, 0.01], None), ([2, 2], [2, 2]), ([0.5, 0, 1.5], [1, 0, 3])],
)
def test_weights_as_counts(weights, counts):
    assert_array_equal(check_sample_weight(weights, len(weights)), counts)


@given(st.integers(0, 99), st.floats(-300, 300))
def test_fractions_keep_each_groups_share(seed, magnitude):
    weights = np.random.default_rng(seed).lognormal(0, 1, 2_000) * 10**magnitude
    counts, light = check_sample_weight(weights, 2_000), weights < np.median(weights)
    assert_allclose(counts[light].sum() / counts.sum(), weights[light].sum() / weights.sum(), 0.05)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(59), "60 in all"),
        (np.r_[1, -1, WEIGHTS[2:]], "row 1 has -1"),
        (np.r_[np.nan, WEIGHTS[1:]], "row 0 has nan"),
        (np.zeros(60), "zero"),
        (["heavy"] * 60, "numbers"),
        (9 * (np.arange(60) < 2), "n_clusters=3 is more"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        model().fit(X, sample_weight=weights)
