"""The projection of sparse data against a dense SVD."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

from gpuens.solvers import sparse_projection
from gpuens.solvers.space import Space


def sparse_table(n, d, density=0.1):
    rng = np.random.default_rng([n, d])
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < density)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e30])
@pytest.mark.parametrize(("n", "used"), [(2, 130), (12, 130), (150, 7)])
def test_distances_survive_whole_below_a_rank_of_100(backend, n, used, unit):
    X = np.zeros((n, 400))
    X[:, 3 : 3 + 3 * used : 3] = sparse_table(n, used, 0.4)
    projected = backend.to_host(Space.fit(csr_array(X * unit))[1]) / unit
    assert_allclose(pdist(projected), pdist(X), atol=1e-4)


@pytest.mark.parametrize("offset", [0, 1e3, 1e9])
def test_the_leading_singular_values_are_found(fast_backend, offset):
    X = sparse_table(900, 500) * 0.98 ** np.arange(500)
    X[:, -1] = offset + np.arange(900) % 2
    axes = Space.fit(csr_array(X))[0].sparse_axes.astype(float)
    assert_allclose(axes.T @ axes, np.eye(100), atol=1e-5)
    projected = fast_backend.to_host(Space.fit(csr_array(X))[1]).astype(float)
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    found = np.linalg.svd(projected - projected.mean(axis=0), compute_uv=False)
    assert_allclose(found[:60], expected[:60], rtol=0.01)


def test_a_row_projects_alike_in_any_company(backend, monkeypatch):
    X = csr_array(sparse_table(40, 150) * np.logspace(-3, 3, 40)[:, None])
    axes = np.linalg.qr(sparse_table(150, 20, 1))[0]
    whole = backend.to_host(Space(axes).read(X))
    assert_allclose(whole, X @ axes, atol=1e-9)
    assert_array_equal(backend.to_host(Space(axes).read(X[3:5])), whole[3:5])
    monkeypatch.setattr(sparse_projection, "_PROJECTED_ROWS", 7)
    assert_array_equal(backend.to_host(Space(axes).read(X)), whole)


def test_the_axes_of_many_rows_come_from_all_over_them(fast_backend, monkeypatch):
    monkeypatch.setattr(sparse_projection, "_MAX_AXES_ROWS", 200)
    X = np.repeat(np.eye(4, 300), 500, axis=0)
    projected = fast_backend.to_host(Space.fit(csr_array(X))[1])
    assert_allclose(pdist(projected[::500]), np.sqrt(2), rtol=1e-5)


def test_nothing_but_zeros(backend):
    projected = backend.to_host(Space.fit(csr_array((5, 200)))[1])
    assert_array_equal(projected, np.zeros((5, 1)))
