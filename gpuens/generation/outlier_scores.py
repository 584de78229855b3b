"""Scoring rows as outliers, by how much sparser their surroundings are than their cluster's."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.ensemble.table import LabelTable
from gpuens.generation.data import Data
from gpuens.generation.generate import FittedEnsemble
from gpuens.generation.members import Members
from gpuens.generation.recipe.gauge import Gauge
from gpuens.generation.recipe.summary import Summary, Survey
from gpuens.generation.recipe.voting import VotingLandmarks
from gpuens.inputs.chunked import Chunked
from gpuens.inputs.weights import rows_of_copies
from gpuens.solvers.near_copies import group_means
from gpuens.solvers.neighbour_index import NeighbourIndex
from gpuens.solvers.separation import MIN_CLUSTER_ROWS
from gpuens.storage import stored_as

# A row that scores more than this is an outlier.
_NOISE_SCORE = 0.5
# That score is reached this many deviations above the usual log radius. Stored models score by it.
_NOISE_DEVIATIONS = 4
# Up to this score a row is ordinary, and loses no confidence.
_ORDINARY_SCORE = 0.02
# Members with no landmarks of their own get so many for this purpose.
_N_LANDMARKS = 5_000
# On a lattice all radii are equal, so the deviation is at least this over the root of the columns.
_LEAST_DEVIATION = 0.3
# The cap keeps heavy tails from excusing any distance.
_MOST_DEVIATION = 0.6
# The upper quartile of a normal distribution.
_QUARTILE = 0.6745


@stored_as("outlier scorer")
@dataclass(frozen=True, eq=False)
class OutlierScorer:
    landmarks: VotingLandmarks | None
    """None if they are the members' first group, whose search then serves both."""
    gauge: Gauge
    usual: np.ndarray
    """Each cluster's usual log radius, and last that of all the rows, which serves label -1."""
    deviation: float
    centres: np.ndarray
    """The mean of each cluster's landmarks."""

    @classmethod
    def fit(
        cls, fitted: FittedEnsemble, labels: np.ndarray, k: int, max_fit_samples: Any
    ) -> tuple[Self, np.ndarray]:
        """The scorer, and the scores of the rows of ``fitted.data``, which have these labels."""
        data, survey, rng = fitted.data, fitted.survey, np.random.default_rng(0)
        counts = data.counts if data.population is None else None
        if survey is None:
            most = _N_LANDMARKS if max_fit_samples in ("auto", None) else max_fit_samples
            survey = _survey_of_a_sample(data, counts, min(most, _N_LANDMARKS), rng)
        group, gauge = survey.group, survey.gauge(rng)
        found = survey.found if fitted.survey and survey.rows is data.rows else None
        if found is not None:
            landmarks, logs = (
                backend.to_host(found[0]),
                gauge.log_radii(group.space, data.rows, *found),
            )
        else:
            landmarks, logs = _measure_rows(group, gauge, data)
        weights = np.ones(len(logs)) if counts is None else counts.astype(np.float64)
        usual, deviation = _usual_radii(logs, labels, weights, k)
        deviation = np.clip(
            deviation, _LEAST_DEVIATION / group.points.shape[1] ** 0.5, _MOST_DEVIATION
        )
        own = None if fitted.survey else group
        scorer = cls(own, gauge, usual, float(deviation), _centres(group, landmarks, labels, k))
        return scorer, scorer.scores(logs, labels)

    def label_and_measure(self, members: Members, X: Array) -> tuple[LabelTable, np.ndarray]:
        """The members' labels for checked features, and the rows' log radii."""
        group: Any = self.landmarks or members.groups[0]
        landmarks, squares = group.search(X)
        own = group.labels_of(landmarks)
        labels = [each.label(X) if each is not group else own for each in members.groups]
        return members.kept(members.table(labels)), self.gauge.log_radii(
            group.space, X, landmarks, squares
        )

    def scores(self, log_radii: np.ndarray, labels: np.ndarray) -> np.ndarray:
        deviations = (log_radii - self.usual[labels]) / np.float32(self.deviation)
        # The smooth floor at zero keeps even the densest rows in order.
        odds = np.square(np.square(np.logaddexp(0, deviations.clip(-15)) / _NOISE_DEVIATIONS))
        return (odds / (1 + odds)).astype(np.float32)


