"""Chameleon and MCEMS on data whose clusters are plain to see."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from benchmarks.separated import separated_problem
from gpuens import MCEMS, Chameleon
from gpuens.solvers.linkage import Tree
from tests.examples import same_partition


def noise(n, d):
    return np.random.default_rng(0).normal(size=(n, d))


def test_chameleon_is_exact_on_separated_problems(fast_backend):
    for seed in range(40):
        X, y = separated_problem(seed, max_rows=3000)
        assert same_partition(Chameleon(y.max() + 1, random_state=0).fit_predict(X), y), seed


@pytest.mark.parametrize("max_exact", [5000, 40])
@pytest.mark.parametrize("linkage", ["average", "complete"])
def test_mcems_is_exact_on_separated_problems(fast_backend, linkage, max_exact):
    for seed in range(25):
        X, y = separated_problem(seed, max_rows=500)
        k = y.max() + 1
        model = MCEMS(k, linkage=linkage, max_exact=max_exact, random_state=0).fit(X)
        assert same_partition(model.labels_, y), seed
        assert same_partition(Tree.from_scipy(model.linkage_).cut(k), y), seed


@pytest.mark.parametrize("model", [Chameleon(2), MCEMS(2, max_exact=500)], ids=repr)
@pytest.mark.parametrize(("n", "d", "n_moved"), [(5000, 2, 20), (1000, 10, 10), (10_000, 5, 100)])
def test_a_few_rows_moved_far_away_are_a_cluster(model, n, d, n_moved):
    X, moved = noise(n, d), np.arange(n) < n_moved
    X[moved, 0] += 50
    assert same_partition(model.set_params(random_state=0).fit_predict(X), moved)


@pytest.mark.parametrize("model", [Chameleon(2, random_state=0), MCEMS(2)], ids=repr)
def test_a_wild_value_is_no_cluster(model):
    groups = np.arange(300) % 2
    X = noise(300, 2) + 20 * groups[:, None]
    X[0, 0] = -999
    assert same_partition(model.fit_predict(X), groups)


def test_chameleon_finds_a_remote_group_with_fewer_rows_than_neighbours_beside_shapes():
    X, y = make_moons(3000, noise=0.05, random_state=0)
    labels = Chameleon(3, random_state=0).fit_predict(np.vstack([X, 10 + noise(12, 2) / 10]))
    assert adjusted_rand_score(labels, [*y, *[2] * 12]) == 1


def test_mcems_survives_rows_too_close_for_their_distances_to_be_resolved():
    groups = np.arange(90) % 3
    X = 1e7 * groups[:, None] + 1e-4 * noise(90, 4)
    assert same_partition(MCEMS(3).fit_predict(X), groups)


def test_one_kept_tree_does_not_blur_rings_that_the_others_agree_on():
    rng, ring = np.random.default_rng(0), np.arange(900) % 3
    angles, radii = rng.uniform(0, 2 * np.pi, 900), 3 + ring + rng.uniform(0, 0.2, 900)
    X = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    model = MCEMS(3, members=["single", "ward:path", "average"], keep=3)
    assert same_partition(model.fit_predict(X), ring)
