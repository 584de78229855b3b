import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import make_blobs, make_circles

import gpuens
from gpuens.progress import verbosity
from gpuens.stability import resampling
from gpuens.stability.choose_k import choose_k
from tests import oracles
from tests.examples import same_partition


def blobs(k, n=150, d=None, spacing=8):
    return make_blobs(n, centers=spacing * np.eye(k, d or k), random_state=0)


@pytest.fixture(scope="module")
def three():
    with gpuens.use_backend("numpy"):
        X, y = blobs(3, 90)
        return X, y, choose_k(X, range(2, 6), random_state=0)


def test_whole_job_on_each_back_end_opens_on_the_cpu(backend, monkeypatch):
    monkeypatch.setattr("gpuens.stability.tuning.ROUNDS", (3,))
    monkeypatch.setattr("gpuens.stability.tuning.MAX_FIT_ROWS", 30)
    monkeypatch.setattr("gpuens.stability.tuning.FIT_ROWS_PER_CLUSTER", 1)
    X, y = blobs(2, 36, 14, spacing=500)
    choice = choose_k(backend.to_device(X), [2], n_resamples=4, random_state=0)
    assert choice.best_k == 2
    assert same_partition(choice.labels(), y)
    assert choice.cluster_consensus().min() > 0.9
    with gpuens.use_backend("numpy"):
        copy = pickle.loads(pickle.dumps(choice))
        assert copy.table.equals(choice.table)
        assert_allclose(copy.item_consensus(), choice.item_consensus())


@pytest.mark.parametrize(("k", "d"), [(2, 2), (5, 8), (9, 40), (4, 1500)])
def test_finds_separated_blobs(fast_backend, k, d):
    X, y = blobs(k, 180, d, spacing=14 if d > 100 else 8)
    choice = choose_k(X, range(2, 11), random_state=0)
    assert choice.best_k == k
    assert same_partition(choice.labels(), y)


def test_finds_a_close_pair_far_from_the_rest(fast_backend):
    X, _ = make_blobs(300, centers=[[0, 0], [9, 0], [200, 0]], random_state=0)
    assert choose_k(X, range(2, 6), random_state=0).best_k == 3


@pytest.mark.parametrize("shape", [(200, 2), (150, 12), (50, 1000)])
@pytest.mark.parametrize("kind", ["independent", "correlated", "uniform"])
def test_noise_has_no_clusters(fast_backend, shape, kind):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=shape) if kind == "uniform" else rng.standard_normal(shape)
    choice = choose_k(X.cumsum(axis=1) if kind == "correlated" else X, range(2, 6), random_state=0)
    assert choice.best_k == 1
    assert not choice.labels().any()
    assert "no clusters" in repr(choice)


@pytest.mark.parametrize("shape", [(500, 5), (300, 2), (80, 200)])
@pytest.mark.parametrize("kind", ["exponential", "lognormal"])
def test_skewed_noise_has_no_clusters(fast_backend, shape, kind):
    choice = choose_k(
        getattr(np.random.default_rng(0), kind)(size=shape), range(2, 8), random_state=0
    )
    assert (choice.best_k, choice.candidates, choice.range_too_short) == (1, [], False)


@pytest.mark.parametrize(("d", "n_moved", "shift"), [(1, 100, 8), (1, 500, 100), (10, 10, 16)])
def test_a_small_or_far_group_is_no_skew(fast_backend, d, n_moved, shift):
    X = np.random.default_rng(0).standard_normal((1000, d))
    X[:n_moved] += shift
    assert choose_k(X, range(2, 9), random_state=0).candidates == [2]


def test_a_wild_value_hides_no_clusters(fast_backend):
    X, y = blobs(2, 200, 3, spacing=12)
    X[0, 0], y[0] = -999, 2
    assert same_partition(choose_k(X, range(2, 6), random_state=0).labels(), y)


def test_ten_groups_of_five(fast_backend):
    assert choose_k(blobs(10, 50, spacing=50)[0], range(2, 13), random_state=0).best_k == 10


def test_a_wider_range_changes_nothing_for_the_narrower(fast_backend):
    rng = np.random.default_rng(0)
    subtypes = np.repeat(rng.standard_normal((4, 400)), [30, 20, 15, 10], axis=0) * 0.8
    nuisance = rng.standard_t(5, (75, 20)) @ rng.standard_normal((20, 400)) * 0.15
    X = subtypes + nuisance + rng.standard_normal((75, 400))
    narrow, wide = (choose_k(X, range(2, top + 1), random_state=0) for top in (8, 15))
    assert narrow.best_k == wide.best_k == 4
    pd.testing.assert_frame_equal(narrow.table, wide.table.loc[:8], atol=1e-4)


