import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

from gpuens import generate
from gpuens.estimators.chameleon import Chameleon
from tests.examples import same_partition

X, CLASSES = make_blobs(90, centers=np.eye(3, 4) * 30, random_state=0)
BASES = {
    **{name: name for name in ("auto", "kmeans", "spectral", "agglomerative")},
    "KMeans": KMeans(n_init=3),
    "mixture": GaussianMixture(n_init=2),
    "Chameleon": Chameleon(),
    "pipeline": make_pipeline(PCA(2), AgglomerativeClustering()),
    "list": ["kmeans", "spectral", KMeans(n_init=3)],
}
each_base = pytest.mark.parametrize("base", BASES.values(), ids=BASES)


class Recorder(BaseEstimator):
    """Labels rows by the sign of their first value, and keeps what each fit was given."""

    fits = None

    def __init__(self, n_clusters=1, random_state=None, fail_at=None):
        self.n_clusters, self.random_state, self.fail_at = n_clusters, random_state, fail_at

    def fit(self, X):
        self.fits.append((self.n_clusters, self.random_state, X.copy()))
        if len(self.fits) == self.fail_at:
            raise ZeroDivisionError("no luck")
        self.labels_ = X[:, 0] > 0
        X[:] = 0
        return self


@pytest.fixture
def fits(monkeypatch):
    monkeypatch.setattr(Recorder, "fits", [])
    return Recorder.fits


@each_base
@pytest.mark.parametrize("max_fit_samples", ["auto", 60])
def test_every_base_finds_clear_clusters(backend, base, max_fit_samples):
    ensemble = generate(
        X, 4, base=base, k_range=(3, 3), max_fit_samples=max_fit_samples, random_state=0
    )
    assert ensemble.labels.shape == (90, 4)
    assert all(same_partition(member, CLASSES) for member in ensemble.labels.T)


@each_base
def test_rows_left_out_are_holes(backend, base):
    labels = generate(X, 3, base=base, k_range=(3, 3), sample_fraction=0.8, random_state=0).labels
    assert (labels == -1).sum(axis=0).tolist() == [18] * 3
    assert len(np.unique(labels < 0, axis=1).T) == 3
    assert all(same_partition(m[m >= 0], CLASSES[m >= 0]) for m in labels.T)


@pytest.mark.parametrize("base", ["auto", "kmeans", "spectral", "agglomerative", KMeans(n_init=3)])
def test_each_member_sees_its_own_features(backend, base):
    rng = np.random.default_rng(0)
    signs = rng.integers(0, 2, (80, 2))
    data = signs * 100 + np.argsort(rng.random((80, 2)), axis=0) / 80
    labels = generate(
        data, 8, base=base, k_range=(2, 2), feature_fraction=0.5, random_state=0
    ).labels
    followed = [[same_partition(member, column) for column in signs.T] for member in labels.T]
    assert np.any(followed, axis=0).all()
    assert np.any(followed, axis=1).all()


@each_base
def test_one_seed_gives_one_ensemble(fast_backend, base):
    first = generate(X, 5, base=base, random_state=1).labels
    np.random.seed(5)  # noqa: NPY002
    assert_array_equal(generate(X, 5, base=base, random_state=1).labels, first)
    assert not np.array_equal(generate(X, 5, base=base, random_state=2).labels, first)


@pytest.mark.parametrize("base", ["auto", "kmeans", "spectral", "agglomerative"])
def test_k_covers_its_range_and_copies_of_a_row_stay_together(fast_backend, base):
    ensemble = generate(np.tile(X, (2, 1)), 40, base=base, k_range=(4, 7), random_state=0)
    assert set(ensemble.clusters_per_member) == {4, 5, 6, 7}
    assert_array_equal(ensemble.labels[:90], ensemble.labels[90:])
    assert generate(np.ones((9, 2)), 3, base=base).clusters_per_member.tolist() == [1] * 3


def test_kmeans_members_default_to_the_papers_range():
    data = np.random.default_rng(0).random((50, 2))
    assert set(generate(data, 99, base="kmeans", random_state=0).clusters_per_member) == {
        *range(2, 8)
    }


@pytest.mark.parametrize("base", ["auto", "spectral", "leiden", "density"])
def test_graph_members_follow_shapes_and_share_one_search(fast_backend, base, monkeypatch):
    rings, classes = make_circles(1500, noise=0.03, factor=0.5, random_state=0)
    calls, search = [], fast_backend.nearest_neighbours
    monkeypatch.setattr(
        fast_backend, "nearest_neighbours", lambda *a: calls.append(a) or search(*a)
    )
    labels = generate(rings, 8, base=base, k_range=(2, 2), random_state=0).labels
    assert all(same_partition(member, classes) for member in labels.T)
    assert sum(len(points) > 1000 and queries is None for points, _, queries in calls) == 1


