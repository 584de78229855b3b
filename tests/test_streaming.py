"""Host arrays that do not fit the back end's free memory."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from gpuens import ConsensusClustering, Ensemble, combine, generate
from tests.examples import noisy_table, same_partition


def sorted_blobs(n):
    return make_blobs(n, centers=30 * np.eye(4, 5), shuffle=False, random_state=0)


X, CLASSES = sorted_blobs(400)


@pytest.fixture
def leave_free(backend, monkeypatch):
    """Sets the free memory, and returns a list of the size of each array sent to the back end."""
    sent, to_device = [], backend.to_device

    def recording(array, dtype=None):
        sent.append(getattr(array, "size", 0))
        return to_device(array, dtype)

    def limit(n_bytes):
        monkeypatch.setattr("gpuens.backend.memory.ALWAYS_FITS", 0)
        monkeypatch.setattr("gpuens.inputs.chunked.ALWAYS_FITS", 0)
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
    leave_free(3_000)
    labels = combine(table, 80, random_state=0).labels
    assert labels.tolist() == list(range(-1, 80))
