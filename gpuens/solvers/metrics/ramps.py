"""Gower's distance for any number of rows, with a few features for each column.

A column's range is cut into pieces, and a number climbs a ramp over each: 0 below the piece, and
the root of its length above. The squared distance of two numbers is then the summed length of the
pieces between them. That is exact at the cuts, and elsewhere short by at most a quarter of the
piece at either end. A category has a feature of its own.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks
from gpuens.inputs.mixed import UNSEEN
from gpuens.solvers.projection import principal_axes
from gpuens.storage import stored_as

# The numeric columns share this many pieces, within the bounds for one. Time grows with them.
_ALL_PIECES, _PIECES = 80, (4, 32)
# Rarer categories than these get no feature, so a column of ids costs and changes nothing.
_MOST_LEVELS, _FEWEST_ROWS = 100, 2
# A gap is filled from the row's other columns through this many principal axes.
_FILLING_AXES = 10
# float32 features give back their values at least this closely.
_ROUNDING = 1e-5


@stored_as("gower ramps")
@dataclass(frozen=True, eq=False)
class Ramps:
    """The ramps come first, then the categories, and last how far a row lies beyond all those."""

    is_category: np.ndarray
    sources: np.ndarray
    """The column of each feature but the last."""
    starts: np.ndarray
    """Where each ramp starts, and then each category's code."""
    lengths: np.ndarray
    """Of the ramps."""
    is_closed: np.ndarray
    """For each column, whether all its known categories have a feature."""
    means: np.ndarray
    axes: np.ndarray
    """The features' means and principal axes, by which gaps are filled."""

    @classmethod
    def learn(cls, values: np.ndarray, is_category: np.ndarray) -> Self:
        """From a sample's values, with numbers scaled to the whole table's range."""
        ops, numeric = backend.active(), np.flatnonzero(~is_category)
        n_pieces = int(np.clip(_ALL_PIECES // max(1, len(numeric)), *_PIECES))
        known = [column[~np.isnan(column)] for column in values.T]
        cuts = [_cuts(known[column], n_pieces) for column in numeric]
        counts = {
            column: np.bincount(known[column].astype(np.intp))
            for column in np.flatnonzero(is_category)
        }
        codes = [np.flatnonzero(own >= _FEWEST_ROWS)[:_MOST_LEVELS] for own in counts.values()]
        starts = [own[:-1] for own in cuts] + codes
        sources = np.repeat([*numeric, *counts], [len(own) for own in starts])
        is_closed = np.zeros(len(is_category), bool)
        is_closed[list(counts)] = [
            len(kept) == len(every) for kept, every in zip(codes, counts.values(), strict=True)
        ]
        lengths = np.concatenate([[], *map(np.diff, cuts)])
        blank = np.zeros(len(sources)), np.zeros((len(sources), 0))
        ramps = cls(is_category, sources, np.concatenate(starts), lengths, is_closed, *blank)
        if not len(sources):
            return ramps
        features = ops.to_host(ramps.place(values))[:, :-1]
        is_known = ~np.isnan(values)[:, sources]
        means = features.sum(axis=0, dtype=np.float64) / np.maximum(is_known.sum(axis=0), 1)
        filled = ops.to_device(np.where(is_known, features, means.astype(np.float32)))
        axes = principal_axes(filled, _FILLING_AXES, np.random.default_rng(0))[0]
        return replace(ramps, means=means, axes=ops.to_host(axes).astype(np.float64))

    @property
    def width(self) -> int:
        return len(self.sources) + 1

    def place(self, values: np.ndarray) -> Array:
        """float32 features on the back end."""
        ops, n_ramps, n_columns = backend.active(), len(self.lengths), len(self.is_category)
        xp, send = ops.xp, ops.to_device
        sources, starts, lengths = send(self.sources), send(self.starts), send(self.lengths)
        slopes = send((self.lengths * n_columns) ** -0.5)
        numeric, closed = (
            send(np.flatnonzero(~self.is_category)),
            send(np.flatnonzero(self.is_closed)),
        )
        out = xp.empty((len(values), self.width), np.float32)

        def fill(rows: slice) -> None:
            own = send(np.ascontiguousarray(values[rows]))
            features = own.take(sources, axis=1)
            features -= starts
            ramps = features[:, :n_ramps]
            ramps[...] = xp.minimum(xp.maximum(ramps, 0), lengths) * slopes
            features[:, n_ramps:] = (features[:, n_ramps:] == 0) * (2 * n_columns) ** -0.5
            if np.isnan(values[rows]).any():
                features = self._with_gaps_filled(features, xp.isnan(own))
            out[rows, :-1] = features
            outside = xp.fmax(xp.abs(own[:, numeric] - 0.5) - 0.5, 0).sum(axis=1)
            out[rows, -1] = xp.sqrt(
                (outside + (own[:, closed] == UNSEEN).sum(axis=1) / 2) / n_columns
            )

        map_row_chunks(fill, len(values), 8 * self.width)
        return out

    def given_squares(self, squares: np.ndarray) -> np.ndarray:
        return squares

    def values_of(self, features: np.ndarray) -> np.ndarray:
        """A gap shows in that no true value has the blend of features that it was filled with."""
        n_ramps, n_columns = len(self.lengths), len(self.is_category)
        values = np.full((len(features), n_columns), np.nan)
        for column in np.flatnonzero(~self.is_category):
            own = np.flatnonzero(self.sources == column)
            climbed = features[:, own] * np.sqrt(self.lengths[own] * n_columns)
            numbers = climbed.sum(axis=1)
            expected = (numbers[:, None] - self.starts[own]).clip(0, self.lengths[own])
            is_true = (np.abs(climbed - expected) < _ROUNDING).all(axis=1)
            values[is_true, column] = numbers[is_true]
        levels = features[:, n_ramps:-1] * (2 * n_columns) ** 0.5
        rows, own = np.nonzero(np.abs(levels - 1) < _ROUNDING)
        values[rows, self.sources[n_ramps + own]] = self.starts[n_ramps + own]
        return values

    def _with_gaps_filled(self, features: Array, is_missing: Array) -> Array:
        """Gower lets the columns that a row has speak for those that it lacks, and so does this."""
        ops = backend.active()
        xp, means, axes = ops.xp, ops.to_device(self.means), ops.to_device(self.axes)
        is_gap = is_missing.take(ops.to_device(self.sources), axis=1)
        scores = xp.where(is_gap, 0, features - means) @ axes
        return xp.where(is_gap, scores @ axes.T + means, features)


def _cuts(values: np.ndarray, n_pieces: int) -> np.ndarray:
    """From 0 to 1. With few distinct values they are the cuts, which makes the distance exact."""
    distinct, counts = np.unique(np.r_[0.0, values, 1.0], return_counts=True)
    if len(distinct) <= n_pieces + 1:
        return distinct
    # Half of the steps go by rows and half by length, so that no piece is both long and crowded.
    progress = (np.cumsum(counts) / counts.sum() + distinct) / 2
    places = np.searchsorted(progress, np.arange(1, n_pieces) / n_pieces)
    return np.unique(np.r_[0.0, distinct[places], 1.0])
