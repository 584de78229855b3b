"""Writes the stored fixture of the release that it runs under: ``python make.py OUT.pickle.xz``.

Each case holds an object as its own pickle and saved file, the data that it came from, and the
answers that the release gave, as plain arrays. A fixture is made once, by its own release.
"""

import lzma
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuens

ESTIMATOR_ANSWERS = (
    "labels_", "n_clusters_", "confidence_", "stability_", "memberships_", "selected_members_",
    "linkage_", "cophenetic_correlation_", "n_features_in_", "feature_names_in_",
    "outlier_scores_", "levels_", "exemplars_", "cluster_centers_",
)  # fmt: skip
CONSENSUS_ANSWERS = "labels", "n_clusters", "confidence", "stability", "memberships", "linkage"


def data_sets():
    """Three clusters that touch, so that confidences differ; the last 20 rows are for predict."""
    narrow = make_blobs(110, centers=5 * np.eye(3, 6), random_state=0)[0].round(2)
    wide = make_blobs(80, centers=7 * np.eye(3, 90), random_state=1)[0].round(1).astype(np.float32)
    rng = np.random.default_rng(2)
    rates = np.where(np.arange(120) % 3 == rng.integers(3, size=(80, 1)), 0.6, 0.03)
    return {
        "narrow": narrow,
        "wide": wide,
        "sparse": rng.poisson(rates).astype(np.float32),
        "frame": narrow,
        "mixed": narrow,
        "distances": cdist(narrow, narrow[:-20], "cityblock"),
        "graph": cdist(narrow, narrow[:-20]),
    }


def as_given(kind, values):
    """Arrays are stored bare, so that no other library's pickles are needed to read the data."""
    if kind == "sparse":
        return scipy.sparse.csr_array(values)
    if kind == "graph":
        return scipy.sparse.csr_array(values * (values <= np.sort(values, axis=1)[:, [12]]))
    if kind == "mixed":
        return pd.DataFrame(values).add_prefix("x").assign(top=values.argmax(axis=1).astype(str))
    return pd.DataFrame(values, columns=list("abcdef")) if kind == "frame" else values


def estimators():
    def model(n_clusters=3, n_members=6, **options):
        return gpuens.ConsensusClustering(n_clusters, n_members=n_members, **options)

    mixed = ["kmeans", "spectral", "agglomerative", "auto", GaussianMixture(), DBSCAN(eps=3)]
    scaled = make_pipeline(StandardScaler(), KMeans())
    return {
        "default": ("narrow", model()),
        "k not given": ("narrow", model(None)),
        "wide": ("wide", model()),
        "sparse": ("sparse", model()),
        "data frame": ("frame", model()),
        "fitted on a sample": ("narrow", model(max_fit_samples=60)),
        "feature masks": ("narrow", model(base="kmeans", feature_fraction=0.7)),
        "spectral with masks": ("narrow", model(base="spectral", feature_fraction=0.7)),
        "row masks": ("narrow", model(base="kmeans", sample_fraction=0.7)),
        "selection": ("narrow", model(n_members=10, base="kmeans", selection="hybrid", keep=4)),
        "mixed bases": ("narrow", model(n_members=12, base=mixed, k_range=(3, 5))),
        "pipeline": ("narrow", model(base=scaled, k_range=(3, 3))),
        "new bases": ("narrow", model(base=["leiden", "density", "gmm"], sample_fraction=0.8)),
        "linkage": ("narrow", model(method="lwea", method_params={"theta": 0.5})),
        "medoids": ("narrow", model(base="pam", method="lca")),
        "noise": ("narrow", model(outliers="noise")),
        "cut": ("narrow", model()),
        "correlation": ("wide", model(metric="correlation")),
        "sparse cosine": ("sparse", model(metric="cosine")),
        "gower": ("mixed", model(metric="gower")),
        "gower by ramps": ("mixed", model(metric="gower", base="kmeans", feature_fraction=0.9)),
        "distances": ("distances", model(metric="precomputed")),
        "graph": ("graph", model(metric="precomputed")),
        "mcems": ("frame", gpuens.MCEMS(3, members=["ward", "average", "ward:local"])),
        "chameleon": ("frame", gpuens.Chameleon(3, n_neighbors=9)),
    }


