"""What is drawn, read back from the axes."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.base import BaseEstimator
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

import gpuens
from gpuens import plot
from gpuens.estimators.mcems import MCEMS
from gpuens.plot import layout
from gpuens.plot.canvas import GREY, colours_of
from gpuens.stability.choose_k import choose_k
from tests import oracles
from tests.examples import noisy_table, same_partition

Figure = pytest.importorskip("matplotlib.figure").Figure
X, _ = make_blobs([40, 25, 15], centers=8 * np.eye(3, 4), random_state=0)


class Fitted(BaseEstimator):
    def __init__(self, labels, **parts):
        vars(self).update(parts, labels_=np.asarray(labels))

    def fit(self):
        return self


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def choice():
    with gpuens.use_backend("numpy"):
        return choose_k(X, range(2, 6), n_resamples=20, random_state=0)


def texts(labels):
    return [label.get_text() for label in labels]


def runs(values):
    return 1 + np.any(np.diff(values, axis=0), axis=-1).sum()


def test_heatmap_is_the_coassociation_by_cluster_with_unlabelled_last(backend, ax):
    table, _ = noisy_table([12, 8, 5], 8, 0.2, holes=0.1)
    table[3] = -1
    result = gpuens.combine(table, 3, method="eac")
    assert plot.heatmap(result, ax=ax) is ax
    rows = plot.heatmap_order(result)
    matrix, top, left = (np.asarray(image.get_array()) for image in ax.images)
    assert sorted(rows) == list(range(25))
    assert_allclose(matrix, oracles.coassociation(table)[np.ix_(rows, rows)], atol=1e-6)
    assert_array_equal(top[0], colours_of(result.labels[rows]))
    assert_array_equal(top[0], left[:, 0])
    assert runs(top[0]) == 4
    assert tuple(top[0, -1]) == GREY
    assert texts(ax.get_yticklabels())[-1] == "none (1)"


def test_three_samples_in_a_million_stay_visible(ax):
    labels = np.repeat([0, 1, 2], [600_000, 3, 399_997])
    model = Fitted(labels, ensemble_=gpuens.Ensemble(labels[:, None]))
    plot.heatmap(model, ax=ax, max_samples=500)
    matrix, bar = ax.images[0].get_array(), ax.images[1].get_array()[0]
    assert len(matrix) <= 500
    assert (bar == colours_of(1)).all(axis=1).sum() >= 10
    assert set(texts(ax.get_yticklabels())) == {"0 (600,000)", "1 (3)", "2 (399,997)"}
    dots = plot.scatter(model, labels[:, None], ax=Figure().subplots()).collections[0].get_offsets()
    assert len(dots) <= 20_000
    assert (dots[:, 0] == 1).sum() == 3


@given(st.lists(st.integers(-1, 12), min_size=1, max_size=80), st.integers(1, 40), st.booleans())
def test_shown_rows_fit_the_limit_and_miss_no_cluster(labels, limit, stretch):
    labels = np.array(labels)
    rows = layout.shown_rows(labels, limit, stretch)
    assert len(rows) <= limit
    assert len(set(labels[rows])) == min(limit, len(set(labels)))
    assert stretch or len(set(rows)) == len(rows)


def test_curves_show_the_table(choice):
    lines = plot.cdf(choice, ax=Figure().subplots()).lines
    assert_array_equal(np.transpose([line.get_ydata() for line in lines]), choice.cdf)
    assert [line.get_label() for line in lines] == ["2", "3 (best)", "4", "5"]
    for draw, columns in (plot.delta_area, ["delta_area"]), (plot.pac, ["pac", "null_pac"]):
        *curves, best = draw(choice, ax=Figure().subplots()).lines
        for curve, column in zip(curves, columns, strict=True):
            assert_array_equal(curve.get_xydata(), choice.table[column].reset_index())
        assert best.get_xdata()[0] == 3


def test_no_clusters_is_said(ax):
    noise = choose_k(np.random.default_rng(0).normal(size=(60, 3)), [2, 3], random_state=0)
    assert "no k stands out" in plot.heatmap(noise, ax=ax).get_title()
    assert ax.images[0].get_array().min() < 0.5
    legend = plot.pac(noise, ax=Figure().subplots()).get_legend()
    assert "No k stands out" in texts(legend.get_texts())


def test_tracking_has_a_row_of_clusters_for_each_k(choice, ax):
    image = np.asarray(plot.tracking(choice, ax=ax).images[0].get_array())
    for row, k in zip(image, choice.k_values, strict=True):
        counts = np.unique(row, axis=0, return_counts=True)[1]
        assert sorted(counts) == sorted(np.bincount(choice.labels(k)))
    assert runs(image[1]) == 3


def test_the_larger_part_of_a_split_keeps_the_colour():
    levels = np.array([[0, 0, 0, 1, 1, -1], [0, 2, 2, 1, 1, -1], [3, 1, 1, 0, 0, 2]])

    def colours(own):
        hues = layout.hues(list(levels), own)
        return [hue[labels].tolist() for hue, labels in zip(hues, levels, strict=True)]

    assert colours(0) == [[0, 0, 0, 1, 1, -1], [2, 0, 0, 1, 1, -1], [2, 0, 0, 1, 1, 3]]
    assert colours(2) == [[1, 1, 1, 0, 0, -1], [3, 1, 1, 0, 0, -1], [3, 1, 1, 0, 0, 2]]


def test_scatter_fades_with_doubt_and_marks_the_unlabelled(ax):
    points = np.arange(8.0).reshape(4, 2)
    plot.scatter(Fitted([0, 0, 1, -1], confidence_=np.array([1, 0.5, 1, 0])), points, ax=ax)
    dots, crosses = ax.collections
    order = dots.get_offsets()[:, 0].argsort()
    sure, unsure, other = dots.get_facecolors()[order, :3]
    assert_array_equal(dots.get_offsets()[order], points[:3])
    assert_allclose([sure, other], colours_of([0, 1]), atol=1e-9)
    assert (unsure > sure).all()
    assert_array_equal(crosses.get_offsets(), points[3:])
    assert sorted(texts(ax.texts)) == ["0", "1"]


def test_scatter_of_more_columns_shows_principal_components(backend, ax):
    plot.scatter(Fitted(np.zeros(len(X), int)), backend.to_device(X + 1e9), ax=ax)
    pca = PCA(2).fit(X)
    drawn = np.sort(np.abs(ax.collections[0].get_offsets()), axis=0)
    assert_allclose(drawn, np.sort(np.abs(pca.transform(X)), axis=0), atol=1e-3)
    assert f"{pca.explained_variance_ratio_[1]:.0%}" in ax.get_ylabel()


def test_agreement_is_the_nmi_in_the_order_of_its_ticks(backend, ax):
    first, second = (noisy_table([15, 15], 3, 0.1, seed=seed)[0] for seed in (0, 1))
    table = np.stack([first, second], axis=2).reshape(30, 6)
    order = list(map(int, texts(plot.agreement(table, ax=ax).get_xticklabels())))
    expected = oracles.agreement(table)[np.ix_(order, order)]
    assert_allclose(ax.images[0].get_array(), expected, atol=1e-9)
    assert runs(np.array(order)[:, None] % 2) == 2


@pytest.mark.parametrize("max_leaves", [7, 200])
def test_dendrogram_matches_scipy(ax, max_leaves):
    tree = hierarchy.linkage(X, "ward")
    labels = hierarchy.fcluster(tree, 3, "maxclust") - 1
    plot.dendrogram(Fitted(labels, linkage_=tree), ax=ax, max_leaves=max_leaves)
    expected = hierarchy.dendrogram(tree, max_leaves, "lastp", no_plot=True)
    assert texts(ax.get_xticklabels()) == expected["ivl"]
    corners = {
        (round((x - 5) / 10, 9), y)
        for xs, ys in zip(expected["icoord"], expected["dcoord"], strict=True)
        for x, y in zip(xs, ys, strict=True)
    }
    branches = np.array(ax.collections[0].get_segments())
    assert {(round(x, 9), y) for x, y in branches[:, :2].reshape(-1, 2).tolist()} == corners
    assert runs(ax.collections[1].get_facecolors()) == 3
    assert (ax.collections[0].get_colors()[:, :3] == GREY).all(axis=1).sum() == 1


@pytest.mark.parametrize("sizes", [[9, 7, 5], [1]])
def test_unlabelled_samples_take_no_leaves(ax, sizes):
    table = np.vstack([np.full((6, 5), -1), noisy_table(sizes, 5, 0)[0]])
    plot.dendrogram(gpuens.combine(table, len(sizes), method="eac"), ax=ax, max_leaves=3)
    expected = {f"({size})" if size > 1 else "6" for size in sizes}
    assert set(texts(ax.get_xticklabels())) == expected


def test_a_deep_tree_needs_no_recursion():
    n = 50_000
    steps = np.arange(n - 1)
    tree = np.column_stack([steps + 1, np.where(steps, n + steps - 1, 0), steps, steps + 2.0])
    top = layout.truncate(tree, np.zeros(n, int), 5)
    assert same_partition(top.leaf_of, np.maximum(np.arange(n), n - 5))


def test_every_kind_of_result_is_accepted(choice):
    model = gpuens.ConsensusClustering(3, n_members=8, base="kmeans", random_state=0).fit(X)
    consensus = gpuens.combine(model.ensemble_, 3, method="lwgp", random_state=0)
    for result in model, consensus, choice, MCEMS(3).fit(X):
        assert len(plot.scatter(result, X, ax=Figure().subplots()).texts) == 3
        leaves = plot.dendrogram(result, ax=Figure().subplots()).collections[1]
        assert runs(leaves.get_facecolors()) == 3
    for result in consensus, choice:
        assert runs(plot.heatmap(result, 4, ax=Figure().subplots()).images[1].get_array()[0]) == 4
    assert plot.agreement(model, ax=Figure().subplots()).images[0].get_array().shape == (8, 8)


def test_dollar_signs_stay_text():
    name = r"$\nonsense{$"
    figure = Figure()
    axes = figure.subplots(3)
    frame = pd.DataFrame([[0, 0], [0, 1], [1, 1]], columns=[name, "b"])
    result = gpuens.combine(frame, 2, method="eac")
    plot.scatter(result, frame, ax=axes[0])
    plot.agreement(frame, ax=axes[1])
    plot.dendrogram(result, ax=axes[2], names=[name] * 3)
    figure.draw_without_rendering()
    assert axes[0].get_xlabel() == name
    assert name in texts(axes[1].get_yticklabels())
    assert name in texts(axes[2].get_xticklabels())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: plot.heatmap(gpuens.ConsensusClustering(2)), NotFittedError, "not fitted"),
        (lambda: plot.heatmap(X), TypeError, "fitted clusterer"),
        (lambda: plot.heatmap(Fitted([0])), TypeError, "needs an ensemble"),
        (lambda: plot.heatmap(Fitted([0]), 3), ValueError, "k is for"),
        (lambda: plot.pac(Fitted([0])), TypeError, "choose_k"),
        (lambda: plot.scatter(Fitted([0]), X), ValueError, "80 rows"),
        (lambda: plot.agreement([[0, 1]], names=["a"]), ValueError, "2 in all"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_imports_without_matplotlib_and_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import gpuens.plot as p; p.cdf(None)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "the plot extra" in run.stderr.splitlines()[-1]
