"""What the default recipe promises, and its families as bases of their own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from benchmarks.generated import KINDS, easy_problem
from benchmarks.separated import separated_problem
from gpuens import ConsensusClustering, choose_k, combine, generate
from gpuens.backend.cpu import runtime
from gpuens.consensus.registry import METHODS
from gpuens.selection.select import METHODS as SELECTIONS
from tests.examples import same_partition

FAMILIES = {"leiden", "density", "kmeans", "spectral", "gmm"}
NEW_BASES = ["leiden", "density", "gmm"]


def fit(X, k, seed=0, **options):
    return ConsensusClustering(k, random_state=seed, **options).fit(X)


def score(X, y, seed=0, **options):
    return adjusted_rand_score(y, fit(X, len(set(y)), seed, **options).labels_)


def blobs(sizes, d, gap, seed=0):
    """Round clusters of unit spread. Each is ``gap`` from the next."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(y), d)) + gap / d**0.5 * y[:, None], y


# Right on the obvious


@pytest.mark.parametrize("seed", range(20))
def test_clusters_that_lie_plainly_apart_are_found_exactly(fast_backend, seed):
    assert score(*separated_problem(seed, max_rows=800), seed) == 1


def test_one_column_in_two_groups(fast_backend):
    assert score(*blobs([5000, 5000], 1, 100)) == 1


def test_counts_beside_measurements(fast_backend):
    rng, y = np.random.default_rng(0), np.arange(10_000) % 2
    X = scale(np.c_[rng.poisson(3 + 17 * y), rng.normal(40 + 60 * y, 8)])
    assert score(X, y) > 0.995


@pytest.mark.parametrize(
    ("sizes", "d", "seed"), [([9900, 100], 5, 0), *(([990, 10], 10, seed) for seed in range(3))]
)
def test_a_few_moved_rows_are_a_cluster(fast_backend, sizes, d, seed):
    assert score(*blobs(sizes, d, 50, seed), seed) == 1


@pytest.mark.parametrize("counts", [[14, 173, 9, 139, 65], [1, 72, 4, 50, 23]])
def test_a_coarse_scale_is_cut_in_its_valley(backend, counts):
    values = np.repeat(np.arange(5.0), counts)
    labels = fit(values[:, None], 2).labels_
    assert same_partition(labels[values != 2], values[values != 2] > 2)


@pytest.mark.parametrize("seed", range(4))
def test_idle_flags_do_not_split_the_clusters(fast_backend, seed):
    X, y = blobs([400, 300], 4, 5, seed)
    flags = np.random.default_rng([seed, 1]).random((len(y), 3)) < [0.1, 0.3, 0.5]
    assert score(scale(np.c_[X, flags]), y, seed) > 0.9


def test_a_rounded_column_does_not_split_a_large_cluster(fast_backend):
    X, y = blobs([46, 1229], 2, 8)
    assert score(np.c_[X[:, 0].round(), X[:, 1]], y) > 0.95


def test_rows_of_zeros_are_one_cluster(fast_backend):
    X = np.r_[np.zeros((700, 6)), np.random.default_rng(0).normal(20, 2, (300, 6))]
    assert score(X, np.repeat([0, 1], [700, 300])) == 1


def test_bunches_of_near_copies_do_not_capture_the_graph(fast_backend):
    X, y = blobs([600] * 3, 64, 8)
    repeated = np.repeat([0, 600, 1200], 40)
    near_copies = X[repeated] + np.random.default_rng(1).normal(0, 1e-4, (120, 64))
    assert score(np.r_[X, near_copies], np.r_[y, y[repeated]]) > 0.99


@pytest.mark.parametrize("value", [-999, 1e9])
@pytest.mark.parametrize("d", [2, 10, 100])
def test_one_wild_value_is_no_cluster(fast_backend, d, value):
    X, y = blobs([200, 200], d, 10)
    X[0, 0] = value
    assert same_partition(fit(X, 2).labels_[1:], y[1:])


@pytest.mark.parametrize("value", [-999, 1e9])
@pytest.mark.parametrize("d", [70, 300])
def test_a_wild_value_does_not_hide_the_one_telling_column(fast_backend, d, value):
    X, y = blobs([100, 100], d, 0)
    X[:, 0] += 10 * y
    X[0, 0] = value
    assert same_partition(fit(X, 2).labels_[1:], y[1:])


@pytest.mark.parametrize("d", [2, 10])
def test_a_rare_remote_cluster_beside_clusters_that_touch(fast_backend, d):
    X, y = blobs([500, 500, 500, 15], d, 5)
    X[y == 3] += 40
    labels = fit(X, 4).labels_
    assert ((labels == labels[-1]) == (y == 3)).all()
    assert adjusted_rand_score(y, labels) > 0.93


