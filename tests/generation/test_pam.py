"""K-medoids members against PAM written out."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.datasets import make_blobs

import gpuens
from gpuens.generation.generate import fit_ensemble
from tests.examples import same_partition

X, CLASSES = make_blobs(90, centers=np.eye(3, 4) * 30, random_state=0)
NOISE = np.random.default_rng(0).exponential(size=(70, 9))


def cost(distances, medoids):
    return distances[:, medoids].min(axis=1).sum()


def best_swap(distances, medoids):
    swaps = (
        [*np.delete(medoids, slot), row]
        for slot in range(len(medoids))
        for row in range(len(distances))
    )
    return min(swaps, key=lambda swapped: cost(distances, swapped))


def literal_pam(distances, k):
    medoids = []
    for _ in range(k):
        medoids += [min(range(len(distances)), key=lambda row: cost(distances, [*medoids, row]))]
    while cost(distances, swapped := best_swap(distances, medoids)) < cost(distances, medoids):
        medoids = swapped
    return medoids


def fit(data, k, n_members=3, **options):
    """Each member's labels, and its medoids as rows of the data."""
    defaults = {"sample_fraction": 1, "feature_fraction": 1, "max_fit_samples": "auto"}
    fitted = fit_ensemble(
        data, np.random.default_rng(0), n_members=n_members, base="pam", k_range=(k, k),
        n_clusters=None, n_jobs=None, **defaults | options,
    )  # fmt: skip
    group = fitted.members.groups[0]
    points = gpuens.backend.to_host(group.space.enter(fitted.data.rows))
    centres = np.split(group.centres, group.n_labels.cumsum()[:-1])
    masks = np.ones((n_members, 1)) if group.features is None else group.features
    gaps = [cdist(own, points * mask) for own, mask in zip(centres, masks, strict=True)]
    assert not any(each.min(axis=1).any() for each in gaps)
    return zip(fitted.ensemble.labels.T, (each.argmin(axis=1) for each in gaps), masks, strict=True)


def assert_no_swap_helps(distances, medoids, labels):
    lowest = cost(distances, medoids)
    assert cost(distances, best_swap(distances, medoids)) >= lowest * (1 - 1e-5)
    assert distances[np.arange(len(labels)), medoids[labels]].sum() <= lowest * (1 + 1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "spearman", "cityblock"])
def test_no_swap_lowers_the_sum_of_distances_in_the_metric(backend, metric):
    data, rows = NOISE, rankdata(NOISE, axis=1) if metric == "spearman" else NOISE
    distances = cdist(rows, rows, metric.replace("spearman", "correlation"))
    if metric == "cityblock":
        data, metric = distances, "precomputed"
    for labels, medoids, _ in fit(data, 5, metric=metric):
        assert_no_swap_helps(distances, medoids, labels)


def test_copies_draw_no_medoid_under_distances_that_no_points_have(backend):
    rows = NOISE.repeat(np.where(np.arange(70) % 9, 1, 4), axis=0)
    distances = cdist(rows, rows, "chebyshev") ** 2
    for labels, medoids, _ in fit(distances, 5, metric="precomputed"):
        assert_no_swap_helps(distances, medoids, labels)


def test_no_swap_lowers_the_sum_of_gowers_distances():
    numbers, kinds = NOISE[:, :2], (NOISE[:, 2:4] * 2).astype(int).clip(0, 2)
    table = pd.DataFrame(numbers).join(pd.DataFrame(kinds, columns=["a", "b"]).astype("category"))
    scaled = numbers / np.ptp(numbers, axis=0)
    distances = cdist(scaled, scaled, "cityblock") + 2 * cdist(kinds, kinds, "hamming")
    for labels, medoids, _ in fit(table.rename(columns=str), 4, metric="gower"):
        assert_no_swap_helps(distances, medoids, labels)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 8), st.integers(8, 50))
def test_copies_and_ties_count(seed, k, n):
    data = np.random.default_rng(seed).integers(4, size=(n, 2))
    for labels, medoids, _ in fit(data, k, 1):
        assert len(set(labels)) == min(k, len(np.unique(data, axis=0)))
        assert_no_swap_helps(cdist(data, data), medoids, labels)


def test_a_member_knows_only_its_own_rows_and_columns(backend):
    for labels, medoids, mask in fit(NOISE, 4, sample_fraction=0.7, feature_fraction=0.5):
        rows = np.flatnonzero(labels >= 0)
        assert np.isin(medoids, rows).all()
        own = NOISE[rows][:, mask]
        assert_no_swap_helps(cdist(own, own), np.searchsorted(rows, medoids), labels[rows])


def test_the_cost_is_on_a_par_with_the_original_pam():
    ratios = []
    for seed in range(8):
        data = make_blobs(60, 3, centers=5, cluster_std=2, random_state=seed)[0]
        distances = cdist(data, data)
        reference = cost(distances, literal_pam(distances, 5))
        ratios += [cost(distances, medoids) / reference for _, medoids, _ in fit(data, 5)]
    assert np.median(ratios) == pytest.approx(1)
    assert np.mean(ratios) < 1.01


@pytest.mark.parametrize(("scale", "shift"), [(1e30, 0), (1e-30, 0), (1, 1e9)])
def test_units_leave_no_trace(scale, shift):
    members = gpuens.generate(X * scale + shift, 3, base="pam", k_range=(3, 3), random_state=0)
    assert all(same_partition(member, CLASSES) for member in members.labels.T)


def test_other_rows_take_the_nearest_medoids_label(backend):
    for labels, medoids, _ in fit(NOISE, 4, max_fit_samples=30):
        assert_array_equal(labels, cdist(NOISE, NOISE[medoids]).argmin(axis=1))


def test_a_model_predicts_after_it_is_saved(tmp_path):
    model = gpuens.ConsensusClustering(3, base="pam", n_members=8, random_state=0).fit(X)
    gpuens.save(model, tmp_path / "model")
    assert same_partition(model.labels_, CLASSES)
    assert_array_equal(gpuens.load(tmp_path / "model").predict(X + 0.01), model.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
def test_choose_k_finds_clusters_and_their_lack(metric):
    options = {"base": "pam", "metric": metric, "n_resamples": 15, "random_state": 0}
    assert gpuens.choose_k(X, range(2, 6), **options).best_k == 3
    cloud = np.random.default_rng(0).normal(size=(90, 6))
    assert gpuens.choose_k(cloud, range(2, 6), **options).best_k == 1


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"600,000 rows needs 2,880.00 GB.*max_fit_samples"):
        gpuens.generate(np.arange(600_000.0)[:, None], 2, base="pam", max_fit_samples=None)
