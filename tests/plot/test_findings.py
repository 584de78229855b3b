"""Tracks, trees, top features and levels, and the colours that they share."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

import gpuens
from gpuens import plot
from gpuens.plot.canvas import GREY, colours_of
from tests.plot.test_plots import Figure, Fitted, runs, texts

X, Y = make_blobs([60, 50, 40, 30], centers=9 * np.eye(4), random_state=0)
NAMES = [f"s{row}" for row in range(len(X))]


def new():
    return Figure(layout="constrained").subplots()


@pytest.fixture(scope="module")
def model():
    with gpuens.use_backend("numpy"):
        fitted = gpuens.ConsensusClustering(4, n_members=20, base="kmeans", random_state=0)
        return fitted.fit(pd.DataFrame(X, NAMES))


@pytest.fixture(scope="module")
def choice():
    with gpuens.use_backend("numpy"):
        return gpuens.choose_k(pd.DataFrame(X, NAMES)[:60], range(2, 8), random_state=0)


def heatmap_colours(result, k=None):
    """Each sample's colour."""
    bar = np.asarray(plot.heatmap(result, k, ax=new()).images[1].get_array()[0])
    return bar[np.argsort(plot.heatmap_order(result, k))]


def level_bars(ax):
    """For each level, the boxes of its clusters by label, and their colours."""
    n_levels = len(ax.get_yticks())
    return [
        ([path.get_extents() for path in bars.get_paths()], bars.get_facecolors()[:, :3])
        for bars in ax.collections[n_levels - 1 :]
    ]


def test_tracking_levels_and_heatmap_agree_at_every_k(choice):
    ax = plot.tracking(choice, ax=new())
    order = np.argsort([NAMES.index(name) for name in texts(ax.get_xticklabels())])
    rows = zip(ax.images[0].get_array(), level_bars(plot.levels(choice, ax=new())), strict=True)
    for k, (tracked, (_, bars)) in zip(choice.k_values, rows, strict=True):
        assert_allclose(heatmap_colours(choice, k), tracked[order])
        assert_allclose(bars[choice.labels(k)], tracked[order])
        assert len(np.unique(bars, axis=0)) == k
    assert_allclose(heatmap_colours(choice), colours_of(choice.labels(choice.best_k)))


def test_a_cut_has_the_colours_of_its_level_in_every_plot():
    X = make_blobs(180, centers=[[0, 0], [12, 0], [70, 0], [82, 0], [500, 0]], random_state=0)[0]
    model = gpuens.ConsensusClustering(5, random_state=0).fit(X)
    assert len(model.levels_) > 2
    drawn = level_bars(plot.levels(model, ax=new()))
    for labels, (_, bars) in list(zip(model.levels_, drawn, strict=True))[:3]:
        k = labels.max() + 1
        assert_allclose(heatmap_colours(model, k), bars[labels])
        under = plot.features(model, X, k, ax=new(), kind="heatmap").collections[0]
        assert_allclose(under.get_facecolors()[:, :3], bars)
        tree = plot.dendrogram(model, k, ax=new())
        leaves = tree.collections[1].get_facecolors()[:, :3]
        assert_allclose(np.unique(leaves, axis=0), np.unique(bars, axis=0))


def test_150_clusters_have_150_colours_and_labels_that_do_not_collide():
    labels = np.repeat(np.arange(150), 2)
    result = gpuens.combine(labels[:, None], 150, method="eac")
    assert len(np.unique(colours_of(np.arange(-1, 150)), axis=0)) == 151
    for ax in (
        plot.heatmap(result, ax=new()),
        plot.levels(result, ax=new()),
        plot.dendrogram(result, ax=new()),
        plot.features(result, np.eye(150)[labels], ax=new()),
    ):
        ax.figure.draw_without_rendering()
        for axis, ticks in enumerate([ax.get_xticklabels(), ax.get_yticklabels()]):
            middles = [tick.get_window_extent().get_points()[:, axis].mean() for tick in ticks]
            gaps = np.abs(np.diff(middles)) * 72 / ax.figure.dpi
            assert all(gap >= 0.8 * ticks[0].get_size() for gap in gaps)


def test_a_gaussian_cluster_shows_no_blocks(model):
    def neighbours_excess(**options):
        """How much more alike adjacent samples are than any two, in the largest cluster."""
        matrix = np.asarray(plot.heatmap(model, ax=new(), **options).images[0].get_array())
        own = Y[plot.heatmap_order(model, **options)] == 0
        block = matrix[np.ix_(own, own)]
        return np.diagonal(block, 1).mean() - block[np.triu_indices(len(block), 1)].mean()

    assert abs(neighbours_excess()) < 0.06
    assert neighbours_excess(tree="samples") > 0.2


