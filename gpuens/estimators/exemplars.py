"""Each cluster's most typical samples, kept so that any cut has its own without X."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.generation.data import Data
from gpuens.inputs.chunked import Chunked
from gpuens.solvers.space import Space
from gpuens.storage import stored_as

N_EXEMPLARS = 10
# Of more rows than this, the exemplars are the best of a draw.
_N_CANDIDATES, _CANDIDATES_PER_CLUSTER = 4_000, 50
# A sample this near its cluster's median confidence is as sure as any.
_SLACK = 0.05


@stored_as("exemplar candidates")
@dataclass(frozen=True, eq=False)
class Candidates:
    rows: np.ndarray
    """Their row numbers in X."""
    points: np.ndarray
    masses: np.ndarray
    """The weight of the rows that each stands for."""

    @classmethod
    def draw(
        cls, data: Data, space: Space, leaves: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Every cluster gets an equal part of the draw, and every leaf of the tree a row.

        The arrays have a value for each row of ``data``. Rows of weight 0 are never drawn.
        """
        rows = np.flatnonzero(weights)
        leaves, labels, weights = leaves[rows], labels[rows], weights[rows]
        drawn = np.ones(len(rows), bool)
        if len(rows) > _N_CANDIDATES:
            sizes = np.bincount(labels)
            quota = max(_N_CANDIDATES / len(sizes), _CANDIDATES_PER_CLUSTER)
            drawn = np.random.default_rng(0).random(len(rows)) * sizes[labels] < quota
            drawn[last_rows(leaves, leaves.max() + 1)] = True
        totals, kept = np.bincount(leaves, weights), np.bincount(leaves, weights * drawn)
        masses = weights[drawn] * totals[leaves[drawn]] / kept[leaves[drawn]]
        rows = rows[drawn]
        points = _points_of(data, space, rows) if len(rows) else np.zeros((0, 1))
        return cls(rows if data.places is None else data.places[rows], points, masses)

    def best(self, labels: np.ndarray, confidence: np.ndarray, k: int) -> list[np.ndarray]:
        """The surest of each cluster, nearest its mean first. The arrays are the candidates'."""
        order, found = np.argsort(labels, kind="stable"), []
        for own in np.split(order, np.searchsorted(labels[order], np.arange(k)))[1:]:
            if len(own):
                points, sure = self.points[own].astype(np.float64), confidence[own]
                points -= np.average(points, axis=0, weights=self.masses[own])
                own = own[np.lexsort((np.square(points).sum(1), sure < np.median(sure) - _SLACK))]
            # Under sample weights a row may have been drawn more than once.
            rows = list(dict.fromkeys(self.rows[own].tolist()))
            found.append(np.array(rows[:N_EXEMPLARS], np.int64))
        return found


def _points_of(data: Data, space: Space, rows: np.ndarray) -> np.ndarray:
    if not isinstance(data.rows, Chunked):
        return backend.to_host(space.enter(data.take(rows)))
    # Memory is short, so the features are never held all at once.
    return data.rows.take(rows, lambda piece, start: space.enter(data.space.read(piece, start)))


def last_rows(groups: np.ndarray, n_groups: int) -> np.ndarray:
    """The last row of each group; 0 for an empty one. Rows in group -1 are passed over."""
    rows = np.zeros(n_groups + 1, np.int64)
    rows[groups] = np.arange(len(groups))
    return rows[:-1]
