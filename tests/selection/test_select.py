import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from sklearn.datasets import load_iris

import gpuens
from gpuens.selection.select import METHODS, check_selection, select
from tests.examples import noisy_table, random_table, small_tables, written


@pytest.fixture(scope="module")
def spoiled():
    """Iris, and 30 members of which the even ones are 70% scrambled."""
    X, rng = load_iris().data, np.random.default_rng(0)
    with gpuens.use_backend("numpy"):
        table = gpuens.generate(X, 30, base="kmeans", k_range=(2, 6), random_state=0).labels
    hit = (rng.random(table.shape) < 0.7) & (np.arange(30) % 2 == 0)
    return X, np.where(hit, rng.integers(0, table.max(axis=0) + 1, table.shape), table)


def renamed(table):
    rng = np.random.default_rng(1)
    return np.transpose([np.append(rng.permutation(table.max() + 1), -1)[c] for c in table.T])


@pytest.mark.parametrize("has_data", [True, False])
@pytest.mark.parametrize("method", sorted(set(METHODS) - {"mrmr"}))
def test_scrambled_members_are_left_out(fast_backend, spoiled, method, has_data):
    X, table = spoiled
    kept = select(table, 3, X=X if has_data else None, method=method, keep=10, random_state=0)
    assert isinstance(kept, np.ndarray)
    assert len(set(kept.tolist())) == 10
    assert (kept % 2).all()


@pytest.mark.parametrize("method", ["hybrid", "biweight"])
def test_back_ends_agree(cuda, method):
    table = np.hstack([noisy_table([9, 8, 7], 4, 0.15, 0.1)[0], random_table(24, 2, 4)])
    X = np.random.default_rng(0).normal(size=(24, 2)) + table[:, :1]
    kept = select(table, 3, X=X, method=method, keep=3, random_state=0)
    with gpuens.use_backend("numpy"):
        assert (
            kept.tolist() == select(table, 3, X=X, method=method, keep=3, random_state=0).tolist()
        )


@pytest.mark.parametrize("method", METHODS)
@given(table=small_tables)
def test_any_table_gets_a_full_ranking_that_renaming_leaves_alone(method, table):
    k, X = min(2, len(table)), np.arange(len(table))[:, None] % 3
    for data in None, X:
        ranks = select(table, k, X=data, method=method, keep=1.0, random_state=0).tolist()
        assert sorted(ranks) == list(range(table.shape[1]))
        again = select(renamed(table), k, X=data, method=method, keep=1.0, random_state=0)
        assert again.tolist() == ranks


@pytest.mark.parametrize("method", METHODS)
def test_samples_that_nobody_labels_change_nothing(spoiled, method):
    X, table = spoiled
    padded = np.vstack([np.full((20, 30), -1), table])
    kept = select(padded, 3, X=np.vstack([X[:20] + 3, X]), method=method, random_state=0)
    assert kept.tolist() == select(table, 3, X=X, method=method, random_state=0).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_a_member_that_mostly_abstains_is_not_the_best(spoiled, method):
    X, table = spoiled
    shy = np.full(150, -1)
    shy[[0, 17, 117, 131]] = 0, 0, 1, 1
    kept = select(np.column_stack([shy, table]), 3, X=X, method=method, keep=2, random_state=0)
    assert 0 not in kept


def test_members_that_split_nothing_come_last():
    table = written("....", "0000", "0011", "0012")
    assert select(table, 2, keep=4, random_state=0).tolist()[2:] == [1, 0]


@pytest.mark.parametrize(("scale", "offset"), [(1e30, 0), (1e-30, 0), (1, 1e9)])
def test_the_unit_and_origin_of_the_data_do_not_matter(spoiled, scale, offset):
    X, table = spoiled
    moved = select(table, 3, X=X * scale + offset, random_state=0)
    assert set(moved.tolist()) == set(select(table, 3, X=X, random_state=0).tolist())


def test_fragmented_members_cost_no_square_and_are_not_kept():
    n = 12_000
    sound = noisy_table([n // 3] * 3, 6, 0.1)[0]
    table = np.column_stack([np.arange(n), np.arange(n) // 2, sound])
    select(table[:60], 3, random_state=0)
    tracemalloc.start()
    kept = [select(table, 3, method=m, keep=3, random_state=0) for m in ("hybrid", "biweight")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.min(kept) >= 2
    assert peak < n * n


def test_the_criterion_decides_between_nominees():
    """The labels favour neither family of members, and the data fits only the second."""
    first, second = np.arange(40) % 2, np.arange(40) // 20
    table, X = np.column_stack([first, second] * 2), second[:, None] + 0.01 * first[:, None]
    picks = {
        criterion: select(table, 4, X=X, keep=4, criterion=criterion, random_state=0).tolist()
        for criterion in ("auto", "compactness", "separation")
    }
    assert picks == {"auto": [1, 3, 0, 2], "compactness": [1, 3, 0, 2], "separation": [0, 1, 2, 3]}


@pytest.mark.parametrize(
    ("keep", "count"), [(1, 1), (1.0, 10), (0.3, 3), (0.25, 3), (1e-9, 1), (np.int64(4), 4)]
)
def test_keep_is_a_count_or_a_fraction(keep, count):
    assert check_selection("hybrid", keep, 10) == count


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"method": "best"}, ValueError, "'hybrid', 'spec'"),
        ({"keep": 3}, ValueError, r"number of members \(2\)"),
        ({"keep": 0}, ValueError, "at least 1"),
        ({"keep": 1.5}, ValueError, "fraction"),
        ({"keep": np.nan}, ValueError, "fraction"),
        ({"keep": True}, TypeError, "count or a fraction"),
        ({"n_clusters": 5}, ValueError, "number of samples"),
        ({"criterion": "tight"}, ValueError, "criterion"),
        ({"criterion": "compactness"}, ValueError, "needs X"),
        ({"X": [[0], [1]]}, ValueError, "2 rows"),
        ({"X": [[0], [1], [2], [np.nan]]}, ValueError, "NaN"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        select(written("0011", "0101"), **{"n_clusters": 2, **arguments})
