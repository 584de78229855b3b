"""Missing values, the choice of features, and a model that is saved and used again."""

import io
import json
import os
import re
from pathlib import Path
from zipfile import ZipFile

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import gpuens
from gpuens.cli import arguments, destinations
from gpuens.solvers.space import METRICS
from tests.examples import same_partition

X, CLASSES = make_blobs(90, 6, centers=3, center_box=(-40, 40), random_state=0)
FRAME = pd.DataFrame(X, pd.Index([f"s{row}" for row in range(90)], name="donor"), list("abcdef"))
HOLED = FRAME.copy()
HOLED.iloc[[4, 7], 1] = HOLED.iloc[7, 3] = np.nan
QUICK = "-k 3 --seed 0 --base kmeans --members 8"


@pytest.fixture(autouse=True)
def _inputs(_in_empty_folder):
    FRAME.to_csv("data.csv")
    HOLED.to_csv("holed.csv")


@pytest.fixture
def table(run):
    """The table that a command prints, and its messages."""

    def table(line):
        status, out, err = run(line)
        assert status == 0, err
        return pd.read_csv(io.StringIO(out), index_col="id"), err

    return table


@pytest.fixture
def fitted(monkeypatch):
    """What each estimator was given to fit."""
    seen, fit = [], gpuens.ConsensusClustering.fit
    monkeypatch.setattr(gpuens.ConsensusClustering, "fit", lambda m, X: fit(m, seen.append(X) or X))
    return seen


def test_missing_values_are_refused_in_one_message(run):
    status, _, err = run("cluster holed.csv -q")
    assert status == 1
    assert re.search(
        r"Line 6, column 'b': .* 3 missing values in 2 samples and 2 features \('b', 'd'\).*"
        r"--missing impute.*--missing drop ",
        err,
    )


@pytest.mark.parametrize("cell", ["inf", "-1e999"])
def test_infinity_is_refused_with_its_place(run, cell):
    Path("data.csv").write_text(f"{FRAME.to_csv()}s90,1,2,{cell},4,5,6\n")
    assert "Line 92, column 'c': the value is infinite" in run("cluster data.csv").err


@pytest.mark.parametrize(
    ("way", "expected", "said"),
    [
        ("impute", HOLED.fillna(HOLED.median()), "Imputed 3 missing values in 2 samples"),
        ("drop", HOLED.dropna(), "Left out 2 samples"),
        ("drop-features", HOLED.dropna(axis=1), "Left out 2 features ('b', 'd')"),
    ],
)
def test_ways_with_missing_values(table, fitted, way, expected, said):
    found, err = table(f"cluster holed.csv {QUICK} --missing {way} --scale")
    assert said in err
    np.testing.assert_allclose(fitted[0], (expected - expected.mean()) / expected.std(ddof=0))
    assert found.index.tolist() == FRAME.index.tolist()
    assert found.index[found["cluster"] >= 0].tolist() == expected.index.tolist()


def test_an_empty_feature_is_not_dropped_unasked(run):
    FRAME.assign(g=np.nan).to_csv("data.csv")
    assert "no value at all in 1 feature ('g')" in run("cluster data.csv --missing impute").err


def test_the_most_variable_features(table, fitted):
    HOLED.T.to_csv("genes.csv")
    _, err = table(f"cluster genes.csv --transpose {QUICK} --top-variable 4 --missing impute")
    kept = HOLED[sorted(HOLED.var().nlargest(4).index)]
    np.testing.assert_allclose(fitted[0], kept.fillna(kept.median()))
    assert "Kept the 4 most variable of 6 features" in err


def test_a_feature_with_nearly_all_the_variance_is_named(table):
    assert table(f"cluster data.csv {QUICK} -q")[1] == ""
    FRAME.assign(c=FRAME["c"] * 1000).to_csv("data.csv")
    assert re.search("'c' carries 99%.*--scale", table(f"cluster data.csv {QUICK} -q")[1])
    assert table(f"cluster data.csv {QUICK} -q --scale")[1] == ""


