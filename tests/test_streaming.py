"""Host arrays beyond the machine's capacity, and those for which memory is only short now."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from gpuens import ConsensusClustering, Ensemble, combine, generate
from gpuens.consensus.classifier import RowClassifier
from tests.examples import noisy_table, same_partition


def sorted_blobs(n):
    return make_blobs(n, centers=30 * np.eye(4, 5), shuffle=False, random_state=0)


X, CLASSES = sorted_blobs(400)


@pytest.fixture
def leave_free(backend, monkeypatch):
    """Sets the free memory and the capacity. It returns the sizes of arrays that are then sent."""
    sent, to_device = [], backend.to_device

    def recording(array, dtype=None):
        sent.append(getattr(array, "size", 0))
        return to_device(array, dtype)

    def limit(n_bytes, total=None):
        monkeypatch.setattr("gpuens.backend.memory.ALWAYS_FITS", 0)
        monkeypatch.setattr(backend, "total_bytes", lambda: total or n_bytes)
        monkeypatch.setattr(backend, "free_bytes", lambda: n_bytes)
        monkeypatch.setattr(backend, "to_device", recording)
        sent.clear()
        return sent

    return limit


def model():
    options = {"base": "kmeans", "k_range": (4, 4), "max_fit_samples": 40, "random_state": 0}
    return ConsensusClustering(4, n_members=4, **options)


@pytest.mark.parametrize("kind", ["memmap", "DataFrame"])
def test_data_that_does_not_fit_streams(leave_free, tmp_path, kind):
    np.save(tmp_path / "X.npy", X)
    data = np.load(tmp_path / "X.npy", mmap_mode="r") if kind == "memmap" else pd.DataFrame(X)
    whole = model().fit(data)
    sent = leave_free(24_000)
    streamed = model().fit(data)
    assert isinstance(streamed.labels_, np.ndarray)
    assert same_partition(streamed.labels_, CLASSES)
    np.testing.assert_array_equal(streamed.labels_, whole.labels_)
    np.testing.assert_array_equal(streamed.predict(data), whole.labels_)
    np.testing.assert_allclose(streamed.memberships_, whole.memberships_, atol=1e-6)
    assert 0 < max(sent) < X.size / 4
    reopened = pickle.loads(pickle.dumps(streamed))
    np.testing.assert_array_equal(reopened.predict(data[:5]), reopened.labels_[:5])


def test_pieces_follow_the_free_memory_and_change_no_label(leave_free):
    largest, labels = [], []
    for free in 8_000, 16_000:
        leave_free(free)
        ensemble = generate(X, 2, base="kmeans", k_range=(3, 3), max_fit_samples=9, random_state=0)
        sent = leave_free(free)
        labels.append(ensemble.labels)
        largest.append(max(sent))
    assert largest[1] == pytest.approx(2 * largest[0], rel=0.1)
    np.testing.assert_array_equal(*labels)


def test_a_label_table_that_does_not_fit_streams(leave_free):
    table, classes = noisy_table([300, 200], 5, noise=0.02, holes=0.05)
    whole = Ensemble(table)
    leave_free(25_000)
    streamed = Ensemble(table)
    np.testing.assert_array_equal(streamed.labels, whole.labels)
    for matrix in "jaccard", "wct", "agreement":
        np.testing.assert_allclose(getattr(streamed, matrix)(), getattr(whole, matrix)(), atol=1e-6)
    assert same_partition(combine(streamed, 2, random_state=0).labels, classes)
    with pytest.raises(MemoryError, match="needs every row in memory"):
        streamed.coassociation()


def test_nan_in_a_late_piece_is_named(leave_free):
    broken = pd.DataFrame(X, columns=list("abcde"), copy=True)
    broken.loc[377, "d"] = np.nan
    leave_free(24_000)
    with pytest.raises(ValueError, match="NaN in column 'd', first at row 377"):
        model().fit(broken)


def test_sampled_rows_with_holes_keep_their_own_labels(leave_free):
    table = np.array(list(product([-1, 0, 1], repeat=4)))
    leave_free(10**6, total=3_000)
    labels = combine(table, 80, random_state=0).labels
    assert labels.tolist() == list(range(-1, 80))


# These clusters overlap, so a consensus that is solved on a sample differs from the full one.
BLURRED = make_blobs(700, 120, centers=3, cluster_std=25, random_state=0)[0]
LARGE = 10**12


def blurred_model(**changes):
    settings = {"n_members": 4, "k_range": (3, 6), "max_fit_samples": 60, "random_state": 0}
    return ConsensusClustering(3, **settings | changes)


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"base": "kmeans", "sample_fraction": 0.8, "feature_fraction": 0.5},
        {"base": ["agglomerative", KMeans(n_init=1)]},
    ],
    ids=["default", "masks", "mixed"],
)
def test_a_busy_machine_gives_the_same_answer(leave_free, kind, options):
    data = kind(BLURRED)
    idle = blurred_model(**options).fit(data)
    expected = idle.predict_with_confidence(data + 1)
    sent = leave_free(200_000, total=LARGE)
    busy = blurred_model(**options).fit(data)
    assert max(sent) < BLURRED.size / 4
    np.testing.assert_array_equal(busy.ensemble_.labels, idle.ensemble_.labels)
    np.testing.assert_array_equal(busy.labels_, idle.labels_)
    np.testing.assert_array_equal(busy.confidence_, idle.confidence_)
    np.testing.assert_array_equal(busy.predict_with_confidence(data + 1), expected)
    assert not busy.ensemble_.table.is_chunked


def test_only_the_capacity_decides_on_a_sample(leave_free):
    whole, answers = blurred_model().fit(BLURRED), []
    for free in 200_000, LARGE:
        leave_free(free, total=500_000)
        answers.append(blurred_model().fit(BLURRED))
    np.testing.assert_array_equal(answers[0].labels_, answers[1].labels_)
    np.testing.assert_array_equal(answers[0].confidence_, answers[1].confidence_)
    assert not np.array_equal(answers[0].confidence_, whole.confidence_)


def test_a_machine_too_busy_for_the_labels_refuses(leave_free):
    leave_free(10_000, total=LARGE)
    with pytest.raises(MemoryError, match=r"4 members' labels for 700 samples needs .* Free some"):
        blurred_model().fit(BLURRED)


def test_a_busy_machine_reads_a_label_table_whole_or_refuses(leave_free, monkeypatch):
    monkeypatch.setattr("gpuens.ensemble.chunked_table.SAMPLE_ROWS", 50)
    table = noisy_table([600, 400], 5, noise=0.4, holes=0.05)[0]
    idle = combine(table, 3, random_state=0)
    leave_free(40_000, total=LARGE)
    busy = combine(table, 3, random_state=0)
    np.testing.assert_array_equal(busy.labels, idle.labels)
    np.testing.assert_array_equal(busy.confidence, idle.confidence)
    leave_free(10_000, total=LARGE)
    with pytest.raises(MemoryError, match=r"1,000 (rows|samples) needs"):
        combine(table, 3, random_state=0)


def test_a_chunked_fit_learns_one_classifier(leave_free, monkeypatch):
    learnt, learn = [], RowClassifier.learn
    monkeypatch.setattr(RowClassifier, "learn", lambda *given: learnt.append(1) or learn(*given))
    leave_free(LARGE, total=500_000)
    fitted = blurred_model().fit(BLURRED)
    assert len(learnt) == 1
    answers = fitted.labels_, fitted.confidence_
    np.testing.assert_array_equal(fitted.predict_with_confidence(BLURRED), answers)
