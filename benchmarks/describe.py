"""`describe` and `report`: are they right, fast and small, and does the page work in a browser?"""

import shutil
import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

import gpuens
from benchmarks.common import duration, print_table, run_sections, seconds
from gpuens.estimators.prototypes import Prototypes

_N_PLANTED = 3
_OFFLINE = (
    "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
)
_ODD_NAMES = ["<script>alert(1)</script>", "$x$"]


def _planted(form: str, seed: int) -> tuple[Any, np.ndarray]:
    """Clusters of unequal size. Cluster c is marked by the columns from 3c to 3c + 2."""
    rng = np.random.default_rng(seed)
    k, d = rng.integers(4, 9), 60
    labels = rng.choice(k, 2_000, p=rng.dirichlet(np.full(k, 8)))
    is_marked = labels[:, None] == np.arange(d) // _N_PLANTED
    if form == "dense":
        return (rng.normal(size=is_marked.shape) + 1.5 * is_marked) * rng.lognormal(0, 2, d), labels
    if form == "sparse":
        return scipy.sparse.csr_array(rng.poisson(0.05 + 1.5 * is_marked)), labels
    codes = rng.integers(0, 6, is_marked.shape) * ~(is_marked & (rng.random(is_marked.shape) < 0.8))
    return pd.DataFrame(np.array(list("abcdef"))[codes]), labels


