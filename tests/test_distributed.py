"""Dask arrays, on a real cluster of worker processes."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import gpuens
from gpuens import ConsensusClustering, Ensemble, combine, generate
from gpuens.backend.cpu.runtime import n_threads
from tests.examples import noisy_table, random_table, same_partition
from tests.test_streaming import sorted_blobs

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.xdist_group("cluster")

X, CLASSES = sorted_blobs(6_000)


@pytest.fixture(scope="module")
def cluster():
    environment = dict(os.environ)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            env={"GPUENS_BACKEND": "numpy"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client
    # Dask sets the workers' thread limits in this process too.
    os.environ.clear()
    os.environ.update(environment)


def model(**changes):
    settings = {"n_members": 8, "max_fit_samples": 600, "random_state": 0}
    return ConsensusClustering(4, **settings | changes)


def of_unknown_size(values):
    lazy = da.from_array(values, chunks=(1_500, -1))
    return lazy[da.ones(len(values), dtype=bool, chunks=1_500)]


def _explode(block):
    raise AssertionError("A chunk was computed.")


def never_computed(shape):
    return da.zeros(shape, chunks=(10, -1)).map_blocks(_explode, meta=np.empty((0, 0)))


@pytest.mark.parametrize(
    "chunked",
    [
        lambda: da.from_array(X, chunks=-1),
        lambda: da.from_array(X, chunks=(550, 2)),
        lambda: da.from_array(X, chunks=((1, 0, 4_999, 0, 1_000), -1)),
        lambda: of_unknown_size(X),
    ],
    ids=["one chunk", "column chunks", "uneven and empty chunks", "unknown sizes"],
)
def test_dask_gives_the_local_partition(cluster, chunked):
    local, fitted = model().fit(X), model().fit(chunked())
    results = fitted.labels_, fitted.confidence_, fitted.memberships_, fitted.predict(chunked())
    assert all(isinstance(result, da.Array) for result in results)
    labels, confidence, memberships, predicted = da.compute(*results)
    assert adjusted_rand_score(local.labels_, labels) >= 0.999
    assert adjusted_rand_score(CLASSES, labels) >= 0.999
    np.testing.assert_array_equal(predicted, labels)
    own, scores = memberships[np.arange(len(X)), labels], fitted.outlier_scores_.compute()
    np.testing.assert_allclose(own * np.minimum((1 - scores) / 0.95, 1), confidence, rtol=1e-5)
    means = [own[labels == cluster].mean() for cluster in range(4)]
    np.testing.assert_allclose(fitted.stability_, means, rtol=1e-5)


def test_levels_cuts_and_noise_stay_lazy(cluster):
    rows = np.r_[X, X[:1] + 1000]
    fitted = model(outliers="noise").fit(da.from_array(rows, chunks=(2500, -1)))
    coarse = fitted.cut(2)
    assert all(isinstance(each, da.Array) for each in (*fitted.levels_, coarse.labels_))
    labels, merged = da.compute(fitted.labels_, coarse.labels_)
    assert labels[-1] == merged[-1] == -1
    assert len(set(zip(labels, merged, strict=True))) == 5
    np.testing.assert_array_equal(coarse.predict(rows), merged)


def test_chunking_changes_no_label_even_with_resampling(cluster):
    options = {"base": ["kmeans", "auto"], "sample_fraction": 0.7, "max_fit_samples": 500}
    first, second = (
        generate(da.from_array(X, chunks=(rows, -1)), 6, random_state=0, **options).labels.compute()
        for rows in (700, 4_000)
    )
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose((first >= 0).mean(axis=0), 0.7, atol=0.03)


def test_data_within_the_sample_gives_exactly_the_local_result(cluster):
    options = {"base": "kmeans", "sample_fraction": 0.5, "selection": "hybrid", "keep": 4}
    part = X[::12]
    local, fitted = (model(**options).fit(x) for x in (part, da.from_array(part, chunks=(90, -1))))
    np.testing.assert_array_equal(fitted.ensemble_.labels, local.ensemble_.labels)
    np.testing.assert_array_equal(fitted.labels_, local.labels_)
    np.testing.assert_allclose(fitted.consensus_.confidence, local.consensus_.confidence, atol=1e-6)
    assert (local.labels_ == -1).any()


@pytest.mark.parametrize("kind", ["integers", "floats", "text"])
def test_a_dask_ensemble_equals_the_local_one(cluster, kind):
    table = np.sort(random_table(400, 5, 7, holes=0.2), axis=0)[:, ::-1]
    table[:, 1], table[:, 2] = np.random.default_rng(0).permutation(table[:, 1]), -1
    table = {
        "integers": table * 10**12,
        "floats": np.where(table < 0, np.nan, table),
        "text": np.where(table < 0, None, table.astype(str)),
    }[kind]
    local, lazy = Ensemble(table), Ensemble(da.from_array(table, chunks=(90, 3)))
    assert isinstance(lazy.labels, da.Array)
    for ours, theirs in (lazy, local), (lazy.subset([4, 1]), local.subset([4, 1])):
        np.testing.assert_array_equal(ours.labels, theirs.labels)
        for matrix in "jaccard", "wct", "agreement":
            np.testing.assert_allclose(
                getattr(ours, matrix)(), getattr(theirs, matrix)(), atol=1e-6
            )


@pytest.mark.parametrize("method", ["lwgp", "eac"])
def test_combine_on_a_sample_keeps_a_rare_cluster(cluster, monkeypatch, method):
    monkeypatch.setattr("gpuens.ensemble.chunked_table.SAMPLE_ROWS", 300)
    table, classes = noisy_table([3_000, 2_000], 9, noise=0.05)
    table[-2:], classes[-2:] = 5, 2
    table[7], classes[7] = -1, -1
    result = combine(da.from_array(table, chunks=(800, -1)), 3, method=method, random_state=0)
    labels = result.labels.compute()
    assert same_partition(labels, classes)
    assert (labels[7], result.confidence[7].compute()) == (-1, 0)
    assert result.cut(4).labels.max().compute() == 3


def test_the_client_gets_only_the_sample_and_the_graph_holds_one_model(cluster, monkeypatch):
    received = []
    gather = cluster.gather

    def counting(*arguments, **keywords):
        received.append(len(pickle.dumps(result := gather(*arguments, **keywords))))
        return result

    monkeypatch.setattr(cluster, "gather", counting)
    model(base="spectral").fit(da.from_array(X, chunks=(500, -1)))
    assert X[:600].nbytes < sum(received) < X.nbytes / 5
    received.clear()
    # The default also gets a sum and a count for each sampled row, and the rows farthest from them.
    fitted = model().fit(da.from_array(X, chunks=(500, -1)))
    assert 2 * X[:600].nbytes < sum(received) < 3 * X[:600].nbytes
    few, many = (fitted.predict(da.zeros(X.shape, chunks=(rows, -1))) for rows in (6_000, 300))
    assert len(pickle.dumps(dict(many.dask))) < 2 * len(pickle.dumps(dict(few.dask)))


def test_a_one_thread_worker_starts_no_pool(cluster):
    assert set(cluster.run(lambda: n_threads()).values()) == {1}


def test_a_model_fitted_on_dask_pickles_without_its_rows(cluster):
    fitted = model().fit(da.from_array(X, chunks=(2_000, -1)))
    stored = pickle.dumps(fitted)
    assert b"dask" not in stored
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), fitted.labels_)


def test_third_party_members_run_on_the_workers(cluster, tmp_path):
    class Reporting(BaseEstimator):
        def __init__(self, n_clusters=2, random_state=None):
            self.n_clusters, self.random_state = n_clusters, random_state

        def fit(self, data):
            (tmp_path / str(os.getpid())).touch()
            self.labels_ = KMeans(**self.get_params()).fit_predict(data)

    with joblib.parallel_config(backend="dask"):
        remote = generate(X[::20], 4, base=Reporting(), n_jobs=-1, random_state=0)
    assert {int(path.name) for path in tmp_path.iterdir()} <= set(cluster.run(os.getpid).values())
    local = generate(X[::20], 4, base=KMeans(), random_state=0)
    np.testing.assert_array_equal(remote.labels, local.labels)


def test_nan_outside_the_sample_is_named(cluster):
    broken = X.copy()
    broken[4_321, 2] = np.nan
    lazy = da.from_array(broken, chunks=(1_000, -1))
    message = "NaN in column 2, first at row 4321"
    with pytest.raises(ValueError, match=message):
        generate(lazy, 2, max_fit_samples=10)
    with pytest.raises(ValueError, match=message):
        model().fit(X).predict(lazy).compute()


def test_steps_that_need_all_rows_are_refused(cluster):
    result = combine(da.from_array(random_table(50, 3, 4), chunks=(20, -1)), 2, method="eac")
    for step in (
        result.ensemble.coassociation,
        lambda: result.linkage,
        lambda: gpuens.select(result.ensemble, 2, keep=2),
        lambda: pickle.dumps(result),
    ):
        with pytest.raises(TypeError, match="needs every row in one process"):
            step()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: gpuens.kmeans(x, 2),
        lambda x: gpuens.MCEMS(2).fit(x),
        lambda x: gpuens.Chameleon(2).fit(x),
        lambda x: gpuens.choose_k(x, [2, 3]),
        lambda x: gpuens.select(random_table(40, 3, 4), 2, X=x, keep=2),
    ],
)
def test_local_algorithms_refuse_dask_before_any_work(call):
    with pytest.raises(TypeError, match="needs every row in one process"):
        call(never_computed((40, 3)))


def test_bad_requests_are_refused_before_any_work():
    lazy = never_computed((40, 3))
    sparse = lazy.map_blocks(scipy.sparse.csr_array, meta=scipy.sparse.csr_array((0, 0)))
    for data, changes, error, message in [
        (lazy, {"max_fit_samples": None}, ValueError, "would gather"),
        (lazy, {"max_fit_samples": 3}, ValueError, "Raise max_fit_samples"),
        (lazy, {"method": "nothing"}, ValueError, "method must be"),
        (lazy[:, 0], {}, ValueError, "must be 2-D"),
        (lazy[:0], {}, ValueError, "at least one row"),
        (lazy.astype(complex), {}, ValueError, "real numbers"),
        (sparse, {}, TypeError, "sparse chunks"),
        (lazy.to_delayed()[0, 0], {}, TypeError, "must be a Dask array"),
    ]:
        with pytest.raises(error, match=message):
            model(**changes).fit(data)


def test_local_work_never_imports_dask():
    code = "import gpuens, sys; gpuens.Ensemble([[0], [1]]); sys.exit('dask' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])


@pytest.mark.parametrize("fatal_read", [1, 2], ids=["while sampling", "while labelling"])
def test_a_worker_killed_in_mid_fit_changes_no_label(cluster, tmp_path, fatal_read):
    def read(block, block_id=None):
        if block_id[0] == 6:
            with (tmp_path / "reads").open("a") as log:
                log.write(f"{os.getpid()}\n")
            if len((tmp_path / "reads").read_text().split()) == fatal_read:
                os._exit(1)
        return block

    cluster.wait_for_workers(2)
    lazy = da.from_array(X, chunks=(500, -1))
    calm = model().fit(lazy)
    expected = da.compute(calm.labels_, calm.confidence_)
    fitted = model().fit(lazy.map_blocks(read, meta=lazy._meta))
    readers = (tmp_path / "reads").read_text().split()
    assert readers[-1] != readers[fatal_read - 1]
    np.testing.assert_array_equal(fitted.labels_, expected[0])
    np.testing.assert_array_equal(fitted.confidence_, expected[1])
