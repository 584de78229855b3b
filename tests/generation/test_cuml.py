"""cuML's clusterers as `base=`. The `gpu` tests run where cuML is installed."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import make_blobs

import gpuens
from gpuens.backend import is_on_device
from tests.conftest import GPU
from tests.examples import same_partition

X, CLASSES = make_blobs(600, centers=[[0, 0, 0], [30, 0, 0], [0, 30, 30]], random_state=0)
CLUSTERERS = {
    "KMeans": {},
    "AgglomerativeClustering": {},
    "SpectralClustering": {},
    "DBSCAN": {"eps": 4.0},
    "HDBSCAN": {"min_cluster_size": 100},
}
on_gpu = pytest.mark.parametrize("fast_backend", [GPU], indirect=True)


@pytest.fixture
def cuml(fast_backend):
    if not find_spec("cuml"):
        pytest.skip("cuML is not installed; the cuml extra brings it.")
    import cuml

    return cuml


@on_gpu
@pytest.mark.parametrize("name", CLUSTERERS)
def test_each_clusterer_finds_the_blobs(cuml, name):
    base = getattr(cuml.cluster, name)(**CLUSTERERS[name])
    before = base.get_params()
    model = gpuens.ConsensusClustering(3, n_members=4, base=base, k_range=(3, 4), random_state=0)
    assert same_partition(model.fit_predict(X), CLASSES)
    assert model.predict(X[:20]).tolist() == model.labels_[:20].tolist()
    assert base.get_params() == before
    assert not hasattr(base, "labels_")


@on_gpu
@pytest.mark.parametrize("output_type", [None, "numpy", "cupy", "cudf"])
def test_members_get_device_arrays_and_their_own_k_and_seed(cuml, output_type):
    seen = []

    class Watched(cuml.KMeans):
        def fit_predict(self, data, y=None):
            seen.append((is_on_device(data), data.shape, self.n_clusters, self.random_state))
            return super().fit_predict(data)

    base = Watched(output_type=output_type)
    ensemble = gpuens.generate(X, 6, base=base, k_range=(2, 9), sample_fraction=0.5, random_state=0)
    on_device, shapes, ks, seeds = zip(*seen, strict=True)
    assert set(zip(on_device, shapes, strict=True)) == {(True, (300, 3))}
    assert list(ks) == ensemble.clusters_per_member.tolist()
    assert len(set(seeds)) == 6
    assert (ensemble.labels >= 0).sum(axis=0).tolist() == [300] * 6


@on_gpu
def test_noise_abstains(cuml):
    strays = np.vstack([X, [[500.0, 500, 500]]])
    ensemble = gpuens.generate(strays, 2, base=cuml.DBSCAN(eps=4.0), random_state=0)
    assert ensemble.labels[-1].tolist() == [-1, -1]
    assert same_partition(ensemble.labels[:-1, 0], CLASSES)


@on_gpu
def test_cuml_also_serves_the_numpy_back_end(cuml):
    with gpuens.use_backend("numpy"):
        ensemble = gpuens.generate(X, 2, base=cuml.KMeans(), k_range=(3, 3), random_state=0)
    assert same_partition(ensemble.labels[:, 0], CLASSES)


@pytest.mark.parametrize(("module", "on_device"), [("cuml.cluster", True), ("cumlish", False)])
def test_only_a_class_from_cuml_gets_device_arrays(cuda, module, on_device):
    seen = []

    class Threshold(BaseEstimator):
        __module__ = module

        def fit(self, data):
            seen.append(is_on_device(data))
            self.labels_ = (data[:, 0] > 15).astype(np.int32)
            return self

    ensemble = gpuens.generate(X[:40], 2, base=Threshold(), random_state=0)
    assert seen == [on_device] * 2
    assert same_partition(ensemble.labels[:, 1], CLASSES[:40] == 1)


def test_gpuens_never_imports_cuml(tmp_path):
    # Importing cuML switches CuPy's allocator. This one ends the process, so no try can hide it.
    (tmp_path / "cuml.py").write_text("import os\nos._exit(42)\n")
    script = f"""
import importlib, pkgutil, sys
sys.path.insert(0, {str(tmp_path)!r})
import gpuens, numpy, sklearn.cluster
for module in pkgutil.iter_modules(gpuens.__path__, "gpuens."):
    if not module.name.endswith("__"):
        importlib.import_module(module.name)
X = numpy.arange(40.0).reshape(20, 2)
gpuens.generate(X, 2, base=sklearn.cluster.KMeans(n_init=1), random_state=0)
gpuens.cli.main(["info"])
print("finished", flush=True)
import cuml
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout.split()[-1:], result.returncode) == (["finished"], 42), result.stderr
