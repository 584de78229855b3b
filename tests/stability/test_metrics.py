"""`choose_k` and its references under each metric."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph

from gpuens import choose_k
from tests.examples import same_partition

pytestmark = pytest.mark.usefixtures("fast_backend")
GROUPS = np.arange(90) % 3


def choose(X, metric, **options):
    return choose_k(X, range(2, 6), metric=metric, random_state=0, **options)


@pytest.mark.parametrize(
    ("metric", "baseline"), [("correlation", 1000), ("spearman", 10), ("cosine", 0)]
)
def test_profiles_with_their_own_gain_and_baseline(metric, baseline):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3, 60))[GROUPS] + rng.standard_normal((90, 60))
    X = X * rng.lognormal(size=(90, 1)) + baseline * rng.standard_normal((90, 1))
    choice = choose(X, metric)
    assert choice.best_k == 3
    assert same_partition(choice.labels(), GROUPS)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("scales", [[1, 1], [5, 1, 1], [1] * 40])
def test_a_cloud_that_the_metric_bends_has_no_clusters(metric, scales):
    X = np.random.default_rng(0).standard_normal((200, len(scales))) * scales
    assert choose(X, metric).best_k == 1


def test_sparse_rows_under_cosine():
    rng = np.random.default_rng(0)
    rates = 0.02 + 0.3 * (np.arange(600) % 3 == GROUPS[:, None])
    assert same_partition(choose(csr_array(rng.poisson(rates)), "cosine").labels(), GROUPS)


def test_categories_are_clusters_only_if_they_go_with_something():
    rng = np.random.default_rng(0)
    kinds = np.array(list("xyz"))
    table = pd.DataFrame({name: rng.choice(kinds, 90) for name in "ab"})
    table["size"] = rng.exponential(size=90)
    assert choose(table.mask(rng.random(table.shape) < 0.05), "gower").best_k == 1
    table = table.assign(a=kinds[GROUPS], b=kinds[2 - GROUPS], size=table["size"] + 5 * GROUPS)
    assert same_partition(choose(table, "gower").labels(), GROUPS)


@pytest.mark.parametrize(
    "distances",
    [
        lambda X: cdist(X, X),
        lambda X: cdist(X, X, "cityblock"),
        lambda X: kneighbors_graph(X, 15, mode="distance"),
    ],
    ids=["euclidean", "manhattan", "graph"],
)
def test_precomputed(distances):
    X, y = make_blobs(120, centers=10 * np.eye(3), random_state=0)
    assert same_partition(choose(distances(X), "precomputed").labels(), y)
    cloud = np.random.default_rng(0).standard_normal((120, 2))
    assert choose(distances(cloud), "precomputed").best_k == 1


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_a_clusterer_of_distances_gets_rows_and_columns_drawn_together(metric):
    X, y = make_blobs(60, centers=20 * np.eye(3), random_state=0)
    base = AgglomerativeClustering(metric="precomputed", linkage="average")
    assert same_partition(choose(cdist(X, X), metric, base=base, n_resamples=8).labels(), y)
