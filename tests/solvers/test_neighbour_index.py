import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from benchmarks import graphs
from gpuens.backend.interface import NO_POINT, VACANT
from gpuens.solvers import neighbour_index
from gpuens.solvers.neighbour_index import NeighbourIndex, approximate_neighbours


@pytest.fixture
def small_cells(backend, monkeypatch):
    """A few hundred points then make an index of three levels, which the emulator can afford."""
    sizes = {"_CELL_SIZE": 12, "_ONE_CELL": 30, "_TRAINING_ROWS_PER_CELL": 6, "_CROWDED": 60}
    for name, size in {**sizes, "_TRIAL_ROWS": 30}.items():
        monkeypatch.setattr(neighbour_index, name, size)
    monkeypatch.setattr(backend, "exact_search_is_cheap", lambda n, d: False)


@pytest.fixture
def never_exact(fast_backend, monkeypatch):
    monkeypatch.setattr(fast_backend, "exact_search_is_cheap", lambda n, d: False)
    return fast_backend


def sheet(n, d, intrinsic=3, seed=0):
    """Points on a curved surface."""
    bend = np.random.default_rng(0).normal(size=(intrinsic, d))
    return np.float32(100 * np.sin(np.random.default_rng(seed).random((n, intrinsic)) @ bend))


def graph(backend, points, k):
    return tuple(map(backend.to_host, approximate_neighbours(backend.to_device(points), k)))


def ask(backend, index, queries, *options):
    return tuple(map(backend.to_host, index.nearest(backend.to_device(queries), *options)))


def recall(table, indices, squared):
    """Of lists that must be sorted, free of repeats, and true to the table of distances."""
    assert (indices.dtype, squared.dtype) == (np.int32, np.float32)
    assert (np.diff(squared) >= 0).all()
    assert (np.diff(np.sort(indices)) > 0).all()
    assert_allclose(squared, np.take_along_axis(table, indices, axis=1), rtol=1e-5)
    return (squared <= 1.00001 * np.sort(table)[:, indices.shape[1] - 1, None]).mean()


def from_others(points, step=1):
    table = cdist(points[::step], points, "sqeuclidean")
    table[np.arange(len(table)), np.arange(0, len(points), step)] = np.inf
    return table


@given(
    st.integers(1, 150),
    st.integers(1, 40),
    st.integers(1, 33),
    st.sampled_from([(1, 0, 0), (2.0**-22, 0, 0), (1, 16000, 0), (1000, 0, 0), (1, 0, 2.0**17)]),
)
def test_the_listed_cells_are_searched_exactly(backend, n, d, k, placing):
    rng, (scale, offset, away) = np.random.default_rng(n), placing
    points = np.float32(rng.normal(size=(n, d)) * scale + offset)
    queries = np.float32(rng.normal(size=(45, d)) * scale + offset + away * rng.random((45, 1)))
    homes = rng.choice(5, n, p=[0, 0.7, 0.2, 0.1, 0]).astype(np.int32)
    probes = np.int32([rng.permutation(5)[:3] for _ in queries])
    probes[::4, 2] = NO_POINT
    cells = neighbour_index._lay_out(*map(backend.to_device, (points, np.arange(n), homes)), 5)
    found = backend.nearest_in_cells(cells, *map(backend.to_device, (queries, probes)), k)
    for entries, query, listed in zip(backend.to_host(found), queries, probes, strict=True):
        table = np.where(np.isin(homes, listed), cdist([query], points, "sqeuclidean"), np.inf)
        count = min(k, np.isfinite(table).sum())
        assert (entries[count:] == VACANT).all()
        halves = entries[None, :count].view(np.int32)
        assert not count or recall(table, halves[:, 0::2], halves[:, 1::2].view(np.float32)) == 1


@pytest.mark.usefixtures("small_cells")
def test_graph_through_three_levels(backend):
    points = sheet(500, 10)
    assert recall(from_others(points), *graph(backend, points, 6)) > 0.95


