"""Nearest neighbours against sorting every distance."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gpuens.solvers.neighbours import local_order, nearest_neighbours


def search(ops, points, k, queries=None):
    queries = None if queries is None else ops.to_device(queries, np.float32)
    indices, distances = nearest_neighbours(ops.to_device(points, np.float32), k, queries)
    assert (indices.dtype, distances.dtype) == (np.int32, np.float32)
    return ops.to_host(indices), ops.to_host(distances)


def all_distances(points, queries):
    table = cdist(points if queries is None else queries, points, "sqeuclidean")
    if queries is None:
        np.fill_diagonal(table, np.inf)
    return table


def assert_nearest(ops, points, k, queries=None):
    indices, distances = search(ops, points, k, queries)
    table = all_distances(points, queries)
    np.testing.assert_allclose(distances, np.sort(table)[:, :k], rtol=1e-5)
    np.testing.assert_allclose(distances, np.take_along_axis(table, indices, 1), rtol=1e-5)
    assert (np.diff(np.sort(indices)) > 0).all()
    steps = np.diff(distances)
    assert ((steps > 0) | ((steps == 0) & (np.diff(indices) > 0))).all()


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("n", "d", "k"), [(2, 1, 1), (270, 2, 3), (131, 9, 5), (40, 70, 39)])
def test_among_the_points(backend, n, d, k):
    assert_nearest(backend, normal(n, d), k)


@pytest.mark.parametrize("d", [3, 12])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (1100, 32), (600, 64), (300, 65), (150, 150)])
def test_for_other_queries(backend, n, d, k):
    assert_nearest(backend, normal(n, d), k, normal(11, d))


@pytest.mark.parametrize("d", [2, 5, 20])
def test_tight_groups_far_apart(fast_backend, d):
    points = normal(1500, d) * np.float32(0.01) + normal(5, d).repeat(300, axis=0) * 4000
    assert_nearest(fast_backend, points, 10)
    assert_nearest(fast_backend, points, 310, points[::5])


def test_a_large_offset_costs_no_accuracy(backend):
    points = normal(60, 6) * np.float32(0.01)
    points[::2] += 16000
    assert_nearest(backend, points, 4)


@pytest.mark.parametrize("noise", [0, 0.01, 1])
@pytest.mark.parametrize("offset", [0, 4000])
def test_wide_points_near_a_few_axes(fast_backend, noise, offset):
    # Without noise, distances along those axes are the whole, and rounding must not hide a point.
    points = normal(1300, 3) @ normal(3, 150) + np.float32(noise) * normal(1300, 150)
    points[::2] += offset
    assert_nearest(fast_backend, points, 7)
    assert_nearest(fast_backend, points[:700], 1, points[600:])


def test_more_queries_than_are_sorted_at_once(fast_backend):
    assert_nearest(fast_backend, normal(200, 4), 2, normal(45_001, 4))


@pytest.mark.parametrize("d", [2, 5])
def test_ties_go_to_the_lowest_index(backend, d):
    points = np.random.default_rng(0).integers(0, 2, (900, d))
    expected = np.argsort(all_distances(points, points[:9]), kind="stable")[:, :40]
    np.testing.assert_array_equal(search(backend, points, 40, points[:9])[0], expected)


@given(st.integers(2, 40), st.integers(1, 10), st.integers(0, 2**16), st.data())
def test_repeated_points(backend, n, d, seed, data):
    points = np.random.default_rng(seed).integers(0, 2, (n, d))
    assert_nearest(backend, points, data.draw(st.integers(1, min(n - 1, 8))))


def test_no_queries(backend):
    assert search(backend, normal(5, 4), 2, np.empty((0, 4)))[0].shape == (0, 2)


def test_impossible_requests():
    points = normal(5, 4)
    with pytest.raises(ValueError, match="n_neighbors=5 is more than the 4 points"):
        nearest_neighbours(points, 5)
    with pytest.raises(ValueError, match="3 features"):
        nearest_neighbours(points, 2, points[:, :3])


def test_a_local_order_keeps_neighbours_near(fast_backend):
    points = normal(9000, 2)
    order = fast_backend.to_host(local_order(fast_backend.to_device(points)))
    np.testing.assert_array_equal(np.sort(order), np.arange(9000))
    places = np.argsort(order)
    assert np.median(np.abs(places - places[search(fast_backend, points, 1)[0][:, 0]])) < 100
