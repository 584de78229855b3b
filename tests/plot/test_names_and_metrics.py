"""A DataFrame's names, and the metric, reach what is drawn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

import gpuens
from gpuens import plot
from tests.metrics.definitions import mixed_table, profiles

Figure = pytest.importorskip("matplotlib.figure").Figure
X, Y = profiles(30, d=3)
NAMES = [f"patient {i}" for i in range(30)]


def fitted(data, **options):
    return gpuens.ConsensusClustering(3, n_members=4, random_state=0, **options).fit(data)


def ticks(ax):
    return [tick.get_text() for tick in ax.get_xticklabels()]


def drawn(model, data, **options):
    ax = plot.scatter(model, data, ax=Figure().subplots(), **options)
    return np.asarray(ax.collections[0].get_offsets())


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(NAMES),
        pd.RangeIndex(30)[::-1],
        pd.date_range("2020", periods=30),
        pd.MultiIndex.from_product([["a", "b"], range(15)]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_the_index_is_kept_and_stored(index, tmp_path):
    gpuens.save(fitted(pd.DataFrame(X, index)), tmp_path / "model")
    model = gpuens.load(tmp_path / "model")
    assert_array_equal(model.sample_names_, index.to_numpy())
    assert list(model.ensemble_.subset([1]).to_frame().index) == list(index)


def test_an_index_that_only_counts_is_not_kept():
    assert fitted(pd.DataFrame(X)).sample_names_ is None


def test_the_heatmap_names_each_sample_under_its_own_cluster():
    model = fitted(pd.DataFrame(X, NAMES), metric="cosine")
    rows = [NAMES.index(name) for name in ticks(plot.heatmap(model, ax=Figure().subplots()))]
    assert sorted(rows) == list(range(30))
    assert np.count_nonzero(np.diff(model.labels_[rows])) == 2


def test_a_table_of_labels_keeps_both_kinds_of_name():
    table = pd.DataFrame({"leiden": Y, "ward": Y // 2}, NAMES)
    result = gpuens.combine(table, 3)
    assert sorted(ticks(plot.agreement(result, ax=Figure().subplots()))) == ["leiden", "ward"]
    assert set(ticks(plot.heatmap(result, ax=Figure().subplots()))) == set(NAMES)
    assert result.ensemble.subset([1]).to_frame().equals(table[["ward"]].astype(np.int32))


def test_scatter_keeps_the_distances_of_the_metric():
    # Centred rows of three values span a plane, so nothing is lost.
    points = drawn(fitted(X, metric="correlation"), X)
    assert_allclose(np.sort(pdist(points) ** 2 / 2), np.sort(pdist(X, "correlation")), atol=1e-5)
    distances = cdist(X[:, :2], X[:, :2])
    points = drawn(fitted(distances, metric="precomputed"), distances)
    assert_allclose(np.sort(pdist(points)) * distances.max(), np.sort(pdist(X[:, :2])), atol=1e-3)


def test_scatter_takes_a_mixed_table_and_draws_an_embedding_as_it_is():
    table = mixed_table(30, 0.05)[0]
    model = fitted(table, metric="gower")
    assert_array_equal(drawn(model, table), drawn(model.consensus_, table, metric="gower"))
    assert_array_equal(np.sort(drawn(model, X[:, :2]), axis=0), np.sort(X[:, :2], axis=0))
