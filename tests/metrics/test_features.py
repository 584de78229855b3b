"""Distances between a space's features are the metric's, as SciPy or a literal oracle has them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from gpuens.backend import to_host
from gpuens.solvers.metrics import gower, matrix
from gpuens.solvers.space import Space
from tests.metrics.definitions import ANGLES, angle_distances, gower_distances, mixed_table

RNG = np.random.default_rng(0)
POINTS = RNG.exponential(size=(70, 7))


def measured(X, metric, new=None):
    """From the new rows, or else the fitted ones, to the fitted ones."""
    space, features = Space.fit(X, metric)
    others = to_host(features if new is None else space.read(new), float)
    return space.distances(cdist(others, to_host(features, float), "sqeuclidean"))


@pytest.fixture
def _as_if_large(monkeypatch):
    monkeypatch.setattr(gower, "MAX_LANDMARKS", 0)


@pytest.mark.parametrize("metric", ANGLES)
def test_angles_are_scipys(backend, metric):
    X = POINTS.round(1)
    expected = angle_distances(X[50:], X[:50], metric)
    assert_allclose(measured(X[:50], metric, X[50:]), expected, atol=1e-12)


@pytest.mark.parametrize("metric", ANGLES)
@given(arrays(np.int64, (6, 4), elements=st.integers(-2, 2)), st.sampled_from([1e-200, 0.1, 1e200]))
def test_angles_with_ties_any_scale_and_rows_that_have_no_direction(metric, X, scale):
    with np.errstate(invalid="ignore"):
        expected = angle_distances(X, X, metric)
    is_blank = ~X.any(axis=1) if metric == "cosine" else np.ptp(X, axis=1) == 0
    expected[is_blank], expected[:, is_blank] = 1, 1
    expected[np.ix_(is_blank, is_blank)] = 0
    for form in np.asarray, scipy.sparse.csr_array:
        assert_allclose(measured(form(X * scale), metric), expected, atol=1e-12)


@pytest.mark.parametrize("metric", ANGLES)
def test_wide_sparse_rows_are_exact_while_the_axes_span_them(backend, metric):
    rng = np.random.default_rng(1)
    X = rng.integers(-3, 6, (20, 300)) * (rng.random((20, 300)) < 0.1)
    expected, sparse = angle_distances(X, X, metric), scipy.sparse.csr_array(X)
    assert_allclose(measured(sparse, metric), expected, atol=1e-4)
    assert_allclose(measured(sparse, metric, X), expected, atol=1e-4)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_gower_is_exact_on_a_small_table(backend, missing):
    table = mixed_table(70, missing, loyalty=0.3)[0]
    fitted, new = table[:50], table[50:].copy()
    new.loc[50, ["town", "income"]] = "Derry", -1e6
    assert_allclose(measured(fitted, "gower"), gower_distances(fitted, fitted), atol=1e-7)
    found, expected = measured(fitted, "gower", new), gower_distances(new, fitted)
    assert_array_equal(found.argmin(axis=1), np.nanargmin(expected, axis=1))
    assert_allclose(found[expected >= 0], expected[expected >= 0], atol=0.05 if missing else 1e-7)


@given(arrays(float, (7, 3), elements=st.sampled_from([0, 1, 2.5, 7, np.nan])))
def test_gower_with_copies_constant_columns_and_empty_rows(cells):
    table = pd.DataFrame(cells).astype({2: "category"})
    expected = gower_distances(table, table)
    is_defined = ~np.isnan(expected)
    assert_allclose(measured(table, "gower")[is_defined], expected[is_defined], atol=1e-5)


@pytest.mark.usefixtures("_as_if_large")
def test_gower_on_a_large_table_is_exact_on_few_values_and_else_a_little_short(backend):
    table = mixed_table(120, loyalty=0.3)[0]
    errors = measured(table, "gower") - gower_distances(table, table)
    assert -0.01 < errors.min() < errors.max() < 1e-6
    table = table.drop(columns=["income", "dose"]).assign(visits=table["visits"] // 2)
    new = table[:3].assign(town="Derry", visits=[-5, 1, 99])
    assert_allclose(measured(table, "gower", new), gower_distances(new, table), atol=1e-6)


@pytest.mark.usefixtures("_as_if_large")
def test_gaps_in_a_large_table_leave_rows_among_their_kind(backend):
    table, y = mixed_table(120, 0.15, loyalty=1)
    found = measured(table, "gower") + 9 * np.eye(120)
    assert_array_equal(y[found.argmin(axis=1)], y)


def test_gower_reads_dates_orders_and_nullable_types_as_numbers():
    steps = np.array([0, 1, 3, 4, 2])
    table = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(steps, "D"),
            "wait": pd.to_timedelta(steps, "ms"),
            "grade": pd.Categorical.from_codes(steps, list("edcba"), ordered=True),
            "count": pd.array([0, 1, 3, 4, None], "Int64"),
            "boxed": steps.astype(object),
        }
    )
    assert_allclose(measured(table, "gower"), np.abs(steps[:, None] - steps) / 4, atol=1e-7)


def test_a_category_is_the_same_whatever_type_a_gap_gives_its_column():
    fitted = pd.DataFrame({"code": pd.Categorical([1, 2]), "flag": [True, False]})
    new = pd.DataFrame({"code": [2.0, np.nan], "flag": [None, True]})
    assert measured(fitted, "gower", new).argmin(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("name", ["euclidean", "cityblock", "cosine", "chebyshev", "braycurtis"])
def test_a_matrix_keeps_its_distances_and_new_rows_their_order(backend, name):
    X = np.r_[POINTS[:3], POINTS]
    given, new = cdist(X[:60], X[:60], name), cdist(X[60:], X[:60], name)
    assert_allclose(measured(given, "precomputed"), given, atol=1e-6)
    found = measured(given, "precomputed", new)
    assert_array_equal(found.argsort(kind="stable"), new.argsort(kind="stable"))


def test_past_the_landmarks_euclidean_distances_stay_exact(backend, monkeypatch):
    monkeypatch.setattr(matrix, "MAX_LANDMARKS", 20)
    given = cdist(POINTS, POINTS).astype(np.float32)
    assert_allclose(measured(given, "precomputed"), given, atol=1e-4)