def answers_of(result, names):
    return {name: getattr(result, name) for name in names if hasattr(result, name)}


def both_ways(result):
    with tempfile.TemporaryDirectory() as folder:
        gpuens.save(result, path := Path(folder) / "saved")
        return {"pickle": pickle.dumps(result), "file": path.read_bytes()}


def estimator_cases(sets):
    for name, (kind, model) in estimators().items():
        model.set_params(random_state=0).fit(as_given(kind, sets[kind][:-20]))
        model = model.cut(2) if name == "cut" else model
        # Trees last only once they are read. The other lazy answers stay unread, as is usual.
        if hasattr(model, "levels_"):
            answers_of(model.consensus_, ["linkage"])
        stored, answers = both_ways(model), answers_of(model, ESTIMATOR_ANSWERS)
        if hasattr(model, "predict"):
            answers["predicted"] = model.predict_with_confidence(as_given(kind, sets[kind][-20:]))
            answers["scored"] = model.score_outliers(as_given(kind, sets[kind][-20:]))
            answers["members"] = model.members_.to_dict("list")
            answers["ensemble"] = np.array(model.ensemble_.labels)
            answers["consensus"] = answers_of(model.consensus_, CONSENSUS_ANSWERS)
        # Wide models are large, and their files hold nothing that their pickles do not.
        if kind not in ("narrow", "frame"):
            del stored["file"]
        yield name, {**stored, "data": kind, "answers": answers}


def result_cases(X):
    ensemble = gpuens.generate(X, 8, base="kmeans", sample_fraction=0.8, random_state=0)
    yield "ensemble", ensemble, lambda: {"labels": np.array(ensemble.labels)}
    weighted = gpuens.combine(ensemble, 3, sample_weight=np.arange(len(X)) % 3, random_state=0)
    yield "weighted", weighted, lambda: answers_of(weighted, CONSENSUS_ANSWERS)
    for method in "auto", "eac", "mcla":
        fused = gpuens.combine(ensemble, 3, method=method, random_state=0)
        yield f"consensus {method}", fused, lambda fused=fused: answers_of(fused, CONSENSUS_ANSWERS)
    runs = gpuens.kmeans(X, [2, 3], random_state=0)
    yield "kmeans", runs, lambda: answers_of(runs, ("labels", "centers", "inertia", "n_iter"))
    choice = gpuens.choose_k(X, [2, 3, 4], n_resamples=12, random_state=0)

    def choice_answers():
        return {
            "best_k": choice.best_k,
            "candidates": choice.candidates,
            "table": {name: column.to_numpy() for name, column in choice.table.items()},
            "cdf": choice.cdf.to_numpy(),
            "labels": {k: choice.labels(k) for k in (2, 3, 4)},
            "item_consensus": choice.item_consensus(3),
        }

    yield "choice", choice, choice_answers


def table_model(X):
    """What the command line saves, and what it then predicts."""
    with tempfile.TemporaryDirectory() as folder:
        table, saved = Path(folder) / "table.csv", Path(folder) / "saved"
        as_given("frame", X).to_csv(table, index=False)
        options = ["-k", "3", "--scale", "--save", saved, "-o", Path(folder) / "out.csv"]
        subprocess.run([sys.executable, "-m", "gpuens", "cluster", table, *options], check=True)
        return {
            "file": saved.read_bytes(),
            "labels": gpuens.load(saved).predict(as_given("frame", X)),
        }


def main(path):
    sets = data_sets()
    results = {
        name: {**both_ways(result), "answers": answers()}
        for name, result, answers in result_cases(sets["narrow"])
    }
    fixture = {
        "data": sets,
        "estimators": dict(estimator_cases(sets)),
        "results": results,
        "table model": table_model(sets["frame"]),
        "unfitted": pickle.dumps(gpuens.ConsensusClustering(3, n_members=6, random_state=0)),
    }
    Path(path).write_bytes(lzma.compress(pickle.dumps(fixture)))


if __name__ == "__main__":
    main(sys.argv[1])
