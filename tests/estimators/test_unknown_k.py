"""Finding the number of clusters, and confidence that does not depend on who found it."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from benchmarks.generated import easy_problem
from benchmarks.separated import separated_problem
from gpuens import MCEMS, ConsensusClustering, combine, generate
from gpuens.generation.recipe import number
from gpuens.generation.recipe.sheets import sheet_share
from gpuens.generation.recipe.summary import Summary
from gpuens.solvers.space import Space
from tests.examples import same_partition


def fit(X, seed=0, **options):
    return ConsensusClustering(random_state=seed, **options).fit(X)


@pytest.mark.parametrize(("n", "k"), [(300, 2), (1500, 30), (2000, 60), (2000, 100), (3000, 300)])
def test_blobs_are_counted_and_sure(fast_backend, n, k):
    X, y = make_blobs(n, 20, centers=k, random_state=1)
    model = fit(X)
    assert same_partition(model.labels_, y)
    assert np.median(model.confidence_) >= 0.95
    given = fit(X, n_clusters=k).confidence_
    assert np.median(model.confidence_) == pytest.approx(np.median(given), abs=0.03)


@pytest.mark.parametrize("k", [10, 100])
def test_tight_groups_of_five_rows(fast_backend, k):
    X, y = make_blobs(5 * k, 5, centers=k, cluster_std=0.02, random_state=0)
    assert same_partition(fit(X).labels_, y)


def test_rows_repeated_under_faint_noise_are_not_the_clusters(fast_backend):
    X, y = make_blobs(240, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    X = np.repeat(X, 8, axis=0) + np.random.default_rng(0).normal(0, 1e-5, (1920, 2))
    assert same_partition(fit(X).labels_, np.repeat(y, 8))


@pytest.mark.parametrize("seed", range(12))
def test_evenly_spaced_groups_that_lie_apart(fast_backend, seed):
    X, y = separated_problem(seed, max_rows=800, is_plain=True)
    assert same_partition(fit(X, seed).labels_, y)


@pytest.mark.parametrize(
    ("kind", "seed"), [("curves", 303), ("curves", 318), ("blobs", 306), ("textured", 302)]
)
def test_parts_that_no_edge_joins_are_neither_merged_nor_split(fast_backend, kind, seed):
    X, y = easy_problem(kind, seed, 2500)
    assert adjusted_rand_score(y, fit(X).labels_) > 0.99


def test_each_path_runs_on_each_back_end(backend):
    assert fit(make_moons(80, noise=0.02, random_state=0)[0], n_members=8).n_clusters_ == 2
    assert fit(np.random.default_rng(0).normal(size=(60, 8)), n_members=8).n_clusters_ == 1


def test_sheets_are_counted_on_each_back_end(backend):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    flags = (y[:, None] ^ (rng.random((60, 5)) < 0.15)).astype(float)
    X = scale(np.c_[flags, y + rng.normal(0, 0.4, 60)])
    summary = Summary.of_rows(*Space.fit(X), None, rng)
    landscape = summary.landscape(None, rng)
    assert sheet_share(summary.framed, landscape) == 1
    assert number.find_number(summary, landscape) == 2
    assert number._columns_go_together(summary, rng)
    independent = Summary.of_rows(*Space.fit(rng.permuted(X, axis=0)), None, rng)
    assert not number._columns_go_together(independent, rng)


@pytest.mark.parametrize("d", [2, 5, 30, 200])
@pytest.mark.parametrize("cloud", ["standard_normal", "random", "standard_exponential"])
def test_one_cloud_is_one_cluster(fast_backend, cloud, d):
    X = getattr(np.random.default_rng(d), cloud)((600, d))
    model = fit(X)
    assert model.n_clusters_ == 1
    assert not model.predict(X[:5]).any()


def test_the_steps_of_counts_are_not_clusters(fast_backend):
    assert fit(np.random.default_rng(0).poisson(3, (2000, 2))).n_clusters_ == 1


def test_a_few_distinct_rows_are_each_a_cluster(fast_backend):
    assert fit(np.repeat(np.eye(3), 20, axis=0)).n_clusters_ == 3


@pytest.mark.parametrize("seed", range(3))
def test_segments_are_not_split_by_idle_flags(fast_backend, seed):
    X, y = make_blobs(900, centers=7 * np.eye(3, 3).repeat(2, axis=1) / 2, random_state=seed)
    flags = np.random.default_rng(seed).random((900, 3)) < [0.2, 0.4, 0.5]
    assert adjusted_rand_score(y, fit(scale(np.c_[X, flags]), seed).labels_) > 0.9


@pytest.mark.parametrize(
    "options", [{"sample_fraction": 0.8}, {"feature_fraction": 0.8}, {"selection": "hybrid"}]
)
def test_the_number_holds_under_other_options(fast_backend, options):
    X, y = make_blobs(900, 20, centers=45, random_state=0)
    assert adjusted_rand_score(y, fit(X, n_members=12, **options).labels_) > 0.99


def test_the_ensemble_carries_the_number(fast_backend):
    X = make_blobs(600, 10, centers=7, random_state=0)[0]
    assert combine(generate(X, random_state=0), method="eac").n_clusters == 7


def test_mcems_looks_past_thirty_clusters(fast_backend):
    X, y = make_blobs(600, 12, centers=40, random_state=0)
    assert same_partition(MCEMS(random_state=0).fit_predict(X), y)
    assert MCEMS(max_clusters=10, random_state=0).fit(X).n_clusters_ <= 10
