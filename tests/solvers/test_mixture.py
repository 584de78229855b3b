import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from gpuens.solvers import mixture
from gpuens.solvers.mixture import MixtureShape, fit_mixture


def overlapping(sizes, d):
    """Centred Gaussians of different shapes, and a start whose labels are a third random."""
    rng = np.random.default_rng(0)
    shapes = np.eye(d) + rng.normal(0, 0.4, (len(sizes), d, d))
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = (
        np.einsum("ni,nij->nj", rng.normal(size=(len(y), d)), shapes[y])
        + 2 * np.eye(d)[y % d] * y[:, None]
    )
    start = np.where(rng.random(len(y)) < 1 / 3, rng.integers(len(sizes), size=len(y)), y)
    return X - X.mean(axis=0), start


def fit(backend, X, start, shape, masses=None):
    masses = np.ones(len(X)) if masses is None else masses
    return fit_mixture(*(backend.to_device(each, np.float32) for each in (X, masses)), start, shape)


def literal_em(X, masses, start, shape):
    n_full, n_rest = shape.n_full_axes, X.shape[1] - shape.n_full_axes
    shares, prior = np.eye(start.max() + 1)[start], shape.pooling * (n_full + 2)
    for _ in range(shape.max_iter):
        weights = shares.T * masses
        totals = weights.sum(axis=1)
        owns = [np.cov(X.T, aweights=each, bias=True) for each in weights]
        pooled = np.average(owns, axis=0, weights=totals)
        ridge = 1e-3 * pooled.diagonal()[:n_full].mean() * np.eye(n_full)
        logs = []
        for weight, total, own in zip(weights, totals, owns, strict=True):
            shrunk = (total * own + prior * pooled) / (total + prior)
            rest = shrunk.diagonal()[n_full:].sum() / max(1, n_rest) * np.eye(n_rest)
            covariance = block_diag(shrunk[:n_full, :n_full] + ridge, rest)
            logs.append(
                np.log(total) + multivariate_normal(weight @ X / total, covariance).logpdf(X)
            )
        shares = softmax(np.transpose(logs), axis=1)
    return shares


@pytest.mark.parametrize(
    "shape",
    [MixtureShape(5, 0, 1), MixtureShape(2, 0, 4), MixtureShape(3, 30, 4), MixtureShape(5, 1e9, 3)],
    ids=str,
)
def test_each_step_is_that_of_literal_em(backend, shape, monkeypatch):
    monkeypatch.setattr(mixture, "_TOLERANCE", 0)
    X, start = overlapping([200, 100, 50], 5)
    masses = np.random.default_rng(1).choice([1, 1, 6], len(X))
    shares, labels = literal_em(X, masses, start, shape), fit(backend, X, start, shape, masses)
    assert (shares[np.arange(len(X)), labels] > shares.max(axis=1) - 2e-3).all()


def test_a_fit_on_thinned_components_ends_where_scikit_learn_does(fast_backend):
    X, _ = overlapping([9000, 1500, 500], 3)
    start = GaussianMixture(3, random_state=0, n_init=2, tol=1e-5).fit_predict(X)
    assert adjusted_rand_score(start, fit(fast_backend, X, start, MixtureShape(3, 0, 50))) > 0.95


def test_components_on_a_point_or_a_line_survive(backend):
    line = np.outer(np.linspace(-1, 1, 30), [1, 1, 0]) + 5
    X = np.r_[np.zeros((30, 3)), line, [[-9, 0, 4]]]
    start = np.repeat([0, 1, 2], [30, 30, 1])
    assert (fit(backend, X - X.mean(axis=0), start, MixtureShape(2, 0, 20)) == start).all()


@pytest.mark.parametrize("thickness", [0, 1e-4, 5e-3])
def test_axes_with_hardly_any_spread_favour_no_component(backend, thickness):
    rng, start = np.random.default_rng(0), np.arange(600) % 3
    X = np.c_[rng.normal(5 * start - 5), rng.normal(size=600), rng.normal(0, thickness, (600, 45))]
    shape = MixtureShape(2, 1, 30)
    assert (fit(backend, X, start, shape) == fit(backend, X[:, :2], start, shape)).mean() > 0.99
