import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuens
from gpuens import Ensemble
from tests import oracles
from tests.examples import random_table

SAME_AS_1_0_1 = {
    "small": [7, 3, 7],
    "huge": [10**12 + 1, 10**12, 10**12 + 1],
    "beyond float64": [2**60 + 1, 2**60, 2**60 + 1],
    "whole floats": [2.0, 1.0, 2.0],
    "booleans": [True, False, True],
    "strings": ["b", "a", "b"],
    "uint8": np.array([255, 0, 255], np.uint8),
    "uint64": np.array([2**64 - 1, 0, 2**64 - 1], np.uint64),
    "float16": np.array([2, 0, 2], np.float16),
    "categorical": pd.Categorical(["b", "a", "b"], categories=["z", "b", "a"]),
    "nullable": pd.array([5, 4, 5], "Int64"),
}
CONTAINERS = {
    "frame": lambda column: pd.DataFrame({"member": column}),
    "array": lambda column: np.asarray(column)[:, None],
    "list": lambda column: [[value] for value in column],
}
each_container = pytest.mark.parametrize("pack", CONTAINERS.values(), ids=CONTAINERS)


@each_container
@pytest.mark.parametrize("column", SAME_AS_1_0_1.values(), ids=SAME_AS_1_0_1)
def test_ids_of_any_type_are_numbered_in_sorted_order(pack, column):
    assert Ensemble(pack(column)).labels.tolist() == [[1], [0], [1]]


@pytest.mark.parametrize("pack", [CONTAINERS["frame"], CONTAINERS["list"]], ids=["frame", "list"])
@pytest.mark.parametrize("hole", [np.nan, None, pd.NA, -1, -7, -1.0])
@pytest.mark.parametrize("ids", [(3, 5), ("a", "b"), (10**12, 10**13)])
def test_holes_never_form_a_cluster(pack, hole, ids):
    ensemble = Ensemble(pack([hole, ids[1], hole, ids[0]]))
    assert ensemble.labels[:, 0].tolist() == [-1, 1, -1, 0]
    assert ensemble.coassociation()[0, 2] == 0


def test_masked_entries_are_holes():
    table = np.ma.array([[0], [1], [1]], mask=[[0], [1], [0]])
    assert Ensemble(table).labels.tolist() == [[0], [-1], [1]]


@each_container
@pytest.mark.parametrize("value", [0.5, -0.5, np.inf])
def test_features_passed_by_mistake_are_refused(pack, value):
    with pytest.raises(ValueError, match=r"fractional.*features"):
        Ensemble(pack([1.0, value]))


@pytest.mark.parametrize("table", [[0, 1], [[]], [[0, 1], [0]], np.zeros((2, 2, 2)), None])
def test_wrong_shapes_are_refused(table):
    with pytest.raises(ValueError, match="samples by members"):
        Ensemble(table)


def test_a_table_of_holes_is_refused():
    with pytest.raises(ValueError, match="Every label is missing"):
        Ensemble([[-1, None]])


def test_is_immutable():
    table = np.array([[0], [1]], np.int32)
    ensemble = Ensemble(table)
    table[0] = 1
    assert ensemble.labels.tolist() == [[0], [1]]
    with pytest.raises(ValueError, match="read-only"):
        ensemble.labels[0] = 1


@pytest.mark.parametrize("members", [[2, 0], [False, True, True], slice(1, None), [-1, -1]])
def test_subset(backend, members):
    ensemble = Ensemble(backend.to_device(random_table(20, 3, 4, holes=0.1)))
    subset = ensemble.subset(members)
    assert_array_equal(subset.labels, ensemble.labels[:, members])
    assert_allclose(subset.jaccard(), oracles.jaccard(subset.labels), atol=1e-7)


def test_bad_arguments_are_named():
    ensemble = Ensemble(random_table(5, 3, 2))
    with pytest.raises(IndexError, match="3 members"):
        ensemble.subset([3])
    with pytest.raises(ValueError, match="non-empty"):
        ensemble.subset([])
    with pytest.raises(ValueError, match="one value a member"):
        ensemble.coassociation([1, 2])
    with pytest.raises(ValueError, match="decay"):
        ensemble.wct(1.5)
    for weights in [1, -1, 1], [0, 0, 0], [1, np.nan, 1]:
        with pytest.raises(ValueError, match="finite, not negative"):
            ensemble.coassociation(weights)


def test_a_matrix_that_cannot_fit_is_refused_with_its_size(backend):
    ensemble = Ensemble(np.arange(1_000_000)[:, None])
    with pytest.raises(MemoryError, match=r"1,000,000 × 1,000,000 .* 4,000.00 GB.*combine"):
        ensemble.coassociation()
    for matrix in ensemble.jaccard, ensemble.wct:
        with pytest.raises(MemoryError, match=r"1,000,000 × 1,000,000 .*combine"):
            matrix()


def test_more_than_65535_clusters_are_counted_exactly(fast_backend):
    pairs = np.arange(140_000) // 2
    ensemble = Ensemble(np.c_[pairs, pairs // 2])
    assert ensemble.clusters_per_member.tolist() == [70_000, 35_000]
    assert ensemble.agreement()[0, 1] == pytest.approx(np.sqrt(np.log(35_000) / np.log(70_000)))


def test_results_stay_on_the_device_when_asked(backend):
    ensemble = Ensemble(random_table(9, 3, 2))
    for matrix in ensemble.coassociation, ensemble.jaccard, ensemble.wct, ensemble.agreement:
        assert isinstance(matrix(), np.ndarray)
        assert isinstance(matrix(on_device=True), backend.xp.ndarray)


def test_device_labels_open_on_the_cpu(cuda):
    table = random_table(30, 4, 3, holes=0.2) * 1000.0
    ensemble = Ensemble(cuda.to_device(table))
    stored = pickle.dumps(ensemble)
    assert b"cupy" not in stored
    with gpuens.use_backend("numpy"):
        for twin in pickle.loads(stored), ensemble:
            assert_array_equal(twin.labels, Ensemble(table).labels)
            assert_array_equal(twin.jaccard(), Ensemble(table).jaccard())
