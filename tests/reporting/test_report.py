import os
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import gpuens
from gpuens import ConsensusClustering
from gpuens.reporting import figures

X, Y = make_blobs(90, 4, centers=3, random_state=1)
ODD = "<script>alert(1)</script> $x$ {{ 7*7 }} &amp; \"'"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.pieces = [], [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.fixture
def page(tmp_path):
    def write(result, X, annotations=None):
        gpuens.report(result, X, tmp_path / "report.html", annotations)
        return Page(tmp_path / "report.html")

    return write


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(figures, "can_draw", lambda: False)


@pytest.fixture
def _small_pictures(monkeypatch):
    monkeypatch.setattr(figures, "_DPI", 20)


def fit(X, k=3, **options):
    return ConsensusClustering(
        k, **{"n_members": 6, "base": "kmeans", "k_range": (3, 4)} | options
    ).fit(X)


def test_the_page_stands_alone_and_keeps_text_as_typed(page):
    table = pd.DataFrame(X, [f"{ODD} s{i}" for i in range(90)], [f"{ODD} f{i}" for i in range(4)])
    model = fit(table, base="auto", k_range=None, random_state=0)
    found = page(model, table, {f"{ODD} known": [f"{ODD} level{label}" for label in Y]})
    assert "The 90 samples fall into 3 clusters firm" in found.text
    assert (found.tags.count("article"), "script" in found.tags) == (3, False)
    assert found.tags.count("img") >= 3
    assert all(address.startswith(("data:", "#")) for address in found.addresses)
    for text in f"s{model.exemplars_[0][0]}", "f0", "known", "level2":
        assert f"{ODD} {text}" in found.text


@pytest.mark.usefixtures("_small_pictures")
@pytest.mark.parametrize("form", ["sparse", "mixed", "precomputed", "dask", "chameleon"])
def test_every_form_of_data(page, form):
    if form == "sparse":
        model = fit(data := scipy.sparse.csr_array(X), metric="cosine")
    elif form == "mixed":
        data = pd.DataFrame({"x": X[:, 0], "plan": np.array(list("abc"))[Y]})
        data["since"] = pd.Timestamp("2020") + pd.to_timedelta(Y * 100, "D")
        model = fit(data := data.mask(np.eye(90, 3, dtype=bool)), metric="gower")
    elif form == "precomputed":
        model = fit(data := cdist(X, X), metric="precomputed")
    elif form == "dask":
        model = fit(data := pytest.importorskip("dask.array").from_array(X, (40, -1)))
    else:
        model = gpuens.Chameleon(3).fit(data := X)
    found = page(model, data)
    assert found.tags.count("article") == 3
    assert "img" in found.tags
    assert not re.search(r"\bnan\b|<NA>", found.text)


@pytest.mark.usefixtures("no_pictures")
def test_the_call_in_the_page_repeats_a_fit_that_had_no_seed(page):
    noise = np.random.default_rng(0).random((90, 4))
    model = fit(noise, 4).cut(6)
    call = re.search(r"ConsensusClustering\(.*\.cut\(6\)", page(model, noise).text)[0]
    again = eval(call, {"ConsensusClustering": ConsensusClustering, "X": noise})
    assert (again.confidence_ == model.confidence_).all()


@pytest.mark.usefixtures("no_pictures")
def test_it_says_when_not_to_trust_the_clusters(page):
    noise = np.random.default_rng(0).normal(size=(200, 8))
    found = page(ConsensusClustering(3, random_state=0).fit(noise), noise)
    assert "3 clusters weak" in found.text
    assert "was set, not found" in found.text
    found = page(gpuens.choose_k(noise, [2, 3], n_resamples=8, random_state=0), noise)
    assert "No clusters stand out among the 200 samples" in found.text
    assert "article" not in found.tags


@pytest.mark.usefixtures("no_pictures")
def test_doubtful_samples_and_those_with_no_label(page):
    labels = np.tile(np.repeat([0, 1, 2], 10)[:, None], 5)
    labels[0], labels[1] = [0, 0, 1, 1, 2], -1
    fused = gpuens.combine(labels, 3, random_state=0)
    text = page(fused, None).text
    assert "1 sample is in no cluster" in text
    assert "Doubtful: 1" in text
    assert f"row 0{fused.confidence[0]:.2f}" in text


def test_a_failure_leaves_the_old_file_whole(tmp_path, monkeypatch, no_pictures):
    path, fused = tmp_path / "report.html", gpuens.combine(Y[:, None], 3)
    path.write_text("old")
    with pytest.raises(ValueError, match="X has 5 rows"):
        gpuens.report(fused, X[:5], path)

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"report\.html"):
        gpuens.report(fused, X, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_results_of_functions_keep_their_seed_and_options(tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    fused = gpuens.combine(rows > 0, 2, method="lwea", theta=0.625, random_state=12345)
    choice = gpuens.choose_k(rows, [2, 3], n_resamples=5, metric="cosine", random_state=12345)
    for result, option in (fused.cut(3), "0.625"), (choice, "cosine"):
        gpuens.report(result, rows, tmp_path / "page.html")
        text = (tmp_path / "page.html").read_text("utf-8")
        assert "12345" in text
        assert option in text
