"""What users pickled with a past release still opens, whole."""

import gzip
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.examples import same_partition


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name
)
def test_opens_and_still_works(backend, path):
    stored = pickle.loads(gzip.decompress(path.read_bytes()))
    X, classes, model = stored["X"], stored["classes"], stored["model"]
    assert same_partition(model.labels_, classes)
    labels, confidence = model.predict_with_confidence(X)
    assert_array_equal(labels, model.labels_)
    assert_allclose(confidence, model.confidence_, atol=1e-5)
    assert_allclose(model.memberships_.max(axis=1), model.confidence_, atol=1e-5)
    assert model.ensemble_.labels.shape == (len(X), 8)
    assert same_partition(stored["consensus"].cut(3).labels, classes)
    assert same_partition(stored["kmeans"].labels[:, 1], classes)
    assert stored["choice"].best_k == 3
    assert stored["choice"].table.index.tolist() == [2, 3]
    assert same_partition(stored["choice"].labels(), classes)
    assert same_partition(stored["mcems"].labels_, classes)
    assert same_partition(stored["chameleon"].labels_, classes)