def test_spectral_members_join_the_nearest_components(backend):
    data, classes = make_blobs(160, centers=[[0], [1], [9], [11]], cluster_std=0.01, random_state=0)
    labels = generate(data, 4, base="spectral", k_range=(3, 3), random_state=0).labels
    assert all(same_partition(member, np.maximum(classes, 1)) for member in labels.T)


def test_a_clusterer_is_cloned_reseeded_and_given_a_copy(backend, fits):
    base, data = Recorder(), X.copy()
    generate(data, 12, base=base, k_range=(2, 4), sample_fraction=0.5, random_state=0)
    ks, seeds, seen = zip(*fits, strict=True)
    assert (set(ks), len(set(seeds))) == ({2, 3, 4}, 12)
    assert {part.shape for part in seen} == {(45, 4)}
    assert np.isin(seen[-1], X).all()
    assert not hasattr(base, "labels_")
    assert_array_equal(data, X)


def test_the_bases_of_a_list_take_turns(fits):
    labels = generate(X, 5, base=["kmeans", Recorder()], k_range=(3, 3), random_state=0).labels
    assert (labels.max(axis=0) + 1).tolist() == [3, 2, 3, 2, 3]


def test_a_failing_member_is_named(fits):
    with pytest.raises(RuntimeError, match=r"Member 5 \(Recorder\) failed: no luck") as caught:
        generate(X, 9, base=["kmeans", Recorder(fail_at=3)])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_noise_abstains(backend):
    labels = generate(np.vstack([X, [[99] * 4]]), 2, base=DBSCAN(5)).labels
    assert labels[-1].tolist() == [-1, -1]
    assert same_partition(labels[:-1, 0], CLASSES)
    with pytest.raises(ValueError, match="every row noise"):
        generate(X, 2, base=DBSCAN(1e-9))


def test_parallel_members_equal_serial_ones():
    from joblib import parallel_config

    serial = generate(X, 6, base=KMeans(n_init=1), random_state=0).labels
    with parallel_config("threading"):
        parallel = generate(X, 6, base=KMeans(n_init=1), n_jobs=2, random_state=0).labels
    assert_array_equal(parallel, serial)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k_range": (2, 12), "sample_fraction": 0.8}, ValueError, "k=12 .* fitted on 6 of"),
        ({"k_range": (2, 6), "max_fit_samples": 5}, ValueError, "k=6 .* fitted on 5 of"),
        ({"k_range": (4, 2)}, ValueError, "highest k in k_range must be at least 4"),
        ({"k_range": 3}, ValueError, "pair"),
        ({"n_members": 0}, ValueError, "n_members"),
        ({"n_clusters": 9}, ValueError, "n_clusters=9"),
        ({"sample_fraction": 0}, ValueError, "sample_fraction"),
        ({"feature_fraction": 2}, ValueError, "feature_fraction"),
        ({"max_fit_samples": "all"}, TypeError, "max_fit_samples"),
        ({"base": "dbscan"}, ValueError, "base must be"),
        ({"base": KMeans}, ValueError, "an instance"),
        ({"base": []}, ValueError, "base must be"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        generate(X[:8], **arguments)


def test_nan_in_sparse_data_is_located():
    with pytest.raises(ValueError, match="NaN in column 150, first at row 2"):
        generate(scipy.sparse.coo_array(([1, np.nan], ([0, 2], [0, 150])), (5, 200)))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_agglomerative_members_are_scikit_learns_cuts(fast_backend, n_jobs):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(70, 3))[rng.integers(70, size=120)]
    ensemble = generate(
        points, 6, base="agglomerative", k_range=(2, 9), n_jobs=n_jobs, random_state=0
    )
    for labels, rule in zip(ensemble.labels.T, ["ward", "average", "complete"] * 2, strict=True):
        theirs = AgglomerativeClustering(labels.max() + 1, linkage=rule).fit_predict(points)
        assert same_partition(labels, theirs)


def test_threads_give_the_same_agglomerative_members(fast_backend):
    options = {"base": "agglomerative", "feature_fraction": 0.8, "random_state": 0}
    assert_array_equal(generate(X, 6, n_jobs=3, **options).labels, generate(X, 6, **options).labels)