def test_nested_clusters_are_both_named(fast_backend):
    centres = np.c_[8 * np.eye(6), np.arange(6) % 2 * 30]
    choice = choose_k(
        make_blobs(180, centers=centres, random_state=0)[0], range(2, 9), random_state=0
    )
    assert (choice.candidates, choice.range_too_short) == ([6, 2], False)
    assert "best first: 6, 2" in repr(choice)
    assert "best first: 6, 2" in choice._repr_html_()


@pytest.mark.parametrize("centres", [8 * np.eye(9), 15 * np.mgrid[:5, :5].reshape(2, -1).T])
def test_says_when_the_range_is_too_short(fast_backend, centres):
    choice = choose_k(
        make_blobs(400, centers=centres, random_state=0)[0], [2, 3, 4], random_state=0
    )
    assert choice.range_too_short
    assert "try k above 4" in repr(choice)
    assert "no clusters" not in repr(choice)


def test_the_index_reaches_tables_and_the_tracking_plot(fast_backend, tmp_path):
    X, y = blobs(2, 20, spacing=20)
    frame = pd.DataFrame(X, [f"$ {group}_{row} $" for row, group in enumerate(y)])
    gpuens.save(choose_k(frame, [2, 3], random_state=0), tmp_path / "choice")
    choice = gpuens.load(tmp_path / "choice")
    for table in choice.label_table(), choice.item_table(), choice.ensemble().to_frame():
        assert table.index.tolist() == frame.index.tolist()
    assert_array_equal(choice.label_table()[3], choice.labels(3))
    assert_array_equal(choice.item_table(3), choice.item_consensus(3))
    pytest.importorskip("matplotlib")
    from matplotlib.figure import Figure

    ax = gpuens.plot.tracking(choice, ax=Figure().subplots())
    names = [text.get_text() for text in ax.get_xticklabels()]
    assert same_partition([name[2] for name in names], np.arange(20) // 10)
    assert sorted(names) == sorted(frame.index)


def test_table_follows_from_the_ensembles(three):
    X, _, choice = three
    areas = []
    for k in choice.table.index:
        members = choice.ensemble(k).labels
        assert members.shape == (len(X), 50)
        assert set((members >= 0).sum(axis=0)) == {72}
        assert set(members.max(axis=0)) == {k - 1}
        matrix = oracles.coassociation(members)
        values = matrix[np.triu_indices(len(X), 1)]
        areas.append(1 - values.mean())
        assert choice.table.pac[k] == pytest.approx(np.mean((values > 0.1) & (values <= 0.9)))
        assert choice.cdf.loc[0.5, k] == pytest.approx(np.mean(values <= 0.5))
        blocks = [matrix[np.ix_(*[choice.labels(k) == c] * 2)] for c in range(k)]
        within = [block[np.triu_indices(len(block), 1)].mean() for block in blocks]
        assert_allclose(choice.cluster_consensus(k), within, atol=1e-6)
    assert_allclose(choice.table.area, areas, atol=1e-6)
    assert_allclose(choice.table.delta_area, [areas[0], *np.diff(areas) / areas[:-1]], atol=1e-5)


def test_same_seed_same_result(three):
    X, _, choice = three
    np.random.seed(1)  # noqa: NPY002
    again = choose_k(pd.DataFrame(X), np.array([5, 1, 3, 2, 4, 3]), random_state=0)
    assert again.table.equals(choice.table)
    assert_array_equal(again.labels(5), choice.labels(5))
    assert not choose_k(X, range(2, 6), random_state=1).table.equals(choice.table)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e30), (0, 1e-30)])
@pytest.mark.parametrize("d", [3, 200])
def test_offset_and_scale_change_nothing(fast_backend, offset, scale, d):
    X, y = blobs(3, 60, d, spacing=15)
    plain, moved = (
        choose_k(data, [2, 3, 4], n_resamples=20, random_state=0)
        for data in (X, X * scale + offset)
    )
    assert moved.best_k == 3
    assert same_partition(moved.labels(), y)
    assert_allclose(moved.table.gap, plain.table.gap, atol=0.02)