@pytest.mark.usefixtures("small_cells")
def test_a_crowd_of_copies(backend):
    points = sheet(300, 5)
    points[100:] = points[0]
    indices, squared = graph(backend, points, 32)
    assert recall(from_others(points), indices, squared) > 0.95
    assert not squared[100:].any()
    names = NeighbourIndex.build(backend.to_device(points)).levels[-1].names
    assert (names != NO_POINT).sum() == 100 + 32
    assert not graph(backend, np.ones((100, 3), np.float32), 4)[1].any()


@pytest.mark.usefixtures("small_cells")
def test_index(backend):
    points = sheet(400, 6)
    index = pickle.loads(pickle.dumps(NeighbourIndex.build(backend.to_device(points))))
    assert pickle.dumps(index.levels[-1]) == pickle.dumps(NeighbourIndex.build(points).levels[-1])
    assert_array_equal(ask(backend, index, points, 1, 1)[0][:, 0], np.arange(400))
    queries = np.concatenate([sheet(40, 6, seed=1), 2.0**40 * sheet(3, 6, seed=2)])
    table = cdist(queries, points, "sqeuclidean")
    assert recall(table, *ask(backend, index, queries, 3, 1000)) == 1
    # One cell holds fewer than twenty points.
    assert recall(table, *ask(backend, index, queries, 20, 1)) > 0.5
    together = ask(backend, index, queries, 3, 2)
    for row in 0, 17, 42:
        assert_array_equal(ask(backend, index, queries[[row]], 3, 2), [x[[row]] for x in together])
    assert ask(backend, index, queries[:0], 3)[0].shape == (0, 3)


@pytest.mark.parametrize("n", [1, 2, 70])
def test_few_points_are_searched_exactly(backend, n):
    points, queries = sheet(n, 20), sheet(9, 20, seed=1)
    found = ask(backend, NeighbourIndex.build(points), queries, min(n, 5), 1)
    assert recall(cdist(queries, points, "sqeuclidean"), *found) == 1
    assert n == 1 or recall(from_others(points), *graph(backend, points, min(n - 1, 5))) == 1


@pytest.mark.parametrize("intrinsic", [3, 12])
def test_effort_follows_the_data(never_exact, intrinsic):
    points = sheet(20_000, 30, intrinsic)
    indices, squared = graph(never_exact, points, 15)
    assert 0.95 < recall(from_others(points, 50), indices[::50], squared[::50]) < 1


def test_small_groups_without_a_centre_find_their_members(never_exact):
    # The groups are wide, so their rows disagree about which of the crowd's centres are nearest.
    rng = np.random.default_rng(0)
    places = np.repeat(rng.normal(size=(60, 100)), 10, axis=0)
    points = np.float32(
        np.concatenate([2.2 * places + rng.normal(size=(600, 100)), sheet(12_000, 100) / 200])
    )
    assert (graph(never_exact, points, 9)[0][:600] // 10 == np.arange(600)[:, None] // 10).all()


def test_bad_input_is_refused():
    points = sheet(50, 4)
    index = NeighbourIndex.build(points)
    for message, call in {
        "k=33 is more than the 32": lambda: index.nearest(points, 33),
        "k=5 is more than the 4": lambda: approximate_neighbours(points[:5], 5),
        "n_probes": lambda: index.nearest(points, 1, 0),
        "must have 4 features": lambda: index.nearest(points[:, :3]),
        "table of points": lambda: NeighbourIndex.build(points[:0]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_the_benchmark_runs_at_toy_size(backend, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["graphs", "--quick"])
    monkeypatch.setattr(graphs, "find_spec", lambda module: None)
    graphs.main()
    printed = capsys.readouterr().out
    assert printed.count("not installed") == 2
    # So few rows are searched exactly.
    assert printed.count("| 1.000 |") == 9
