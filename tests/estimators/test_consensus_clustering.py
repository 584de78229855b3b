import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpuens
from gpuens import ConsensusClustering
from gpuens.generation.registry import BASES as BASES_BY_NAME
from tests.emulator import traffic
from tests.examples import noisy_table, renumbered, same_partition

X, CLASSES = make_blobs(120, centers=np.eye(3, 5), cluster_std=0.05, random_state=0)
BASES = ["auto", "kmeans", "spectral", "agglomerative", AgglomerativeClustering()]


def model(n_clusters=3, **parameters):
    return ConsensusClustering(n_clusters, **{"n_members": 8, "random_state": 0} | parameters)


@parametrize_with_checks([ConsensusClustering(n_members=8)], expected_failed_checks=renumbered)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"n_clusters": None},
        {"base": "kmeans", "method": "lmcla"},
        {"base": "kmeans", "method": "eac", "max_fit_samples": 60},
        {"selection": "hybrid", "method": "ncut", "base": ["kmeans", "spectral"], "keep": 4},
    ],
    ids=["default", "unknown K", "L-MCLA", "EAC", "hybrid"],
)
def test_a_whole_fit_which_then_opens_without_a_gpu(backend, parameters):
    fitted = model(**parameters).fit(X)
    assert same_partition(fitted.labels_, CLASSES)
    assert fitted.n_clusters_ == 3
    assert_array_equal(fitted.predict(X), fitted.labels_)
    assert fitted.ensemble_.n_members == 8
    assert len(fitted.selected_members_) == parameters.get("keep", 8)
    stored = pickle.dumps(fitted)
    assert b"cupy" not in stored
    with gpuens.use_backend("numpy"):
        twin = pickle.loads(stored)
        assert_array_equal(twin.predict(X + 0.01), fitted.labels_)
        own, kept = (
            twin.memberships_[np.arange(120), twin.labels_],
            (1 - twin.outlier_scores_) / 0.95,
        )
        assert_allclose(own * np.minimum(kept, 1), twin.confidence_, atol=1e-5)


def test_data_goes_up_once_and_little_comes_back(emulated, monkeypatch):
    # The rows kept for outlier scores and exemplars come back, but their numbers are bounded.
    monkeypatch.setattr("gpuens.estimators.exemplars._N_CANDIDATES", 20)
    monkeypatch.setattr("gpuens.estimators.exemplars._CANDIDATES_PER_CLUSTER", 5)
    monkeypatch.setattr("gpuens.generation.outlier_scores._N_LANDMARKS", 20)
    wide = np.repeat(np.tile(X, (8, 1)), 8, axis=1) + np.random.default_rng(0).random((960, 40)) / 9
    estimator = model(n_members=4, base="kmeans", k_range=(3, 4), method="lmcla")
    traffic.clear()
    estimator.fit(wide)
    assert wide.nbytes <= traffic["up"] < 1.2 * wide.nbytes
    assert traffic["down"] < 0.6 * wide.nbytes
    assert "labels" not in vars(estimator.ensemble_.table)
    on_device = emulated.to_device(wide)
    traffic.clear()
    estimator.fit(on_device)
    assert traffic["up"] < 0.2 * wide.nbytes


@pytest.mark.gpu
def test_takes_a_cuda_tensor():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed.")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU.")
    for name in "cuda", "numpy":
        with gpuens.use_backend(name):
            assert same_partition(model().fit_predict(torch.tensor(X, device="cuda")), CLASSES)


def memmapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "frame": lambda X, _: pd.DataFrame(X, columns=list("abcde")),
    "list": lambda X, _: X.tolist(),
    "integers": lambda X, _: (X * 1000).astype(np.int16),
    "float16": lambda X, _: X.astype(np.float16),
    "float32": lambda X, _: X.astype(np.float32),
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X, 2, axis=1)[:, ::2],
    "memmap": memmapped,
    "sparse": lambda X, _: scipy.sparse.csc_matrix(X),
    "offset": lambda X, _: X + 1e9,
    "tiny": lambda X, _: X * 1e-30,
    "huge": lambda X, _: X * 1e30,
    "huge float32": lambda X, _: (X * 1e30).astype(np.float32),
    "constant columns": lambda X, _: np.c_[X, np.full((120, 40), 3)],
    "one column": lambda X, _: X[:, :1] - X[:, 1:2],
    "wide": lambda X, _: np.tile(X, 400),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("base", ["auto", "kmeans"])
def test_any_form_of_the_data_gives_the_same_clusters(fast_backend, base, form, tmp_path):
    data = form(X, tmp_path)
    before = pickle.dumps(data)
    fitted = model(np.int64(3), base=base).fit(data)
    assert same_partition(fitted.labels_, CLASSES)
    assert_array_equal(fitted.predict(data), fitted.labels_)
    assert pickle.dumps(data) == before