def test_a_cloud_cut_in_two_shows_no_further_blocks_and_a_stray_comes_last():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(400, 2))
    table = cloud @ [[1, 1, 1, 1, 1, 0.1, -0.1], [0, 0, 0, 0, 0, 1, 1]] > 0
    result = gpuens.combine(table, 2, method="eac")
    sides = cloud[plot.heatmap_order(result), 1] > 0
    assert runs(sides[:, None]) > 150
    table = np.repeat([[0] * 5, [0, 0, 0, 1, 1], [0] * 5, [1] * 5], [10, 1, 19, 30], axis=0)
    order = plot.heatmap_order(gpuens.combine(table, 2, method="eac"))
    assert order[order < 30][-1] == 10


@pytest.mark.parametrize("k", [None, 1, 2, 7])
@pytest.mark.parametrize("tree", ["clusters", "samples", None])
def test_the_order_has_each_sample_once_and_each_cluster_whole(model, k, tree):
    order, labels = plot.heatmap_order(model, k, tree=tree), model.cut(k or 4).labels_
    assert sorted(order) == list(range(len(X)))
    assert runs(labels[order, None]) == (k or 4)
    if k in (1, 2) and tree != "samples":
        assert runs(model.labels_[order, None]) == 4


def test_the_heatmap_has_the_tree_of_the_dendrogram_over_its_blocks(model):
    branches = np.array(plot.heatmap(model, ax=new()).collections[0].get_segments())
    labels = model.labels_[plot.heatmap_order(model)]
    assert_array_equal(labels, model.labels_[hierarchy.leaves_list(model.linkage_)])
    feet = branches[branches[:, 0, 1] == branches[:, 0, 1].max(), 0, 0]
    middles = [np.flatnonzero(labels == label).mean() + 0.5 for label in range(4)]
    assert_allclose(sorted(feet), sorted(middles))
    assert not plot.heatmap(model, ax=new(), tree=None).collections


def test_tracks_follow_the_samples_by_name(model):
    known = pd.DataFrame({"kind": np.array(list("abcd"))[Y], "dose": X[:, 0]}, NAMES)
    ax = plot.heatmap(model, ax=new(), annotations=known[:0:-1])
    order, legend = plot.heatmap_order(model), ax.get_legend()
    key = dict(zip(texts(legend.get_texts()), legend.get_patches(), strict=True))
    kinds, doses = (np.asarray(image.get_array()[0]) for image in ax.images[3:])
    words = np.where(order == 0, "missing", known["kind"].to_numpy()[order])
    assert_allclose(kinds, [key[word].get_facecolor()[:3] for word in words])
    by_dose = doses[order > 0][np.argsort(X[order[order > 0], 0])].sum(axis=1)
    assert (np.diff(by_dose) <= 0).all()
    assert by_dose[0] > by_dose[-1] + 1
    assert texts(ax.get_yticklabels(minor=True)) == ["kind", "dose"]


@pytest.mark.parametrize(
    ("column", "entry"),
    [
        (NAMES, "168 others"),
        (pd.Categorical(Y), "3"),
        (pd.array([None, *Y[1:]], "Int64"), "3"),
        (np.r_[np.nan, Y[1:]], "3"),
        (Y > 1, "True"),
        ([1, "a"] * 90, "a"),
        (np.full(180, np.nan), "missing"),
        (np.r_[np.inf, np.full(179, 0.5)], "0.5"),
        (np.r_[np.nan, np.full(179, -np.inf)], "-inf"),
        (pd.to_datetime([None] + ["2020-01-02"] * 179, utc=True), "2020-01-02"),
    ],
)
def test_any_column_makes_a_track(model, column, entry):
    ax = plot.heatmap(model, ax=new(), annotations=column, tree=None)
    assert entry in texts(ax.get_legend().get_texts())


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_features_are_those_of_describe(form):
    result = Fitted(np.r_[-1, Y[1:]])
    ax = plot.features(result, form(X), ax=new(), top=1, kind="heatmap", feature_names=list("wxyz"))
    assert texts(ax.get_yticklabels()) == list("wxyz")
    table = gpuens.describe(result, X).features
    effects = table.pivot(index="feature", columns="cluster", values="effect")
    assert_allclose(ax.images[0].get_array(), effects.clip(-4, 4))


def test_dots_grow_with_the_auc_of_numbers_and_of_categories():
    plan = np.where(np.arange(len(Y)) % 5, np.array(list("abca"))[Y], "b")
    ax = plot.features(Fitted(Y), pd.DataFrame({"size": X[:, 0], "plan": plan}), ax=new())
    columns = {"size": X[:, 0]} | {f"plan = {level}": plan == level for level in "abc"}
    names, dots = texts(ax.get_yticklabels()), ax.collections[0]
    assert sorted(names) == sorted(columns)
    places = np.asarray(dots.get_offsets(), int)
    aucs = np.array([roc_auc_score(x == Y, columns[names[y]]) for x, y in places])
    assert_allclose(dots.get_sizes() / dots.get_sizes().max(), np.abs(2 * aucs - 1), atol=1e-6)
    assert_array_equal(
        np.sign(dots.get_array()[abs(aucs - 0.5) > 0.3]), np.sign(aucs - 0.5)[abs(aucs - 0.5) > 0.3]
    )


