"""One pass over every row: what each landmark stands for, and which rows none explains."""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.generation.data import Data
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.voting import MIN_QUERIES, voters
from gpuens.inputs.chunked import Chunked
from gpuens.solvers.neighbour_index import NeighbourIndex
from gpuens.solvers.space import Space


class Census(NamedTuple):
    """Host arrays, which are merged from one run of rows to the next."""

    sums: np.ndarray
    """For each landmark, the summed coordinates of the rows nearest to it, then their number."""
    far_squares: np.ndarray
    """The largest squared distances from a landmark, falling. Ties go to the earlier row."""
    far_nearest: np.ndarray
    far_features: np.ndarray
    far_counts: np.ndarray


def take_census(
    data: Data, space: Space, index: NeighbourIndex
) -> tuple[Census, tuple[Array, Array] | None]:
    """The census; and each row's `voters` if the rows are in memory, to save a second search."""
    rows = data.rows if data.population is None else data.population
    if isinstance(rows, Chunked):
        return rows.fold(partial(_of_piece, data.space, space, index, data.counts), _merged), None
    xp, lists = backend.active().xp, []

    def count(run: slice) -> Census:
        points = space.enter(rows[run])
        lists.append(voters(index, points))
        counts = None if data.counts is None else data.counts[run]
        return _of_rows(rows[run], points, *lists[-1], index.n_points, counts)

    census = reduce(_merged, map(count, row_chunks(len(rows), rows.shape[1], MIN_QUERIES)))
    nearest, squared = map(xp.concatenate, zip(*lists, strict=True))
    return census, (nearest, squared) if data.population is None else None


def _of_piece(
    reader: Space,
    space: Space,
    index: NeighbourIndex,
    counts: np.ndarray | None,
    piece: Any,
    start: int,
) -> Census:
    X = reader.read(piece, start)
    points = space.enter(X)
    own = None if counts is None else counts[start : start + len(X)]
    return _of_rows(X, points, *voters(index, points), index.n_points, own)


def _of_rows(
    X: Array,
    points: Array,
    nearest: Array,
    squared: Array,
    n_landmarks: int,
    counts: np.ndarray | None,
) -> Census:
    ops = backend.active()
    own, squares = ops.xp.ascontiguousarray(nearest[:, 0]), ops.to_host(squared[:, 0])
    weights = None if counts is None else ops.to_device(counts, np.float64)
    if weights is not None:
        points, squares = points * weights.astype(np.float32)[:, None], squares * (counts != 0)
    sums = ops.sum_over_samples(own[None], np.array([0, n_landmarks]), points)
    totals = ops.xp.bincount(own, weights, n_landmarks)
    far = _farthest(squares, n_landmarks)
    rows = ops.to_device(far)
    return Census(
        np.c_[ops.to_host(sums), ops.to_host(totals)],
        squares[far],
        ops.to_host(own[rows]),
        ops.to_host(X[rows]),
        np.ones(len(far), np.int64) if counts is None else counts[far],
    )


def _merged(earlier: Census, later: Census) -> Census:
    both = [np.concatenate(pair) for pair in zip(earlier[1:], later[1:], strict=True)]
    far = _farthest(both[0], len(earlier.sums))
    return Census(earlier.sums + later.sums, *(each[far] for each in both))


def _farthest(squares: np.ndarray, n_landmarks: int) -> np.ndarray:
    fewest = min(tuning.FEWEST_UNEXPLAINED, n_landmarks // 8)
    count = max(fewest, math.ceil(tuning.UNEXPLAINED_SHARE * n_landmarks))
    least = np.partition(squares, -count)[-count] if len(squares) > count else 0
    candidates = np.flatnonzero((squares >= least) & (squares > 0))
    return candidates[np.argsort(-squares[candidates], kind="stable")[:count]]
