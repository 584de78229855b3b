"""Each term of the evidence, against its definition, one cluster or one edge at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.evidence import measure, scores_of
from gpuens.generation.recipe.families import Proposal
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.profiles import Profiles

PROPOSALS = [
    Proposal("leiden", None, is_unmerged_fusion=True),
    Proposal("gmm", None),
    Proposal("kmeans", None),
]


def landscape_of(backend, X, counts):
    return Landscape(backend.to_device(X, np.float32), counts, 1, 3, 3, np.random.default_rng(0))


def touching_blobs(backend, d, most_copies):
    """Their landscape, and three partitions: the true one, slices, and a random one."""
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(3), [90, 50, 30])
    X = rng.normal(size=(170, d)) + 3.5 * np.eye(3, d)[y]
    slices = np.searchsorted(np.quantile(X[:, 0], [0.3, 0.9]), X[:, 0])
    labels = np.array([y, slices, rng.integers(3, size=170)], np.int32)
    return landscape_of(backend, X, rng.integers(1, most_copies + 1, 170)), labels


def clusters_of(backend, landscape, labels):
    """Each cluster's rows, with every copy written out."""
    rows = np.repeat(backend.to_host(landscape.principal()).astype(float), landscape.counts, axis=0)
    return [rows[np.repeat(labels, landscape.counts) == label] for label in range(labels.max() + 1)]


def shares_of(clusters):
    return np.array([len(rows) for rows in clusters]) / sum(map(len, clusters))


def explained_variance(clusters):
    within = shares_of(clusters) @ [rows.var(axis=0).sum() for rows in clusters]
    return 1 - within / np.concatenate(clusters).var(axis=0).sum()


def gaussian_fit(clusters):
    clusters = [rows[:, : tuning.AXES_FOR_FIT] for rows in clusters]
    shares, d = shares_of(clusters), clusters[0].shape[1]
    whole, *owns = (np.cov(rows.T, bias=True) for rows in (np.concatenate(clusters), *clusters))
    pooled, ridge = np.average(owns, 0, shares), 1e-4 * whole.diagonal().mean() * np.eye(d)
    fit = 0
    for rows, share, own in zip(clusters, shares, owns, strict=True):
        covariance = np.average([own, pooled], 0, [len(rows), d + 2])
        narrowing = np.linalg.det(whole + ridge) / np.linalg.det(covariance + ridge)
        fit += share * np.log(share * np.sqrt(narrowing))
    return fit


def cut_and_chance(backend, landscape, kernel, labels):
    weights, loops = map(backend.to_host, landscape.lists.with_masses(kernel))
    matrix = np.diag(loops.astype(float))
    np.put_along_axis(
        matrix, backend.to_host(landscape.lists.indices)[:, : weights.shape[1]], weights, 1
    )
    matrix /= matrix.sum()
    apart, strengths = labels[:, None] != labels, matrix.sum(axis=1)
    return matrix[apart].sum(), np.outer(strengths, strengths)[apart].sum()


def excess_mass(backend, landscape, labels):
    radii, heights = map(backend.to_host, landscape.sparsity(tuning.ROWS_FOR_DENSITY))
    others = labels[backend.to_host(landscape.lists.indices)[:, : heights.shape[1]]]
    shares = []
    for label in range(labels.max() + 1):
        inside = labels == label
        saddle = heights[inside[:, None] != (others == label)].min(initial=np.inf)
        densities, on_border = np.exp(-2.0 * radii[inside]), np.exp(-2.0 * saddle)
        shares.append(
            np.average((1 - on_border / densities).clip(0), weights=landscape.counts[inside])
        )
    return np.mean(shares)


def check_terms(landscape, labels, expected, weights):
    terms = measure(landscape, Profiles(landscape, labels), PROPOSALS)
    assert terms.keys() == expected.keys() == weights.keys()
    for name, values in expected.items():
        assert_allclose(terms[name], values, atol=1e-4, err_msg=name)
    scores = scores_of(landscape, labels, PROPOSALS)
    assert_allclose(scores, sum(weights[name] * expected[name] for name in weights), atol=1e-2)
    assert scores[0] > scores[1] > scores[2]