def planted(options: Namespace) -> None:
    """Planted features: clusters in which all three rank first, and the AUC against scikit-learn"""

    def row(form: str) -> tuple[Any, ...]:
        hits, errors = [], []
        for seed in range(1 if options.quick else 20):
            X, labels = _planted(form, seed)
            top = gpuens.describe(labels, X).top(_N_PLANTED)
            hits += list(
                (top["feature"] // _N_PLANTED == top["cluster"]).groupby(top["cluster"]).all()
            )
            cells = X.toarray() if form == "sparse" else np.asarray(X)
            for each in top.itertuples():
                column = cells[:, each.feature]
                values = column if each.level is None else column == each.level
                errors.append(abs(each.auc - roc_auc_score(labels == each.cluster, values)))
        return form, f"{sum(hits)} of {len(hits)}", f"{max(errors):.1e}"

    print_table(
        ["data", "ranked first", "largest error of an AUC"],
        map(row, ("dense", "sparse", "categorical")),
    )


def _cells(n: int, d: int, density: float) -> tuple[Any, np.ndarray]:
    """Log-normalised counts of ten types of cell."""
    rng = np.random.default_rng(0)
    labels, rates = rng.integers(0, 10, n), density * rng.lognormal(-0.25, 0.7, (10, d))
    parts = np.array_split(labels, max(1, n // 5_000))
    X = scipy.sparse.vstack(
        [scipy.sparse.csr_array(rng.poisson(rates[part]).astype(np.float32)) for part in parts]
    )
    X.data = np.log1p(X.data * np.repeat(1e4 / X.sum(axis=1).clip(1), np.diff(X.indptr)))
    return scipy.sparse.csr_matrix(X), labels


def sparse(options: Namespace) -> None:
    """`describe` on sparse counts, beside scanpy's Wilcoxon test"""
    n, d = (500, 50) if options.quick else (100_000, 2_000)

    def row(density: float) -> tuple[Any, ...]:
        X, labels = _cells(n, d, density)
        ours = seconds(lambda: gpuens.describe(labels, X), 1)
        shape = f"{n:,} × {d:,}", f"{X.nnz / n / d:.0%}", duration(ours)
        if not find_spec("scanpy"):
            return *shape, "skipped: scanpy is not installed", ""
        import scanpy

        cells = scanpy.AnnData(
            X, pd.DataFrame({"type": pd.Categorical(labels.astype(str))}).rename(str)
        )
        rank = partial(scanpy.tl.rank_genes_groups, groupby="type", method="wilcoxon")
        with warnings.catch_warnings(action="ignore"):
            rank(cells[:500].copy())  # This compiles its loops.
            theirs = seconds(lambda: rank(cells), 1, warm_up=False)
        return *shape, duration(theirs), f"{theirs / ours:.1f}×"

    print_table(["data", "stored", "describe", "scanpy", "speed-up"], map(row, (0.05, 0.15)))


def _blobs(n: int, d: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_blobs(n, d, centers=k, cluster_std=3, random_state=0)
    return X.astype(np.float32), y


def million(options: Namespace) -> None:
    """The first report on a fitted model, with two annotations"""
    n = 300 if options.quick else 1_000_000

    def row(k: int) -> tuple[Any, ...]:
        X, y = _blobs(n, 32, k)
        model, known = (
            gpuens.ConsensusClustering(k, random_state=0).fit(X),
            {"type": y, "age": X[:, 0] ** 2},
        )
        with TemporaryDirectory() as folder:
            path = Path(folder, "report.html")
            time = seconds(lambda: gpuens.report(model, X, path, known), 1, warm_up=False)
            return f"{n:,} × 32", k, duration(time), f"{path.stat().st_size / 1e6:.1f} MB"

    print_table(["data", "clusters", "time", "size"], map(row, [3] if options.quick else [10, 150]))


def prototypes(options: Namespace) -> None:
    """What `cluster_centers_` and `exemplars_` add to a fit"""

    def row(n: int, d: int, base: str) -> tuple[Any, ...]:
        X, model = _blobs(n, d, 10)[0], gpuens.ConsensusClustering(10, base=base, random_state=0)
        with patch.object(Prototypes, "fit", wraps=Prototypes.fit) as step:
            whole = seconds(lambda: model.fit(X), 1)
        own = seconds(lambda: Prototypes.fit(*step.call_args.args))
        return f"{n:,} × {d:,}", base, duration(whole), duration(own), f"{own / whole:.0%}"

    shapes = [(2_000, 32), (500, 10_000), (100_000, 32), (1_000_000, 32)]
    shapes = [(200, 4)] if options.quick else shapes
    rows = (row(n, d, base) for n, d in shapes for base in ("auto", "kmeans"))
    print_table(["data", "base", "fit", "of which these", "share"], rows)


def browser(options: Namespace) -> None:
    """The report in headless Chromium"""
    if options.quick or not (find_spec("playwright") and shutil.which("chromium")):
        print("Skipped: this needs playwright and chromium, and does not run under --quick.")
        return
    from playwright.sync_api import sync_playwright

    def rows(chromium: Any, folder: str) -> Iterator[tuple[Any, ...]]:
        for k in 3, 150:
            X = pd.DataFrame(_blobs(40 * k, 8, k)[0], columns=[*_ODD_NAMES, *"cdefgh"])
            X.index = [f"<script>$s_{row}$" for row in range(len(X))]
            model, path = (
                gpuens.ConsensusClustering(k, random_state=0).fit(X),
                Path(folder, "a.html"),
            )
            gpuens.report(model, X, path)
            names = [*_ODD_NAMES, X.index[model.exemplars_[0][0]]]
            for width in 1_280, 390:
                yield k, width, *_visit(chromium, path.as_uri(), width, names)

    with sync_playwright() as driver, TemporaryDirectory() as folder:
        chromium = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=_OFFLINE.split()
        )
        header = ["clusters", "width", "console messages", "requests", "overflow", "names as typed"]
        print_table(header, rows(chromium, folder))


def _visit(chromium: Any, address: str, width: int, names: list[str]) -> tuple[Any, ...]:
    page, messages, requests = chromium.new_page(viewport={"width": width, "height": 900}), [], []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda message: messages.append(message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    overflow, text = (
        page.evaluate("document.documentElement.scrollWidth") - width,
        page.inner_text("body"),
    )
    others = sum(each != address for each in requests)
    return len(messages), others, f"{overflow} px", all(name in text for name in names)


if __name__ == "__main__":
    run_sections(__doc__, [planted, sparse, million, prototypes, browser])
