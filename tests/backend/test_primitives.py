import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuens
from gpuens import Ensemble
from gpuens.backend.indexing import offsets_of
from gpuens.backend.interface import MAX_TRIALS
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
    table, H = ensemble.table.whole(), oracles.incidence(ensemble.labels).astype(np.int64)
    weights = np.random.default_rng(0).integers(0, largest, 700)
    for other in table.labels, table.labels.copy():
        ours = backend.overlap(
            table.labels, table.offsets, other, table.offsets, backend.to_device(weights)
        )
        assert_array_equal(backend.to_host(ours), H.T @ (H * weights[:, None]))


def test_overlap_adds_up_over_many_rows(backend):
    labels = random_table(70_001, 2, 3)
    ours = Ensemble(labels).table.whole().crossed_with(backend.to_device(labels[:, 1]), 3)
    expected = [np.bincount(labels[list(c), 1], minlength=3) for _, c in oracles.clusters(labels)]
    assert_array_equal(backend.to_host(ours), expected)


@pytest.mark.parametrize("width", [1, 16, 19, 131])
def test_products_with_the_incidence_matrix(backend, width):
    ensemble = Ensemble(random_table(301, 5, 7, holes=0.2))
    table, H = ensemble.table.whole(), oracles.incidence(ensemble.labels)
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


@pytest.mark.parametrize(("m", "k", "n_rows"), [(1, 3, 1), (7, 2, 70), (50, 9, 513), (270, 2, 40)])
def test_best_matches_are_the_first_to_share_the_most(backend, m, k, n_rows):
    labels = Ensemble(random_table(600, m, k, holes=0.2)).labels
    table, rows = Ensemble(labels).table.whole(), np.random.default_rng(0).permutation(600)[:n_rows]
    counts = ((labels[:, None] == labels[rows]) & (labels[rows] >= 0)).sum(axis=2)
    nearest, shared = backend.best_matches(table.labels, table.offsets, backend.to_device(rows))
    assert_array_equal(backend.to_host(nearest), counts.argmax(axis=1))
    assert_array_equal(backend.to_host(shared), counts.max(axis=1))


def test_row_keys_never_change(backend):
    def key(row):
        value = 0x2545F4914F6CDD1D
        for label in row:
            value = ((value + label) * 0x1E3779B97F4A7C15 + 2**63) % 2**64 - 2**63
            value ^= value >> 29
        return value

    labels = random_table(1100, 6, 4, holes=0.2).astype(np.int32)
    ours = backend.to_host(backend.hash_rows(backend.to_device(labels.T.copy())))
    assert ours.tolist() == [key(row) for row in labels.tolist()]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8, bool])
@pytest.mark.parametrize("order", ["C", "F"])
def test_entering_a_frame_shifts_scales_and_rounds(backend, dtype, order):
    X = (np.random.default_rng(0).random((37, 11)) * 200).astype(dtype, order)
    origin = np.linspace(0, 90, 11)
    ours = backend.enter_frame(backend.to_device(X), origin, 4.0, 1.5 * 2.0**52 / 8)
    assert_array_equal(backend.to_host(ours), np.round((X - origin) * 4 * 8) / 8)
    clipped = backend.enter_frame(backend.to_device(X), origin - 100, 2.0**80, 0.0)
    assert (backend.to_host(clipped) == 2.0**50).all()


def test_jobs_side_by_side_keep_the_back_end_and_can_nest(fast_backend):
    def inner(item):
        return item, gpuens.get_backend()

    def outer(item):
        return fast_backend.side_by_side(inner, [item, -item], 1e9)

    name, items = gpuens.get_backend(), range(1, 100)
    expected = [[(item, name), (-item, name)] for item in items]
    assert fast_backend.side_by_side(outer, items, 1e9) == expected