def test_only_the_given_k_are_fitted(three):
    choice = choose_k(three[0], [5, 9], n_resamples=5, random_state=0)
    assert choice.table.index.tolist() == [5, 9]
    for method in choice.labels, choice.ensemble, choice.item_consensus:
        with pytest.raises(ValueError, match=r"k=2 was not fitted.*\[5, 9\]"):
            method(2)


def test_results_cannot_be_changed_from_outside(three):
    _, y, choice = three
    choice.labels()[:] = 0
    table = choice.table
    table.loc[2, "pac"] = -1
    assert same_partition(choice.labels(), y)
    assert choice.table.pac.min() >= 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k_values": range(2, 13)}, ValueError, "k=12.*only 6 of"),
        ({"k_values": 5}, TypeError, "sequence"),
        ({"k_values": [2.5]}, TypeError, "whole number"),
        ({"k_values": [0, 2]}, ValueError, "at least 1"),
        ({"k_values": [1]}, ValueError, "2 or more"),
        ({"n_resamples": 0}, ValueError, "n_resamples"),
        ({"n_resamples": 10**14}, MemoryError, "Lower n_resamples"),
        ({"sample_fraction": 0}, ValueError, "sample_fraction"),
        ({"base": "kmedoids"}, ValueError, "base must be"),
        ({"metric": "pearson"}, ValueError, "metric must be"),
        (
            {"metric": "gower", "base": AgglomerativeClustering(metric="l1")},
            ValueError,
            "contradicts",
        ),
        ({"base": DBSCAN()}, ValueError, "DBSCAN picks its own"),
        ({"X": np.full((8, 2), np.nan)}, ValueError, "NaN"),
    ],
)
def test_errors_come_before_any_work(monkeypatch, arguments, error, message):
    monkeypatch.setattr("gpuens.stability.choose_k.Cohort", None)
    with pytest.raises(error, match=message):
        choose_k(**{"X": np.eye(8), "k_values": [2], **arguments})


@settings(max_examples=12)
@given(
    arrays(np.int64, st.tuples(st.integers(4, 12), st.integers(1, 15)), elements=st.integers(0, 2))
)
def test_tiny_constant_and_duplicated_data_give_finite_figures(X):
    choice = choose_k(X, [2, 3], n_resamples=6, random_state=0)
    assert np.isfinite(choice.table.to_numpy()).all()
    assert choice.best_k <= len(np.unique(X, axis=0))


def test_many_rows_need_little_memory(fast_backend, monkeypatch):
    monkeypatch.setattr("gpuens.stability.tuning.MAX_FIT_ROWS", 500)
    monkeypatch.setattr(resampling, "_BATCH_LABELS", 1)
    X, y = blobs(3, 30_000, spacing=12)
    choose_k(X[:50], [2], n_resamples=2).item_consensus(2)  # compiles
    tracemalloc.start()
    choice = choose_k(X, [2, 3, 4], n_resamples=15, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert choice.best_k == 3
    assert same_partition(choice.labels(), y)
    assert peak < 1000 * len(X)


def test_a_spectral_base_finds_rings(fast_backend):
    X, y = make_circles(300, factor=0.4, noise=0.04, random_state=0)
    choice = choose_k(X, [2, 3, 4], base="spectral", n_resamples=12, random_state=0)
    assert choice.best_k == 2
    assert same_partition(choice.labels(), y)


def test_a_clusterer_sees_the_columns_as_given(fast_backend):
    seen = []

    class Watched(AgglomerativeClustering):
        def fit_predict(self, X):
            seen.append((X.shape[1], round(X.mean(), -2)))
            return super().fit_predict(X)

    X = blobs(3, 45, 80, spacing=30)[0] + 1000
    assert choose_k(X, [2, 3], base=Watched(), n_resamples=4, random_state=0).best_k == 3
    assert set(seen) == {(80, 1000)}


def test_progress_reaches_its_end(three, capsys):
    with verbosity(True):
        choose_k(three[0], [3], random_state=0)
    assert "Choosing k: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("metric", ["correlation", "gower"])
def test_a_metric_and_its_null_run_on_each_back_end(backend, metric):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = 6 * np.eye(2, 5)[y] + rng.normal(0, 0.3, (40, 5))
    labels = choose_k(X, [2], metric=metric, n_resamples=4, random_state=0).labels(2)
    assert labels.tolist() == y.tolist()