def test_many_clusters_are_grouped_by_their_first_feature():
    labels = np.repeat(np.arange(60), 4)
    data = np.eye(3)[labels % 3] + np.random.default_rng(0).normal(0, 0.01, (240, 3))
    ax = plot.features(Fitted(labels), data, ax=Figure((12, 4)).subplots())
    strongest = np.asarray(ax.images[0].get_array()).argmax(axis=0)
    assert_array_equal(strongest, np.repeat([0, 1, 2], 20))
    named = [f"column {int(tick) % 3}" for tick in texts(ax.get_xticklabels())]
    assert named == np.repeat(texts(ax.get_yticklabels()), 20).tolist()


def test_features_say_when_there_is_nothing_to_show():
    assert texts(plot.features(Fitted(0 * Y), X, ax=new()).texts) == ["Nothing to compare"]
    assert "No feature differs" in plot.features(Fitted(Y), 0 * X, ax=new()).texts[0].get_text()


@settings(max_examples=15, deadline=None)
@given(st.lists(st.integers(-1, 11), min_size=1, max_size=40))
def test_nested_levels_flow_without_crossing(fine):
    fine = np.array([0, 4, 5, 8, *fine])
    coarse = np.where(fine < 0, -1, fine % 3 // 2 * 2)
    ax = plot.levels(Fitted(fine, levels_=[coarse, fine]), ax=new())
    (parents, _), (children, colours) = level_bars(ax)
    ids = sorted(set(fine), key=lambda label: (label < 0, label))
    assert_allclose(colours, colours_of(ids))
    ribbons = sorted(
        (path.vertices for path in ax.collections[0].get_paths()), key=lambda v: v[0, 0]
    )
    assert len(ribbons) == len(ids)
    for ribbon, place in zip(ribbons, np.argsort([box.x0 for box in children]), strict=True):
        top, bottom = (
            ribbon[ribbon[:, 1] == y, 0] for y in (ribbon[:, 1].min(), ribbon[:, 1].max())
        )
        assert_allclose([bottom.min(), bottom.max()], children[place].intervalx, atol=1e-9)
        parent = parents[-1 if ids[place] < 0 else ids[place] % 3 // 2]
        assert parent.x0 - 1e-9 <= top.min() < top.max() <= parent.x1 + 1e-9


def test_outliers_are_grey_or_left_out():
    data = np.r_[X, 60 * np.eye(4)[:3] - 20]
    fitted = gpuens.ConsensusClustering(4, n_members=8, outliers="noise", random_state=0).fit(data)
    is_noise = fitted.labels_ < 0
    assert is_noise.any()
    for k in None, 2, 9:
        assert_array_equal((heatmap_colours(fitted, k) == GREY).all(axis=1), is_noise)
        leaves = texts(plot.dendrogram(fitted, k, ax=new()).get_xticklabels())
        assert sum(int(leaf[1:-1]) if "(" in leaf else 1 for leaf in leaves) == (~is_noise).sum()
    assert all(tuple(bars[-1]) == GREY for _, bars in level_bars(plot.levels(fitted, ax=new())))


def test_a_fit_on_dask_is_drawn():
    data = pytest.importorskip("dask.array").from_array(X, chunks=(90, -1))
    fitted = gpuens.ConsensusClustering(4, n_members=4, base="kmeans", random_state=0).fit(data)
    assert_allclose(heatmap_colours(fitted), colours_of(fitted.labels_))
    assert len(plot.scatter(fitted, X, 2, ax=new()).texts) == 2
    assert len(plot.features(fitted, data, ax=new()).get_yticks()) == 4


def test_ids_are_shown_as_typed():
    matplotlib = pytest.importorskip("matplotlib")
    ids = ["<script>", "$x$", r"$\nonsense{$", "_hidden"]
    table = pd.DataFrame(np.eye(4), ids, ids)
    result = gpuens.combine(pd.DataFrame(range(4), ids), 4, method="eac")
    known = pd.DataFrame({f"{name} track": [f"{each} value" for each in ids] for name in ids[1:]})
    for ax, expected in (
        (plot.heatmap(result, ax=new(), annotations=known), [*ids, *known, *known.iloc[:, 0]]),
        (plot.features(result, table, ax=new()), ids),
    ):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(svg := io.StringIO(), format="svg")
        assert set(expected) <= set(ElementTree.fromstring(svg.getvalue()).itertext())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: plot.heatmap(model, annotations=[1, 2]), "2 rows"),
        (lambda model: plot.heatmap(model, names=["a"]), "180 in all"),
        (lambda model: plot.heatmap(model, tree="rows"), "tree must be"),
        (lambda model: plot.features(model, X[:5]), "5 rows"),
        (lambda model: plot.features(model, X, kind="bars"), "kind"),
        (lambda model: plot.features(model, X, top=0), "top"),
    ],
)
def test_errors(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)