@pytest.mark.parametrize(
    "flags",
    [
        "-k 5 --seed 0 --missing impute --scale",
        f"{QUICK} --missing drop --top-variable 5",
        f"{QUICK} --missing drop-features --drop a",
    ],
)
def test_a_saved_model_repeats_its_labels_on_shuffled_columns(table, flags):
    found, _ = table(f"cluster holed.csv {flags} --save model.gpuens")
    shuffled = HOLED[list("dfbace")].assign(remark="seen", visit=range(90)).iloc[::-1]
    shuffled.to_csv("shuffled.csv")
    again, _ = table("predict model.gpuens shuffled.csv")
    assert again["cluster"].equals(found["cluster"].iloc[::-1])
    assert gpuens.load("model.gpuens").predict(shuffled).tolist() == again["cluster"].tolist()


def test_one_new_sample_is_imputed_and_scaled_as_the_fitted_ones_were(table):
    found, _ = table(f"cluster holed.csv {QUICK} --missing impute --scale --save model.gpuens")
    HOLED.iloc[[7]].to_csv("one.csv")
    again, err = table("predict model.gpuens one.csv")
    assert again["cluster"].to_dict() == {"s7": found["cluster"]["s7"]}
    assert "Imputed 2 missing values in 1 sample" in err


def test_predict_with_missing_values_that_the_fit_did_not_have(run, table):
    table(f"cluster data.csv {QUICK} --save model.gpuens")
    assert "--missing impute" in run("predict model.gpuens holed.csv").err
    assert (table("predict model.gpuens holed.csv --missing impute")[0]["cluster"] >= 0).all()
    HOLED.iloc[[4, 7]].to_csv("none.csv")
    assert table("predict model.gpuens none.csv --missing drop")[0]["cluster"].tolist() == [-1, -1]
    with pytest.raises(ValueError, match="missing in columns b, d"):
        gpuens.load("model.gpuens").predict(HOLED)


def test_a_model_knows_its_ids_and_its_features_from_ids(table):
    frame = FRAME.set_axis(range(2019, 2025), axis=1).set_axis(range(500, 590)).rename_axis("code")
    frame.to_csv("data.csv")
    found, _ = table(f"cluster data.csv {QUICK} --header --id-column code --save model.gpuens")
    assert table("predict model.gpuens data.csv")[0]["cluster"].equals(found["cluster"])


def test_genes_are_matched_by_name_in_a_transposed_file(run, table):
    FRAME.T.to_csv("genes.csv")
    found, _ = table(f"cluster genes.csv --transpose {QUICK} --top-variable 3 --save model.gpuens")
    FRAME.T.iloc[::-1].to_csv("genes.csv")
    assert "--transpose" in run("predict model.gpuens genes.csv").err
    for line in "genes.csv --transpose", "data.csv":
        assert table(f"predict model.gpuens {line}")[0]["cluster"].equals(found["cluster"])


def test_a_sparse_matrix_stays_sparse(table, fitted):
    cells = anndata.AnnData(scipy.sparse.csr_matrix(X), FRAME[[]], FRAME.T[[]])
    cells.write_h5ad("cells.h5ad")
    found, _ = table(f"cluster cells.h5ad {QUICK} --scale --top-variable 5 --save model.gpuens")
    kept = FRAME[sorted(FRAME.var().nlargest(5).index)]
    np.testing.assert_allclose(fitted[0].toarray(), kept / kept.std(ddof=0))
    for name in "cells.h5ad", "data.csv":
        assert table(f"predict model.gpuens {name}")[0]["cluster"].equals(found["cluster"])


@pytest.mark.parametrize("named", [True, False])
def test_a_model_saved_from_python(table, named):
    model = gpuens.ConsensusClustering(3, base="kmeans", random_state=0).fit(FRAME if named else X)
    gpuens.save(model, "model.gpuens")
    (FRAME.iloc[:, ::-1] if named else FRAME).to_csv("new.csv")
    found, err = table("predict model.gpuens new.csv")
    assert found["cluster"].tolist() == model.labels_.tolist()
    assert same_partition(found["cluster"], CLASSES)
    assert ("by position" in err, "warning" in err) == (not named, False)