@pytest.mark.parametrize("most_copies", [1, 4])
def test_the_terms_in_few_dimensions(backend, most_copies):
    landscape, labels = touching_blobs(backend, 2, most_copies)
    partitions = [clusters_of(backend, landscape, own) for own in labels]
    kernel, shares = landscape.kernel("density-aware"), np.array([*map(shares_of, partitions)])
    excess = np.array([excess_mass(backend, landscape, own) for own in labels])
    expected = {
        "density-aware cut": np.sqrt(
            [cut_and_chance(backend, landscape, kernel, own)[0] for own in labels]
        ),
        "excess mass": excess,
        "evenness": -(shares * np.log(shares)).sum(axis=1) / np.log(3),
        "convexity": np.array([*map(explained_variance, partitions)]) * (1 - excess),
        "mixture": np.array([0, 1, 0]),
    }
    check_terms(landscape, labels, expected, tuning.WEIGHTS_IN_FEW_DIMENSIONS)


@pytest.mark.parametrize("most_copies", [1, 4])
def test_the_terms_in_many_dimensions(backend, most_copies):
    landscape, labels = touching_blobs(backend, 10, most_copies)
    partitions = [clusters_of(backend, landscape, own) for own in labels]
    kernel = landscape.lists.self_tuned(tuning.NEAREST_NEIGHBOURS)
    cuts, by_chance = np.transpose(
        [cut_and_chance(backend, landscape, kernel, own) for own in labels]
    )
    together = np.array([np.square(shares_of(each)).sum() for each in partitions])
    overlap, imbalance = 1 - max(map(explained_variance, partitions)), np.log(3 * together)
    nearest_cut = np.sqrt(cuts / by_chance + tuning.LUCKY_NODES / 170 / (1 - together))
    expected = {
        "nearest cut": nearest_cut,
        "gaussian fit": np.array([*map(gaussian_fit, partitions)]) / np.log(3),
        "imbalance": imbalance * overlap**2,
        "imbalance of large clusters": imbalance * overlap * 170 / 3 / tuning.LARGE_CLUSTER,
        "mixture": np.array([0, tuning.MIXTURE_DIMENSIONS / landscape.dimension, 0]),
        "unmerged fusion": np.array([overlap, 0, 0]),
    }
    check_terms(landscape, labels, expected, tuning.WEIGHTS_IN_MANY_DIMENSIONS)


@pytest.mark.parametrize(
    ("n_rare", "distance", "judged"),
    [(12, 30, [200, 100, 150]), (12, 4, [200, 100, 12]), (5, 30, [200, 100, 5])],
    ids=["remote", "near", "a few outliers"],
)
def test_only_a_remote_cluster_counts_as_one_of_usual_size(fast_backend, n_rare, distance, judged):
    y = np.repeat(np.arange(3, dtype=np.int32), [200, 100, n_rare])
    X = (
        np.random.default_rng(0).normal(size=(len(y), 2))
        + np.array([[0, 0], [3, 0], [0, distance]])[y]
    )
    landscape = landscape_of(fast_backend, X, np.ones(len(y), int))
    profiles = Profiles(landscape, y[None, np.unique(landscape.node_of, return_index=True)[1]])
    assert_allclose(profiles.shares, np.bincount(y) / len(y), rtol=1e-5)
    assert_allclose(profiles.judged_sizes(), np.divide(judged, sum(judged)), rtol=1e-5)


@pytest.mark.parametrize("dimension", [1, 2, 8])
def test_the_dimension_is_that_of_the_shape_and_not_of_the_table(fast_backend, dimension):
    rng = np.random.default_rng(0)
    X = rng.random((500, dimension)) @ np.linalg.qr(rng.normal(size=(20, dimension)))[0].T
    landscape = landscape_of(fast_backend, X, np.ones(500, int))
    assert landscape.dimension == pytest.approx(dimension, rel=0.25)
