import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import gpuens


def cohens_d(own, rest):
    return (own.mean() - rest.mean()) / np.sqrt((own.var() + rest.var()) / 2)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["dense", "csr", "coo", "gaps"]))
def test_every_figure_equals_its_definition(seed, form):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(60) % 4 - 1)
    X = rng.integers(-3, 4, (60, 4)) * (rng.random((60, 4)) < [0.5, 0.9, 1, 1.0]) * 0.3
    X[:, 3] = 5 + rng.random(60)
    if form == "gaps":
        X[rng.random(X.shape) < 0.1] = np.nan
    given_X = scipy.sparse.coo_array(X).asformat(form) if form in ("csr", "coo") else X
    features = gpuens.describe(labels, given_X).features
    assert len(features) == 12
    for row in features.itertuples():
        seen = (labels >= 0) & ~np.isnan(X[:, row.feature])
        values, is_own = X[seen, row.feature], labels[seen] == row.cluster
        own, rest = values[is_own], values[~is_own]
        expected = roc_auc_score(is_own, values), cohens_d(own, rest), own.mean(), rest.mean()
        assert (row.auc, row.effect, row.mean, row.rest_mean) == pytest.approx(expected, abs=1e-9)
    assert (features.effect.abs().groupby(features.cluster).diff().dropna() < 1e-6).all()


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-200, 0), (1e200, 0)])
def test_units_do_not_matter(scale, offset):
    X, y = make_blobs(90, 3, random_state=0)
    plain, moved = gpuens.describe(y, X), gpuens.describe(y, X * scale + offset)
    np.testing.assert_allclose(moved.features.effect, plain.features.effect, atol=1e-4)
    assert moved.clusters.nearest.equals(plain.clusters.nearest)


def test_a_small_clusters_mark_beats_words_that_occur_once():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [5000, 5000, 20])
    X = np.zeros((len(labels), 22))
    X[:, 0] = (rng.random(len(labels)) < 0.1) | (labels == 2)
    X[-20:, 1:21] = np.eye(20)
    features = gpuens.describe(labels, scipy.sparse.csr_array(X)).features
    own = features[features.cluster == 2]
    assert own.feature.iloc[0] == 0
    assert own.iloc[-1][["feature", "effect", "auc"]].tolist() == [21, 0, 0.5]


def test_a_mixed_table():
    rng, labels = np.random.default_rng(0), np.arange(600) % 3
    X = pd.DataFrame(
        {
            "id": [f"c{i}" for i in range(600)],
            "plan": np.where(labels == 0, "gold", rng.choice(["gold", "a", "b", "c"], 600)),
            "online": (labels == 1) | (rng.random(600) < 0.1),
            "since": pd.Timestamp("2020")
            + pd.to_timedelta(rng.normal(400 * (labels == 2), 30), "D"),
            "empty": np.nan,
            "noise": rng.normal(size=600),
        }
    )
    found = gpuens.describe(labels, X)
    top = found.top(1)
    assert top.feature.tolist() == ["plan", "online", "since"]
    assert top.level.tolist() == ["gold", "True", None]
    assert top.lift.iloc[0] == pytest.approx(1 / (X.plan == "gold").mean())
    assert top.auc.iloc[0] == pytest.approx(roc_auc_score(labels == 0, X.plan == "gold"))
    assert found.clusters.top_features[2].startswith("late since")


def test_weights_act_as_copies():
    X, _ = make_blobs(90, 3, centers=3, random_state=0)
    counts = np.random.default_rng(0).integers(0, 4, 90)
    model = gpuens.ConsensusClustering(3, base="kmeans", n_members=5, random_state=0)
    weighted = gpuens.describe(model.fit(X, sample_weight=counts), X)
    copied = gpuens.describe(model.labels_.repeat(counts), X.repeat(counts, axis=0))
    pd.testing.assert_frame_equal(weighted.features, copied.features)
    np.testing.assert_allclose(weighted.clusters.share, copied.clusters.share)
    np.testing.assert_allclose(weighted.clusters.stability, model.stability_)


@pytest.mark.parametrize("labels", [[0, 0, 0], [0, -1, 0], [-1, -1, -1]])
def test_without_two_clusters_nothing_is_compared(labels):
    found = gpuens.describe(labels, np.eye(3), ["a", "b", "a"])
    assert found.features.empty
    assert found.clusters["size"].sum() == labels.count(0)
    assert found.clusters.nearest.isna().all()


def test_the_nearest_cluster_comes_from_the_features_or_else_the_members():
    X = np.array([[0.0], [1], [10], [11], [14], [15]])
    assert gpuens.describe([0, 0, 1, 1, 7, 7], X).clusters.nearest.to_dict() == {0: 1, 1: 7, 7: 1}
    fused = gpuens.combine(np.array([[0, 0, 1, 1, 2, 2]] * 2 + [[0, 0, 1, 1, 1, 1]]).T, 3)
    assert gpuens.describe(fused, None).clusters.nearest.tolist() == [pd.NA, 2, 1]


def test_annotations_against_scipy_and_scikit_learn():
    rng, labels = np.random.default_rng(0), np.arange(900) % 3
    known = pd.DataFrame(
        {
            "batch": rng.integers(0, 4, 900),
            "type": np.where(rng.random(900) < 0.9, labels, 0),
            "age": rng.normal(labels / 4).round(1),
            "id": [f"s{i}" for i in range(900)],
        }
    )
    found = gpuens.describe(labels, None, known)
    table = found.annotations
    assert table.index[:2].tolist() == ["type", "age"]
    assert table.strength["id"] == 0
    assert table.ari["type"] == pytest.approx(adjusted_rand_score(labels, known.type))
    crossed = pd.crosstab(labels, known.batch)
    assert table.p_value["batch"] == pytest.approx(stats.chi2_contingency(crossed).pvalue)
    assert (found.crosstabs["batch"][list("0123")].to_numpy() == crossed.to_numpy()).all()
    ages = [known.age[labels == label] for label in range(3)]
    assert table.p_value["age"] == pytest.approx(stats.kruskal(*ages).pvalue)


def test_rows_are_matched_by_name():
    names = list("abcdef")
    fused = gpuens.combine(pd.DataFrame({"m": [0, 0, 0, 1, 1, 1]}, names), 2)
    X = pd.DataFrame({"x": [1, 2, 3, 7, 8, 9]}, names)
    found = gpuens.describe(fused, X[::-1], pd.Series(list("qqpp"), list("feba"), name="type"))
    assert found.features["mean"].tolist() == [2, 8]
    assert found.crosstabs["type"].to_dict("list") == {"p": [2, 0], "q": [0, 2]}
    with pytest.raises(ValueError, match="X has no row named 'a'"):
        gpuens.describe(fused, X[1:])
    with pytest.raises(ValueError, match="X has 5 rows, but 6 samples"):
        gpuens.describe(fused, X.to_numpy()[1:])


def test_a_reordered_table_is_never_matched_wrongly():
    table = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1]})
    found = gpuens.describe(gpuens.combine(table, 2), table, table[::-1])
    assert found.crosstabs["x"].to_dict("list") == {"0": [3, 0], "1": [0, 3]}
    shuffled = table.iloc[[3, 0, 4, 1, 5, 2]]
    with pytest.raises(ValueError, match="shuffled order, and the rows of annotations"):
        gpuens.describe(gpuens.combine(shuffled, 2), shuffled, {"x": table.x})


def test_infinity_is_refused():
    with pytest.raises(ValueError, match="Column 'b' holds infinity"):
        gpuens.describe([0, 1], pd.DataFrame({"a": [1.0, 2], "b": [1, np.inf]}))
