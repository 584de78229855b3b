"""Gower's distance (1971): the mean, over the columns that two rows both have, of how they differ.

Numbers differ by their gap over the column's range, and categories by 0 or 1.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import MIN_PRODUCT_ROWS, row_chunks
from gpuens.inputs.chunked import Chunked, rows_within
from gpuens.inputs.mixed import Column, as_frame
from gpuens.solvers.metrics.ramps import Ramps
from gpuens.solvers.metrics.scaling import MAX_LANDMARKS, Scaling
from gpuens.storage import stored_as

# So many rows show each column's kind, its common categories and the spread of its numbers.
_SAMPLE_ROWS = 20_000
# A new row counts as at most this many ranges away, which keeps its features within float32.
_FARTHEST = 1e9


@stored_as("gower landmarks")
@dataclass(frozen=True, eq=False)
class GowerLandmarks:
    """For a small table: points with exactly the distances of the definition, gaps included."""

    values: np.ndarray
    is_category: np.ndarray
    usual: float
    """The distance of two rows that have no column in common, which is the mean of the others."""
    scaling: Scaling

    @classmethod
    def learn(cls, values: np.ndarray, is_category: np.ndarray) -> Self:
        distances = _distances(values, values, is_category)
        known = distances[~np.isnan(distances)]
        usual = float(known.mean()) if len(known) else 0.0
        return cls(
            values, is_category, usual, Scaling.of(_filled(distances, values, values, usual), True)
        )

    @property
    def width(self) -> int:
        return self.scaling.width

    def place(self, values: np.ndarray) -> Array:
        def place(own: np.ndarray) -> Array:
            distances = _distances(own, self.values, self.is_category)
            return self.scaling.place(_filled(distances, own, self.values, self.usual))

        chunks = row_chunks(len(values), 4 * len(self.values), MIN_PRODUCT_ROWS)
        return backend.active().xp.concatenate([place(values[rows]) for rows in chunks])

    def given_squares(self, squares: np.ndarray) -> np.ndarray:
        return self.scaling.given_squares(squares)

    def values_of(self, features: np.ndarray) -> np.ndarray:
        points = backend.to_host(self.place(self.values))
        return self.values[(np.square(points).sum(axis=1) - 2 * features @ points.T).argmin(axis=1)]


@stored_as("gower")
@dataclass(frozen=True, eq=False)
class Gower:
    """The distance is that of `points` squared, since the root of an L1 distance is Euclidean."""

    columns: list[Column]
    lows: np.ndarray
    ranges: np.ndarray
    """What brings each column's numbers to the range 0 to 1. Categories' codes stay as they are."""
    n_values: np.ndarray
    """How many distinct values each column was seen to have."""
    points: GowerLandmarks | Ramps
    power: ClassVar[int] = 1

    @classmethod
    def learn(cls, table: Any, by_column: bool) -> Self:
        """From a checked table. If ``by_column``, each feature stems from just one column."""
        import pandas as pd

        rows, n = Chunked(table), table.shape[0]
        drawn = np.sort(np.random.default_rng(0).choice(n, min(n, _SAMPLE_ROWS), replace=False))
        sample = pd.concat(rows.fold(partial(_rows_of_piece, drawn)))
        columns = [Column.of(cells) for _, cells in sample.items()]
        is_category = np.array([column.kind == "category" for column in columns])
        lows, highs = rows.fold(partial(_extremes_of_piece, columns), _wider)
        ranges = np.where(highs > lows, highs - lows, 1)
        lows = np.nan_to_num(lows)
        values = (_values(columns, sample, 0) - lows) / ranges
        kind = Ramps if by_column or n > MAX_LANDMARKS else GowerLandmarks
        n_values = np.array([len(np.unique(own[~np.isnan(own)])) for own in values.T])
        return cls(columns, lows, ranges, n_values, kind.learn(values, is_category))

    @property
    def width(self) -> int:
        return self.points.width

    @property
    def column_of(self) -> np.ndarray | None:
        # The last feature is zero in the fitted rows, and may go with any column.
        return np.append(self.points.sources, 0) if isinstance(self.points, Ramps) else None

    @property
    def is_category(self) -> np.ndarray:
        return self.points.is_category

    def values_of(self, features: np.ndarray) -> np.ndarray:
        """From fitted rows' features back to their scaled numbers and their categories' codes.

        A gap comes back as NaN, and so may a rare category.
        """
        return self.points.values_of(features)

    def read(self, X: Any, first_row: int) -> Array:
        values = _values(self.columns, X, first_row)
        values -= self.lows
        values /= self.ranges
        return self.points.place(values.clip(-_FARTHEST, _FARTHEST, out=values))

    def distances(self, squares: np.ndarray) -> np.ndarray:
        return self.points.given_squares(squares)


def _values(columns: list[Column], table: Any, first_row: int) -> np.ndarray:
    cells = (cells for _, cells in as_frame(table).items())
    return np.array(
        [column.read(own, first_row) for column, own in zip(columns, cells, strict=True)]
    ).T


def _rows_of_piece(rows: np.ndarray, piece: Any, start: int) -> list[Any]:
    return [as_frame(piece).iloc[rows[rows_within(rows, start, piece.shape[0])] - start]]


def _extremes_of_piece(columns: list[Column], piece: Any, start: int) -> np.ndarray:
    """The lowest values above the highest. They are NaN for categories and for empty columns."""
    extremes = np.full((2, len(columns)), np.nan)
    for place, (_, cells) in enumerate(as_frame(piece).items()):
        if columns[place].kind != "category":
            values = columns[place].read(cells, start)
            extremes[:, place] = np.fmin.reduce(values), np.fmax.reduce(values)
    return extremes


def _wider(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.array([np.fmin(some[0], others[0]), np.fmax(some[1], others[1])])


def _distances(left: np.ndarray, right: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """The definition, for scaled values. It is NaN for rows with no column in common."""
    from scipy.spatial.distance import cdist

    has_left, has_right = (1.0 - np.isnan(each) for each in (left, right))
    sums = np.zeros((len(left), len(right)))
    is_whole = has_left.all(axis=0) & has_right.all(axis=0) & ~is_category
    if is_whole.any():
        sums += cdist(left[:, is_whole].copy(), right[:, is_whole].copy(), "cityblock")
    for column in np.flatnonzero(~is_whole):
        gaps = np.abs(left[:, column, None] - right[:, column])
        sums += gaps > 0 if is_category[column] else np.fmax(gaps, 0, out=gaps)
    shared = has_left @ has_right.T
    return np.divide(sums, shared, out=np.full_like(sums, np.nan), where=shared > 0)


def _filled(distances: np.ndarray, left: np.ndarray, right: np.ndarray, usual: float) -> np.ndarray:
    """Rows with gaps can be at 0 from two rows that differ. Only true copies are left at 0."""
    distances = np.where(np.isnan(distances), usual, distances)
    has_left, has_right = (1.0 - np.isnan(each) for each in (left, right))
    n_unshared = has_left @ (1 - has_right.T) + (1 - has_left) @ has_right.T
    distances[(distances == 0) & (n_unshared > 0)] = np.finfo(np.float64).eps
    distances[np.ix_(~has_left.any(axis=1), ~has_right.any(axis=1))] = 0
    return distances