@pytest.mark.parametrize("seed", [101, 102])
@pytest.mark.parametrize("kind", KINDS)
def test_it_does_not_lose_to_kmeans(fast_backend, kind, seed):
    X, y = easy_problem(kind, seed, most_rows=1200)
    peer = KMeans(len(set(y)), n_init=10, random_state=0).fit_predict(X)
    # In a small problem, each row moves the index by about 4 / n.
    assert score(X, y) > adjusted_rand_score(y, peer) - max(0.03, 12 / len(y))


@pytest.mark.parametrize("d", [2, 60], ids=["few dimensions", "many, and projected"])
def test_each_path_runs_on_each_back_end(backend, d):
    X, y = blobs([24, 24], d, 12)
    # A wild row leaves the choice to the evidence, since the clusters are no longer plainly apart.
    X, y = np.r_[X, X[:4], X[:1] - 300], np.r_[y, y[:5]]
    model = fit(X, 2)
    assert same_partition(model.labels_, y)
    assert (model.predict(X + 0.01) == model.labels_).all()


# The same answer every way


@pytest.mark.parametrize("d", [2, 10, 80])
def test_the_order_of_the_rows_changes_nothing(fast_backend, d):
    X, _ = blobs([120, 80, 40], d, 2.5)
    order = np.random.default_rng(0).permutation(240)
    assert same_partition(fit(X[order], 3).labels_, fit(X, 3).labels_[order])


def test_in_a_longer_table_their_order_moves_few_rows(fast_backend):
    """Here the order picks the frame's origin, and so acts as another seed would."""
    X, _ = blobs([500, 300, 200], 10, 4)
    order = np.random.default_rng(0).permutation(1000)
    assert adjusted_rand_score(fit(X[order], 3).labels_, fit(X, 3).labels_[order]) > 0.95


def test_threads_change_nothing(monkeypatch):
    X, _ = blobs([1500, 1000, 500], 8, 2.5)
    models = []
    for threads in 1, 2:
        monkeypatch.setattr(runtime, "n_threads", lambda threads=threads: threads)
        models.append(fit(X, 3))
    assert (models[0].ensemble_.labels == models[1].ensemble_.labels).all()
    assert (models[0].labels_ == models[1].labels_).all()


def test_the_steps_give_what_the_estimator_gives(fast_backend):
    X, _ = blobs([150, 100, 50], 5, 2.5)
    ensemble, model = generate(X, n_clusters=3, random_state=0), fit(X, 3)
    assert_allclose(ensemble.weights, model.members_.weight)
    assert same_partition(combine(ensemble, 3).labels, model.labels_)


# The members


def test_members_show_who_was_trusted(fast_backend):
    X, y = make_circles(600, noise=0.05, factor=0.4, random_state=0)
    model = fit(X, 2)
    members = model.members_
    assert same_partition(model.labels_, y)
    assert list(members) == ["base", "n_clusters", "weight"]
    assert set(members.base) == FAMILIES
    assert members.n_clusters.tolist() == [len(set(own)) for own in model.ensemble_.labels.T]
    assert members.weight.sum() == pytest.approx(1)
    is_right = [same_partition(own, y) for own in model.ensemble_.labels.T]
    assert members.weight[is_right].sum() > 0.85
    assert members.weight[members.base == "kmeans"].sum() < 0.02
    assert members.weight[members.base == "gmm"].sum() < 0.1


@pytest.fixture(scope="module")
def touching():
    return make_blobs(240, centers=5.5 * np.eye(4, 6) / 2**0.5, random_state=0)


@pytest.fixture(scope="module")
def members(touching):
    return generate(touching[0], n_clusters=4, random_state=0)


@pytest.mark.parametrize("method", sorted(METHODS))
def test_every_method_fuses_these_members(fast_backend, touching, members, method):
    labels = combine(members, 4, method=method, random_state=0).labels
    assert adjusted_rand_score(touching[1], labels) > 0.9


@pytest.mark.parametrize("selection", SELECTIONS)
def test_every_selection_chooses_among_them(fast_backend, touching, selection):
    model = fit(touching[0], 4, selection=selection, keep=10)
    assert adjusted_rand_score(touching[1], model.labels_) > 0.9
    assert set(np.flatnonzero(model.members_.weight)) == set(model.selected_members_)
    assert model.members_.weight.sum() == pytest.approx(1)


@pytest.mark.parametrize("k", [2, 3, 5, 8])
def test_other_cuts_merge_or_split_the_clusters(fast_backend, touching, k):
    model = fit(touching[0], 4)
    labels = model.consensus_.cut(k).labels
    assert len(set(labels)) == k
    fine, coarse = (labels, model.labels_) if k > 4 else (model.labels_, labels)
    assert sum(np.bincount(coarse[fine == label]).max() for label in set(fine)) > 0.95 * 240


@pytest.mark.parametrize("n_members", [1, 3, 200])
def test_any_number_of_members(fast_backend, touching, n_members):
    model = fit(touching[0], 4, n_members=n_members)
    assert len(model.members_) == n_members
    assert adjusted_rand_score(touching[1], model.labels_) > 0.9


