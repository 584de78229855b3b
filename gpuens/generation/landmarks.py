"""Members that are fitted on landmark rows, and give any other row its nearest landmark's label."""

from dataclasses import dataclass

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks, row_chunks
from gpuens.ensemble.table import take_columns
from gpuens.solvers.frame import Frame
from gpuens.solvers.neighbours import nearest_neighbours


@dataclass(frozen=True, eq=False)
class View:
    """The space in which rows are compared: a frame, then perhaps a few principal axes."""

    frame: Frame
    axes: np.ndarray | None = None

    def enter(self, X: Array) -> Array:
        if self.axes is None:
            return self.frame.enter(X)
        ops = backend.active()
        axes = ops.to_device(self.axes)
        parts = map_row_chunks(
            lambda rows: self.frame.enter(X[rows]) @ axes, len(X), X.shape[1], 256
        )
        return ops.xp.concatenate(parts)


@dataclass(frozen=True, eq=False)
class LandmarkMembers:
    view: View
    landmarks: np.ndarray
    labels: np.ndarray
    """int32, members by landmarks."""

    @property
    def n_labels(self) -> np.ndarray:
        return self.labels.max(axis=1).astype(np.int64) + 1

    def label(self, X: Array) -> Array:
        ops = backend.active()
        landmarks = ops.to_device(self.landmarks)
        nearest = [
            nearest_neighbours(landmarks, 1, self.view.enter(X[rows]))[0][:, 0]
            for rows in row_chunks(len(X), landmarks.shape[1], min_rows=1 << 18)
        ]
        return take_columns(ops.to_device(self.labels), ops.xp.concatenate(nearest))


def fill_from_nearest(points: Array, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Labels for all points from those of some rows: the others take the nearest row's."""
    ops = backend.active()
    filled = np.empty(len(points), np.int32)
    filled[rows] = labels
    others = np.setdiff1d(np.arange(len(points)), rows, assume_unique=True)
    if len(others):
        filled[others] = labels[
            ops.to_host(nearest_neighbours(points[rows], 1, points[others])[0])[:, 0]
        ]
    return filled