def test_what_predict_refuses(run, table):
    table(f"cluster data.csv {QUICK} --save model.gpuens")
    gpuens.save(gpuens.ConsensusClustering(), "unfitted.gpuens")
    gpuens.save(gpuens.Ensemble([[0], [1]]), "ensemble.gpuens")
    FRAME[list("abcd")].to_csv("narrow.csv")
    FRAME.assign(b="high").to_csv("text.csv")
    np.save("narrow.npy", X[:, :4])
    for line, message in {
        "model.gpuens narrow.csv": "lacks 2 of the model's 6 features: e, f",
        "model.gpuens narrow.npy": "fitted on 6 columns, and here are 4",
        "model.gpuens text.csv": "Line 2, column 'b': 'high' is not a",
        "data.csv model.gpuens": "not written by gpuens.save",
        "unfitted.gpuens data.csv": "before it was fitted",
        "ensemble.gpuens data.csv": "cannot label new samples",
    }.items():
        status, out, err = run(f"predict {line}")
        assert (status, out, message in err) == (1, "", True), err


def test_the_model_file_names_only_our_classes(table):
    table(f"cluster holed.csv {QUICK} --missing impute --scale --save model.gpuens")
    with ZipFile("model.gpuens") as archive:
        objects = json.loads(archive.read("gpuens.json"))["objects"]
    assert {each["library"] for each in objects} == {"gpuens"}


def test_a_failed_save_leaves_the_old_model_and_the_old_table(run, monkeypatch):
    def fail_on_the_model(descriptor):
        if os.fstat(descriptor).st_size > 0 and len(list(Path().glob(".gpuens-*"))) == 2:
            raise OSError(28, "Full")

    for name in "model.gpuens", "out.csv":
        Path(name).write_text("precious")
    monkeypatch.setattr(destinations.os, "fsync", fail_on_the_model)
    assert (
        "model.gpuens: Full" in run(f"cluster data.csv {QUICK} --save model.gpuens -o out.csv").err
    )
    assert Path("model.gpuens").read_text() == Path("out.csv").read_text() == "precious"


def test_the_flag_has_every_metric_of_the_library():
    assert arguments._METRICS == METRICS


@pytest.mark.parametrize("metric", ["cosine", "correlation", "spearman"])
def test_a_metric_gives_what_the_library_gives(table, metric):
    found, _ = table(f"cluster data.csv {QUICK} -k 4 --metric {metric} --save model.gpuens")
    model = gpuens.ConsensusClustering(4, n_members=8, base="kmeans", metric=metric, random_state=0)
    assert found["cluster"].tolist() == model.fit_predict(X).tolist()
    assert table("predict model.gpuens data.csv")[0]["cluster"].equals(found["cluster"])


def test_a_matrix_of_distances(run, table):
    distances = pd.DataFrame(cdist(X, X), FRAME.index, FRAME.index.tolist())
    distances.to_csv("square.csv")
    assert "Pass --metric precomputed." in run("cluster square.csv").err
    found, _ = table(f"cluster square.csv {QUICK} --metric precomputed --save model.gpuens")
    assert same_partition(found["cluster"], CLASSES)
    distances.iloc[:, ::-1].to_csv("square.csv")
    assert table("predict model.gpuens square.csv")[0]["cluster"].equals(found["cluster"])
    assert "not in the order" in run("cluster square.csv --metric precomputed").err
    assert "needs a square table" in run("cluster data.csv --metric precomputed").err


def mixed_table():
    rng = np.random.default_rng(0)
    return HOLED[list("ab")].assign(
        plan=np.where(rng.random(90) < 0.1, None, rng.choice(["free", "pro plan"], 90)),
        zone=pd.Categorical(np.where(rng.random(90) < 0.1, None, CLASSES + 10)),
        branch=rng.choice(["007", "010", "x"], 90),
        is_new=rng.random(90) < 0.5,
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=90), "D"),
    )


