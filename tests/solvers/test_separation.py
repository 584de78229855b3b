"""The farthest-first traversal, and clusters that lie plainly apart."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import gpuens
from benchmarks.separated import separated_problem
from gpuens.solvers import separation, traversal
from gpuens.solvers.frame import Frame


def framed(X):
    X = gpuens.backend.active().to_device(np.asarray(X, float))
    return Frame.around(X, len(X)).enter(X)


def separate(X, k, counts=None):
    labels = separation.separated_clusters(framed(X), k, counts)
    return None if labels is None else gpuens.backend.active().to_host(labels)


def test_the_generated_problems_are_separated_and_often_only_just():
    ratios = []
    for seed in range(150):
        X, y = separated_problem(seed, max_rows=400)
        distances, between = pdist(X), pdist(y[:, None]) > 0
        assert len(X) <= 400
        assert np.bincount(y).min() >= 10
        assert distances[between].min() > 1.009 * distances[~between].max()
        ratios.append(distances[~between].max() / distances[between].min())
    assert np.mean(np.array(ratios) > 0.95) > 0.3


@pytest.mark.parametrize(("count", "floor"), [(40, 0.0), (200, 3e7)])
def test_the_batched_traversal_is_the_plain_one(backend, monkeypatch, count, floor):
    monkeypatch.setattr(traversal, "_POOL", 16)
    points = framed(np.random.default_rng(0).normal(size=(200, 3)))
    squares = cdist(*[backend.to_host(points)] * 2, "sqeuclidean")
    expected = [0]
    while len(expected) <= count and squares[expected].min(axis=0).max() > floor:
        expected.append(squares[expected].min(axis=0).argmax())
    start = traversal.squares_to_nearest(points[:1], points)
    assert len(expected) > 5
    assert traversal.farthest_first(points, start, count, floor).tolist() == expected[1:]


def test_the_traversal_picks_no_copies():
    points = framed(np.tile(np.arange(7.0), 200)[:, None])
    picks = traversal.farthest_first(points, traversal.squares_to_nearest(points[:1], points), 50)
    assert sorted(picks % 7) == [1, 2, 3, 4, 5, 6]


def test_every_separated_problem_is_solved(fast_backend):
    for seed in range(100):
        X, y = separated_problem(seed, max_rows=3000)
        assert adjusted_rand_score(y, separate(X, y.max() + 1)) == 1, seed


@pytest.mark.parametrize("wild", [[], [-999], [-999, -999, 5000, 1e7]])
def test_a_few_outliers_join_the_nearest_cluster(backend, wild):
    noise = np.random.default_rng(0).uniform(size=60)
    X = np.concatenate([noise + np.repeat([0, 2.1], 30), wild])[:, None]
    assert separate(X, 2).tolist() == [0] * 30 + [1] * 30 + [int(value > 0) for value in wild]


def test_copies_count_as_rows(backend):
    X = [[0], [10], [100]]
    assert separate(X, 2, np.array([9, 9, 9])).tolist() == [0, 0, 1]
    assert separate(X, 2, backend.to_device(np.array([9, 9, 1]))).tolist() == [0, 1, 1]


def unseparated():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(5000, 2))
    yield from (cloud, np.vstack([cloud, [[99, 99]]]), rng.normal(size=(500, 300)))
    yield from (cloud + 4 * rng.integers(2, size=(5000, 1)), np.linspace(0, 1, 5000)[:, None])
    yield from (make_moons(3000, random_state=0)[0], make_circles(3000, factor=0.4)[0])
    yield from (np.zeros((50, 2)), rng.integers(30, size=(20_000, 1)), cloud[:6])


@pytest.mark.parametrize("k", [2, 3, 8])
def test_connected_data_is_refused(k):
    for X in unseparated():
        assert separate(X, k) is None


def test_a_cloud_is_refused_after_a_few_picks():
    points = framed(np.random.default_rng(0).normal(size=(20_000, 30)))
    assert len(separation._pick(points, 300)) < 10
