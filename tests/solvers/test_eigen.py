import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpuens.solvers.eigen import leading_eigenvectors

SPECTRA = {
    "small": np.linspace(1, 0, 20),
    "repeated": np.r_[np.ones(5), np.linspace(0.9, 0, 295)],
    "slow decay": np.linspace(1, 0, 300),
    "low rank": np.r_[1, 1, 0.5, np.zeros(297)],
    "identity": np.ones(300),
    "indefinite": np.r_[np.linspace(1, 0.6, 5), np.linspace(0.5, -1, 295)],
}


@pytest.mark.parametrize("spectrum", SPECTRA.values(), ids=SPECTRA)
def test_finds_the_leading_eigenpairs(backend, spectrum):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(len(spectrum),) * 2))[0]
    matrix = (rotation * spectrum) @ rotation.T
    on_device = backend.to_device(matrix, np.float32)
    found = leading_eigenvectors(lambda block: on_device @ block, len(matrix), 5, rng)
    values, vectors = map(backend.to_host, found)
    assert_allclose(values, spectrum[:5], atol=1e-5)
    assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-6)
    assert_allclose(matrix @ vectors, vectors * values, atol=1e-4)