@pytest.mark.parametrize("missing", ["", "--missing impute", "--missing drop"])
def test_gower_takes_a_table_as_it_is_and_predicts_from_one(table, fitted, missing):
    mixed = mixed_table()
    mixed.to_csv("mixed.csv")
    flags = f"{QUICK} -k 6 --metric gower --category zone --category branch {missing}"
    found, err = table(f"cluster mixed.csv {flags} --save model.gpuens")
    assert "text in plan, zone, branch, joined" in err
    assert "".join(kind.kind for kind in fitted[0].dtypes) == "ffOOOfM"
    assert fitted[0].isna().any(axis=None) == (not missing)
    some = (mixed["branch"] != "x").to_numpy()
    mixed.iloc[some, ::-1].to_csv("some.csv")
    assert table("predict model.gpuens some.csv")[0]["cluster"].equals(found["cluster"][some])
    assert gpuens.load("model.gpuens").predict(mixed).tolist() == found["cluster"].tolist()


def test_a_gower_model_saved_from_python(table):
    mixed = mixed_table()
    model = gpuens.ConsensusClustering(6, base="kmeans", metric="gower", random_state=0).fit(mixed)
    gpuens.save(model, "model.gpuens")
    some = (mixed["branch"] != "x").to_numpy()
    mixed.iloc[some, ::-1].to_csv("some.csv")
    found, _ = table("predict model.gpuens some.csv")
    assert found["cluster"].tolist() == model.labels_[some].tolist()


def test_choose_k_under_a_metric(run):
    rng = np.random.default_rng(0)
    profiles = rng.normal(size=(3, 30))[CLASSES] + rng.normal(0, 0.2, (90, 30))
    np.save("data.npy", profiles * rng.uniform(1, 9, (90, 1)) + rng.normal(0, 30, (90, 1)))
    mixed = pd.DataFrame({name: np.array(list("xyz"))[CLASSES] for name in "pqr"})
    mixed.assign(b=HOLED["b"].to_numpy()).to_csv("mixed.csv")
    for line in "data.npy --metric correlation", "mixed.csv --metric gower":
        status, out, err = run(f"choose-k {line} -k 2-4 --resamples 20 --seed 0 -o out.csv")
        assert (status, out.partition("\n")[0]) == (0, "Best k: 3"), err
        assert same_partition(pd.read_csv("out.csv")["cluster"], CLASSES)


def test_outlier_scores_and_levels_are_those_of_the_library(table):
    flags = "-k 3 --seed 0 --missing drop --outlier-scores --levels --save model.gpuens"
    found, _ = table(f"cluster holed.csv {flags}")
    model = gpuens.ConsensusClustering(3, random_state=0).fit(HOLED.dropna().to_numpy())
    kept, left_out = found.drop(["s4", "s7"]), found.loc[["s4", "s7"]]
    np.testing.assert_allclose(kept["outlier_score"], model.outlier_scores_, atol=5.1e-5)
    np.testing.assert_array_equal(kept.filter(like="level_").T, model.levels_)
    assert left_out["outlier_score"].isna().all()
    assert (left_out.filter(like="level_") == -1).all(axis=None)

    new = pd.concat([HOLED.iloc[:5], FRAME.iloc[[5]] + 1000])
    new.to_csv("new.csv")
    scores = table("predict model.gpuens new.csv --outlier-scores")[0]["outlier_score"]
    assert (scores.idxmax(), scores.isna().sum()) == ("s5", 1)
    np.testing.assert_allclose(scores, gpuens.load("model.gpuens").score_outliers(new), atol=5.1e-5)


def test_outliers_as_noise(table):
    FRAME.add((FRAME.index == "s5") * 1000.0, axis=0).to_csv("data.csv")
    found, _ = table("cluster data.csv -k 3 --seed 0 --outliers noise")
    assert found["cluster"]["s5"] == -1


def test_data_without_clusters_is_called_that(table):
    np.save("cloud.npy", np.random.default_rng(0).normal(size=(400, 4)))
    found, err = table("cluster cloud.npy --seed 0")
    assert (found["cluster"].unique().tolist(), "No clusters stand out" in err) == ([0], True)