def test_a_range_of_k_binds_every_member(fast_backend, touching):
    model = fit(touching[0], 4, k_range=(5, 7), n_members=20)
    assert set(model.members_.n_clusters) == {5, 6, 7}
    assert adjusted_rand_score(touching[1], model.labels_) > 0.9


def test_members_see_a_share_of_the_rows(fast_backend, touching):
    model = fit(touching[0], 4, sample_fraction=0.7, n_members=12)
    assert_allclose((model.ensemble_.labels >= 0).mean(axis=0), 0.7, atol=0.1)
    assert adjusted_rand_score(touching[1], model.labels_) > 0.85


def test_members_see_a_share_of_the_columns(fast_backend):
    X, y = blobs([60, 60], 2, 0)
    X[:, 0] += 20 * y
    labels = generate(
        X, 12, n_clusters=2, k_range=(2, 2), feature_fraction=0.5, random_state=0
    ).labels
    scores = np.array([adjusted_rand_score(y, own) for own in labels.T])
    assert set(scores.round()) == {0, 1}


def test_the_default_takes_turns_with_another_base(fast_backend, touching):
    model = fit(touching[0], 4, base=["auto", "agglomerative"], n_members=20)
    assert set(model.members_.base[::2]) <= FAMILIES
    assert set(model.members_.base[1::2]) == {"agglomerative"}
    assert_allclose(model.members_.weight[1::2], 1 / 20)
    assert adjusted_rand_score(touching[1], model.labels_) > 0.9


# The families on their own


@pytest.mark.parametrize("base", NEW_BASES)
def test_a_family_is_a_base(backend, base):
    X, y = blobs([20, 20, 20], 3, 12)
    labels = generate(X, 3, base=base, k_range=(3, 3), random_state=0).labels
    assert all(same_partition(own, y) for own in labels.T)


@pytest.mark.parametrize("base", ["leiden", "density"])
def test_a_family_on_the_graph_follows_rings(fast_backend, base):
    X, y = make_circles(600, noise=0.04, factor=0.4, random_state=0)
    assert score(X, y, base=base, n_members=20) == 1


def test_mixtures_allow_for_unequal_spreads(fast_backend):
    X, y = blobs([300, 300], 2, 0)
    X = X * np.where(y, 0.3, 2)[:, None] + np.outer(y, [5, 0])
    peer = KMeans(2, n_init=10, random_state=0).fit_predict(X)
    assert (
        score(X, y, base="gmm", k_range=(2, 2), n_members=5) > 0.95 > adjusted_rand_score(y, peer)
    )


@pytest.mark.parametrize("base", NEW_BASES)
def test_a_family_serves_choose_k(fast_backend, base):
    X, _ = make_blobs(120, centers=12 * np.eye(3), random_state=0)
    assert choose_k(X, range(2, 6), base=base, n_resamples=8, random_state=0).best_k == 3


# Tiny and degenerate inputs. Any RuntimeWarning fails a test.


@pytest.mark.parametrize("n", [2, 3, 4, 5, 8, 12])
@pytest.mark.parametrize("base", ["auto", *NEW_BASES])
def test_a_few_rows(fast_backend, base, n):
    X = np.random.default_rng(n).normal(size=(n, 1 + n % 5))
    for k in {1, 2, n - 1, n}:
        model = fit(X, k, base=base, n_members=8)
        assert set(model.labels_) == set(range(k))
        assert np.isfinite(model.confidence_).all()
    assert 1 <= fit(X, None, base=base, n_members=8).n_clusters_ <= n


@pytest.mark.parametrize("n_distinct", [1, 2, 3])
@pytest.mark.parametrize("base", ["auto", *NEW_BASES])
def test_more_clusters_than_distinct_rows(fast_backend, base, n_distinct):
    y = np.arange(30) % n_distinct
    with pytest.warns(UserWarning, match="distinct"):
        assert same_partition(fit(np.eye(3)[y], 5, base=base).labels_, y)


DISGUISES = {
    "constant columns": lambda X: np.c_[np.zeros((len(X), 70)), X, np.full(len(X), 7)],
    "one column": lambda X: X.sum(axis=1, keepdims=True),
    "near 1e-30": lambda X: X * 1e-30,
    "near 1e30": lambda X: X * 1e30,
    "near 1e30 in float32": lambda X: (X * 1e30).astype(np.float32),
    "offset by 1e9": lambda X: X + 1e9,
    "far more columns than rows": lambda X: np.tile(X, 700),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("base", ["auto", *NEW_BASES])
def test_scale_offset_and_width_do_not_matter(fast_backend, base, disguise):
    X, y = blobs([30, 30, 30], 3, 8)
    assert (
        score(
            DISGUISES[disguise](X),
            y,
            base=base,
            k_range=None if base == "auto" else (3, 3),
            n_members=7,
        )
        == 1
    )