def test_wide_sparse_data_is_never_made_dense():
    rng = np.random.default_rng(0)
    topics = np.arange(20_000) % 4
    columns = topics[:, None] * 5000 + (5000 * rng.random((20_000, 30)) ** 4).astype(int)
    rows = np.repeat(np.arange(20_000), 30)
    counts = scipy.sparse.csr_array((np.ones(rows.size), (rows, columns.ravel())), (20_000,) * 2)
    tracemalloc.start()
    fitted = model(4, max_fit_samples=2000).fit(counts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    assert adjusted_rand_score(topics, fitted.labels_) > 0.95
    assert_array_equal(fitted.predict(counts[:50].toarray()), fitted.labels_[:50])


def test_one_deterministic_member_is_the_answer():
    data = np.random.default_rng(0).random((50, 2))
    fitted = model(4, n_members=1, base=AgglomerativeClustering(), k_range=(4, 4)).fit(data)
    assert same_partition(fitted.labels_, AgglomerativeClustering(4).fit_predict(data))


@pytest.mark.parametrize("base", BASES, ids=str)
@pytest.mark.parametrize("sample_fraction", [1.0, 0.8])
def test_predict_agrees_with_the_fit_one_row_at_a_time(fast_backend, base, sample_fraction):
    data, digits = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(data))
    train, test = order[:900], order[900:]
    fitted = model(10, n_members=12, base=base, sample_fraction=sample_fraction).fit(data[train])
    assert (fitted.predict(data[train]) == fitted.labels_).mean() >= 0.99
    new = fitted.predict(data[test])
    scores = (
        adjusted_rand_score(digits[train], fitted.labels_),
        adjusted_rand_score(digits[test], new),
    )
    assert scores[1] > scores[0] - 0.07
    assert [fitted.predict(data[[row]])[0] for row in test[:5]] == new[:5].tolist()
    beside_a_wild_row = np.vstack([data[test[::-1]], np.full(64, 1e300)])
    assert_array_equal(fitted.predict(beside_a_wild_row)[-2::-1], new)


def test_rows_that_every_member_calls_noise_stay_unlabelled():
    data = np.vstack([X, np.full(5, 9)])
    fitted = model(base=DBSCAN(0.3), n_members=2).fit(data)
    assert (fitted.labels_[-1], fitted.confidence_[-1]) == (-1, 0)
    assert [part[0] for part in fitted.predict_with_confidence(data[-1:])] == [-1, 0]


def test_confidence_is_low_where_clusters_overlap(fast_backend):
    data, classes = make_blobs(900, centers=[[0, 0], [3, 0], [40, 0]], random_state=0)
    fitted = model(n_members=24).fit(data)
    names = [np.bincount(classes[fitted.labels_ == c]).argmax() for c in range(3)]
    assert roc_auc_score(np.take(names, fitted.labels_) == classes, fitted.confidence_) > 0.7
    assert names[fitted.stability_.argmax()] == 2
    assert_allclose(fitted.predict_with_confidence(data)[1], fitted.confidence_, atol=1e-5)


@pytest.mark.parametrize("d", [2, 8])
@pytest.mark.parametrize("seed", range(3))
def test_asked_for_fewer_clusters_than_there_are_it_joins_the_nearest(fast_backend, d, seed):
    centres = np.random.default_rng(0).normal(size=(6, d)) + 8 * np.eye(d)[[0, 0, 0, 1, 1, 1]]
    data, classes = make_blobs(420, centers=centres, cluster_std=0.01, random_state=0)
    assert same_partition(model(2, n_members=50, random_state=seed).fit_predict(data), classes // 3)


def test_the_default_follows_shapes_through_landmarks(fast_backend):
    data, classes = make_moons(30_000, noise=0.06, random_state=0)
    assert adjusted_rand_score(classes, model(2).fit_predict(data)) > 0.99


@pytest.mark.parametrize(("k", "d"), [(2, 2), (5, 20), (12, 8)])
def test_the_number_of_clusters_is_found(fast_backend, k, d):
    data = make_blobs(100 * k, d, centers=k, center_box=(-30, 30), random_state=1)[0]
    assert model(None, n_members=24).fit(data).n_clusters_ == k
    table = noisy_table([50] * k, 20, 0.3)[0]
    assert gpuens.combine(table, method="eac", random_state=0).n_clusters == k
    assert gpuens.combine(np.zeros((5, 2))).n_clusters == 1


def test_works_in_a_pipeline_under_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), model())
    grid = {"consensusclustering__n_clusters": [2, 3, 6]}
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2).fit(
        X[:, :3], CLASSES
    )
    assert search.best_params_ == {"consensusclustering__n_clusters": 3}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": 121}, "n_clusters=121"),
        ({"method": "vote"}, "method must be"),
        ({"method": "lwgp", "method_params": {"theta": -1}}, "theta"),
        ({"selection": "best"}, "selection method"),
        ({"selection": "spec", "keep": 9}, "keep=9"),
        ({"verbose": "yes"}, "verbose"),
    ],
)
def test_bad_parameters_stop_a_refit_early_and_lose_nothing(monkeypatch, parameters, message):
    fitted = model().fit(X)
    monkeypatch.setitem(BASES_BY_NAME, "auto", None)
    with pytest.raises(ValueError, match=message):
        fitted.set_params(**parameters).fit(X[:, :2])
    assert same_partition(fitted.predict(X), CLASSES)


@pytest.mark.parametrize(
    ("verbose", "terminal", "slow", "shown"),
    [
        ("auto", True, True, True),
        ("auto", True, False, False),
        ("auto", False, True, False),
        (True, False, False, True),
        (False, True, True, False),
    ],
)
def test_progress_shows_on_long_work_in_a_terminal(
    capsys, monkeypatch, verbose, terminal, slow, shown
):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr("gpuens.progress.QUIET_SECONDS", 0 if slow else 1e9)
    model(verbose=verbose).fit(X)
    printed = capsys.readouterr()
    assert ("100%" in printed.err, bool(printed.err), printed.out) == (shown, shown, "")
