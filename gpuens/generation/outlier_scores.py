"""What a row's surroundings say: how much sparser they are than its cluster's, and how mixed."""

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
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.summary import Summary, Survey
from gpuens.generation.recipe.voting import VotingLandmarks
from gpuens.inputs.chunked import Chunked
from gpuens.inputs.weights import rows_of_copies
from gpuens.solvers.near_copies import group_means
from gpuens.solvers.neighbour_graphs import times
from gpuens.solvers.neighbour_index import NeighbourIndex
from gpuens.solvers.separation import MIN_CLUSTER_ROWS
from gpuens.storage import stored_as

# A row that scores more than this is an outlier.
_NOISE_SCORE = 0.5
# That score is reached this many deviations above the usual log radius. Stored models score by it.
_NOISE_DEVIATIONS = 3
# Up to this score a row is ordinary, and loses no confidence.
_ORDINARY_SCORE = 0.05
# Members with no landmarks of their own get so many for this purpose.
_N_LANDMARKS = 5_000
# On a lattice all radii are equal, so the deviation is at least this over the root of the columns.
_LEAST_DEVIATION = 0.3
# The cap keeps heavy tails from excusing any distance.
_MOST_DEVIATION = 0.6
# A shorter walk ranks doubtful rows less well, and a longer one leaks from every small cluster.
_WALK_STEPS = 8
# A sparse cluster gets none of its own radius at the first mean chance of staying, and all at the
# second.
_CLOSURES = (0.5, 0.9)
# The walk counts from nothing to fully between these numbers of landmarks in a usual cluster.
_WALKED_SIZES = (5, 100)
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
    staying: np.ndarray
    """For each landmark, the chance that a short walk among neighbours stays in its cluster."""

    @classmethod
    def fit(
        cls, fitted: FittedEnsemble, labels: np.ndarray, k: int, max_fit_samples: Any
    ) -> tuple[Self, dict[str, np.ndarray]]:
        """The scorer; and the ``score`` and ``staying`` of the rows that have these labels."""
        data, rng = fitted.data, np.random.default_rng(0)
        counts = data.counts if data.population is None else None
        survey = fitted.survey or _survey_of_a_sample(data, counts, max_fit_samples, rng)
        group, (gauge, landscape) = survey.group, survey.gauge(rng)
        if survey.found is not None and survey.rows is data.rows:
            landmarks = backend.to_host(survey.found[0])
            logs = gauge.log_radii(group.space, data.rows, *survey.found)
        else:
            landmarks, logs = _measure_rows(group, gauge, data)
        weights = np.ones(len(logs)) if counts is None else counts.astype(np.float64)
        least = _LEAST_DEVIATION / group.points.shape[1] ** 0.5
        label_of = np.full(len(group.points), k, np.int32)
        label_of[landmarks] = labels % (k + 1)
        staying = np.ones(1, np.float32) if landscape is None else _staying(landscape, label_of, k)
        usual, deviation = _usual_radii(logs, labels, weights, staying[landmarks], k)
        # Any walk soon reaches the edge of small clusters, so among those it counts as shorter.
        power = float(np.interp(np.bincount(label_of)[label_of].mean(), _WALKED_SIZES, (0, 1)))
        scorer = cls(
            None if fitted.survey else group,
            gauge,
            usual,
            min(max(deviation, least), _MOST_DEVIATION),
            _centres(group.points, label_of, k),
            staying**power,
        )
        return scorer, {"score": scorer.scores(logs, labels), "staying": scorer.staying[landmarks]}

    def measure(self, members: Members, X: Array) -> tuple[LabelTable, np.ndarray, np.ndarray]:
        """For checked features: the members' labels, the log radii, and the chances of staying."""
        group: Any = self.landmarks or members.groups[0]
        landmarks, squares = group.search(X)
        own = group.labels_of(landmarks)
        labels = [each.label(X) if each is not group else own for each in members.groups]
        logs = self.gauge.log_radii(group.space, X, landmarks, squares)
        return members.kept(members.table(labels)), logs, self.staying[backend.to_host(landmarks)]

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
    data: Data, counts: np.ndarray | None, max_fit_samples: Any, rng: np.random.Generator
) -> Survey:
    n = data.shape[0] if counts is None else int(counts.sum())
    most = min(_N_LANDMARKS, n if max_fit_samples in ("auto", None) else max_fit_samples)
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


def _medians(
    values: np.ndarray, groups: np.ndarray, weights: np.ndarray, n_groups: int
) -> np.ndarray:
    """Each group's weighted median. That of an empty group means nothing."""
    order = np.argsort(groups * (np.ptp(values) + 1.0) + values)
    masses = np.bincount(groups, weights, n_groups)
    places = np.searchsorted(np.cumsum(weights[order]), np.cumsum(masses) - masses / 2)
    return values[order[places.clip(0, len(order) - 1)]]


def _usual_radii(
    logs: np.ndarray, labels: np.ndarray, weights: np.ndarray, staying: np.ndarray, k: int
) -> tuple[np.ndarray, float]:
    """A sparse cluster is measured by its own radius, and a dense or tiny one by that of all."""
    groups, everyone = labels % (k + 1), np.zeros(len(labels), np.int64)
    own = _medians(logs, groups, weights, k + 1)
    overall = _medians(logs, everyone, weights, 1)[0]
    # Copies all lie at their median, and would hide the others' spread.
    excess = logs - own[groups]
    deviation = _medians(excess, everyone, weights * (excess > 0), 1)[0] / _QUARTILE
    sizes = np.bincount(groups, weights, k + 1)
    # Noise that was gathered into a cluster is sparse too, but walks soon leave it.
    closure = np.bincount(groups, weights * staying, k + 1) / np.maximum(sizes, 1)
    credit = np.interp(closure, _CLOSURES, (0, 1)) * (sizes >= MIN_CLUSTER_ROWS)
    credit[k] = 0
    return overall + credit * np.maximum(own - overall, 0), float(deviation)


def _centres(points: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    ops = backend.active()
    # One more point in each cluster, of next to no mass, serves those that have no landmark.
    points = ops.to_device(np.pad(points, ((0, k + 1), (0, 0))))
    masses = ops.to_device(
        np.pad(np.ones(len(labels)), (0, k + 1), constant_values=1e-3), np.float32
    )
    groups = ops.to_device(np.r_[labels, np.arange(k + 1)])
    return ops.to_host(group_means(points, masses, groups, k + 1)[0][:k])


def _staying(landscape: Landscape, labels: np.ndarray, k: int) -> np.ndarray:
    """Members can agree on a border that is not sharp. A label of k means none."""
    ops, of_nodes = backend.active(), np.empty(landscape.n_nodes, np.int32)
    of_nodes[landscape.node_of] = labels
    graph, own = landscape.graph("self-tuned"), ops.to_device(of_nodes)
    here, there = own[graph.rows], own[graph.columns]
    stays = (here == there) | (here == k) | (there == k)
    walk = graph._replace(
        weights=graph.weights * stays / landscape.strengths("self-tuned")[graph.rows]
    )
    chances = ops.xp.ones((landscape.n_nodes, 1), np.float32)
    for _ in range(_WALK_STEPS):
        chances = times(walk, chances)
    # Rounding keeps a walk that cannot leave at exactly 1.
    return ops.to_host(chances[:, 0]).round(4).clip(0, 1)[landscape.node_of]