def with_outliers(labels: Any, confidence: Any, scores: Any, marks_noise: bool) -> tuple[Any, Any]:
    """Labels, and confidence that falls with the outlier score: NumPy or Dask arrays."""
    if marks_noise:
        labels = np.where(scores > _NOISE_SCORE, -1, labels)
    return labels, confidence * np.minimum((1 - scores) / np.float32(1 - _ORDINARY_SCORE), 1)


def _survey_of_a_sample(
    data: Data, counts: np.ndarray | None, most: int, rng: np.random.Generator
) -> Survey:
    n = data.shape[0] if counts is None else int(counts.sum())
    rows = np.sort(rng.choice(n, min(n, most), replace=False))
    sample = data.take(rows if counts is None else rows_of_copies(counts, rows))
    summary = Summary.of_rows(data.space, sample, None, rng)
    if n > len(rows):
        summary = replace(summary, index=NeighbourIndex.build(summary.points))
    return Survey(summary, summary.voting(np.zeros((1, len(summary.counts)), np.int32), None))


def _measure_rows(
    group: VotingLandmarks, gauge: Gauge, data: Data
) -> tuple[np.ndarray, np.ndarray]:
    def measure(X: Array) -> np.ndarray:
        landmarks, squares = group.search(X)
        return np.c_[
            backend.to_host(landmarks), gauge.log_radii(group.space, X, landmarks, squares)
        ]

    if isinstance(data.rows, Chunked):
        both = data.rows.map(lambda piece, start: measure(data.space.read(piece, start)), float, 2)
    else:
        both = measure(data.rows)
    return both[:, 0].astype(np.intp), both[:, 1].astype(np.float32)


def _quantiles(
    values: np.ndarray, groups: np.ndarray, weights: np.ndarray, n_groups: int, share: float
) -> np.ndarray:
    """Each group's weighted quantile. That of an empty group means nothing."""
    order = np.argsort(groups * (np.ptp(values) + 1.0) + values)
    masses = np.bincount(groups, weights, n_groups)
    places = np.searchsorted(np.cumsum(weights[order]), np.cumsum(masses) - (1 - share) * masses)
    return values[order[places.clip(0, len(order) - 1)]]


def _usual_radii(
    logs: np.ndarray, labels: np.ndarray, weights: np.ndarray, k: int
) -> tuple[np.ndarray, float]:
    """A sparse cluster is measured by its own radius, and a dense or tiny one by that of all."""
    groups, everyone = labels % (k + 1), np.zeros(len(labels), np.int64)
    own = _quantiles(logs, groups, weights, k + 1, 0.5)
    overall = _quantiles(logs, everyone, weights, 1, 0.5)[0]
    deviation = _quantiles(logs - own[groups], everyone, weights, 1, 0.75)[0] / _QUARTILE
    is_cluster = np.bincount(groups, weights, k + 1) >= MIN_CLUSTER_ROWS
    is_cluster[k] = False
    return np.where(is_cluster, np.maximum(own, overall), overall), float(deviation)


def _centres(
    group: VotingLandmarks, landmarks: np.ndarray, labels: np.ndarray, k: int
) -> np.ndarray:
    ops, label_of = backend.active(), np.full(len(group.points), k, np.int32)
    label_of[landmarks] = labels % (k + 1)
    # One more point in each cluster, of next to no mass, serves those that have no landmark.
    points = np.concatenate([group.points, np.zeros((k + 1, group.points.shape[1]), np.float32)])
    masses = np.r_[np.ones(len(label_of)), np.full(k + 1, 1e-3)].astype(np.float32)
    groups = ops.to_device(np.r_[label_of, np.arange(k + 1)])
    return ops.to_host(
        group_means(ops.to_device(points), ops.to_device(masses), groups, k + 1)[0][:k]
    )
