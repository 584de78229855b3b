"""Frames, and finding copies of rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuens.backend.interface import MAX_COORDINATE
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.frame import Frame


@pytest.mark.parametrize("order", ["C", "F"])
@given(st.integers(3, 400), st.sampled_from([1, 3, 200, 600]), st.floats(0, 0.999), st.booleans())
def test_a_frame_just_holds_the_farthest_value(backend, order, n, d, place, below):
    X = np.zeros((n, d), order=order)
    X.flat[int(place * X.size)] = -77 if below else 77
    points = backend.to_device(X)
    farthest = np.abs(backend.to_host(Frame.around(points, n).enter(points))).max()
    assert MAX_COORDINATE / 2 <= farthest <= MAX_COORDINATE


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(st.integers(1, 60), st.integers(1, 4), st.integers(0, 999))
def test_copies_are_the_equal_rows(backend, dtype, n, d, seed):
    values = np.array([0.0, -0.0, 1, -1, 2, np.nextafter(dtype(1), dtype(2))], dtype)
    points = np.random.default_rng(seed).choice(values, (n, d))
    rows = list(map(tuple, points.tolist()))
    distinct = list(dict.fromkeys(rows))
    point_of, firsts = distinct_points(backend.to_device(points))
    assert point_of.tolist() == [distinct.index(row) for row in rows]
    assert firsts.tolist() == [rows.index(row) for row in distinct]
