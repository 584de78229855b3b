import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuens import Ensemble
from gpuens.backend.interface import MAX_TRIALS, offsets_of
from tests import oracles
from tests.examples import random_table


@pytest.mark.parametrize("n_labels", [5, 255, 256, 70_000, 2**31 - 1])
@pytest.mark.parametrize("holes", [False, True])
def test_match_share_between_two_sets_of_rows(backend, n_labels, holes):
    # These ids differ only in their high bits, or equal a hole's code when narrowed.
    ids = np.array([0, n_labels // 2, (n_labels - 1) & 0xFF, n_labels - 1, -1], np.int32)
    table = np.random.default_rng(0).choice(ids[: 4 + holes], (100, 70))
    left, right = (backend.to_device(part.T.copy()) for part in (table[:33], table[33:]))
    ours = backend.to_host(backend.match_share(left, right, n_labels, holes))
    assert_allclose(ours, oracles.coassociation(table)[:33, 33:], atol=1e-7)


@pytest.mark.parametrize("largest", [3, 2**32, 2**50])
def test_weighted_overlap_is_exact(backend, largest):
    ensemble = Ensemble(np.c_[random_table(700, 3, 4, holes=0.1), np.arange(700) % 200])
    table, H = ensemble._table(), oracles.incidence(ensemble.labels).astype(np.int64)
    weights = np.random.default_rng(0).integers(0, largest, 700)
    for other in table.labels, table.labels.copy():
        ours = backend.overlap(
            table.labels, table.offsets, other, table.offsets, backend.to_device(weights)
        )
        assert_array_equal(backend.to_host(ours), H.T @ (H * weights[:, None]))


def test_overlap_adds_up_over_many_rows(backend):
    labels = random_table(70_001, 2, 3)
    ours = Ensemble(labels)._table().crossed_with(backend.to_device(labels[:, 1]), 3)
    expected = [np.bincount(labels[list(c), 1], minlength=3) for _, c in oracles.clusters(labels)]
    assert_array_equal(backend.to_host(ours), expected)


@pytest.mark.parametrize("width", [1, 16, 19, 131])
def test_products_with_the_incidence_matrix(backend, width):
    ensemble = Ensemble(random_table(301, 5, 7, holes=0.2))
    table, H = ensemble._table(), oracles.incidence(ensemble.labels)
    rng = np.random.default_rng(0)
    by_cluster, by_row = rng.normal(size=(H.shape[1], width)), rng.normal(size=(301, width))
    gathered = table.sum_over_clusters(backend.to_device(by_cluster))
    assert_allclose(backend.to_host(gathered), H @ by_cluster, atol=1e-5)
    scattered = table.sum_over_rows(backend.to_device(by_row))
    assert_allclose(backend.to_host(scattered), H.T @ by_row, atol=1e-5)


@pytest.mark.parametrize(("n", "d"), [(61, 3), (2301, 7)])
def test_seeding_is_greedy_kmeans_plus_plus(backend, n, d):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, d)).astype(np.float32)
    offsets, trials = offsets_of([1, 9, 5]), np.array([2, 4, MAX_TRIALS])
    weights = (rng.random((3, n)) * (rng.random((3, n)) < 0.8)).astype(np.float32)
    features, uniforms = np.ones((3, d), bool), rng.random((offsets[-1], MAX_TRIALS))
    features[1, 1] = False
    chosen = backend.seed_centres(
        *map(backend.to_device, (X, weights, features)), offsets, trials, uniforms
    )
    for member, ours in enumerate(np.split(backend.to_host(chosen), offsets[1:-1])):
        assert ours.tolist() == oracles.greedy_kmeans_plus_plus(
            X[:, features[member]].astype(float),
            weights[member].astype(float),
            uniforms[offsets[member] : offsets[member + 1]],
            trials[member],
        )


def test_a_launch_checks_its_arguments(cuda):
    kernel = cuda.cluster_matrices._TRIPLES
    square, weights = cuda.xp.ones((4, 4), np.float32), cuda.xp.ones(4, np.float32)
    for wrong in square.astype(np.float64), square[:, ::2], np.ones((4, 4), np.float32):
        with pytest.raises(
            TypeError, match="jaccard must be a C-contiguous device array of float32"
        ):
            kernel.launch((1, 1), 1024, wrong, weights, 4, square)
    with pytest.raises(OverflowError):
        kernel.launch((1, 1), 1024, square, weights, np.int64(2**31), square)
