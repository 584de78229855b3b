"""The default members for a table with categories.

Under Gower's distance every category is a gap, so a graph of neighbours falls apart along any
column, even one of noise. What marks a real cluster is that columns depend on each other. So the
landmarks are split by mixtures of latent classes, each trusted by its likelihood. Other rows follow
their nearest landmarks, as they do under the default recipe.
"""

import math
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import softmax

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.generation.auto import auto
from gpuens.generation.data import Data
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.families import draw_ks
from gpuens.generation.recipe.summary import Summary
from gpuens.solvers import lloyd
from gpuens.solvers.frame import Frame
from gpuens.solvers.latent_classes import Design, classify, fit_mixtures
from gpuens.solvers.metrics.gower import Gower
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.solvers.projection import principal_axes
from gpuens.solvers.separation import separated_clusters

# Beside more numeric columns than this, a category no longer decides who is whose neighbour.
_MOST_NUMBERS = 50
# With more clusters than this, the gaps that categories make are about the size sought.
_MOST_CLASSES = 100
# A number with so few distinct values is modelled as a category, being nothing like a Gaussian.
_MOST_DISCRETE_VALUES = 6
# Rarer levels than these are left out of the model, as if they were missing.
_MOST_LEVELS, _FEWEST_ROWS = 100, 2
# The median of this many neighbours is steady, and still that of a small cluster.
_DONORS = 5
# Mixtures are fitted on this many landmarks, and then judged on all.
_FITTED_LANDMARKS = 4_000
# EM has many local optima, so the best of at least this many starts is taken.
_FEWEST_STARTS, _SCOUTING_STARTS = 24, 8
_MAX_ITER = 50
# Trust falls by e for this much log-likelihood a row.
_TEMPERATURE = 0.01
# Many small clusters can look like one until there are enough classes, so all these are tried.
_SCOUTED_KS = (1, 2, 3, 4, 6, 9, 16, 32)
# This share of the members is finer than K, so that a consensus can be cut at more clusters.
_FINER_SHARE = 0.2
# This share of the trust goes to all members alike, so that confidence reflects every dissent.
_EVEN_TRUST = 0.05
_BASE = "latent classes"


def suits(data: Data, plan: Plan) -> bool:
    if not data.is_mixed or not isinstance(gower := data.space.embedding, Gower):
        return False
    varies, is_flag = gower.n_values > 1, gower.n_values == 2
    n_numbers = (~_is_discrete(gower)).sum()
    has_categories = varies.sum() > 1 and (varies & (gower.is_category | is_flag)).any()
    return has_categories and n_numbers <= _MOST_NUMBERS and (plan.hint or 0) <= _MOST_CLASSES


def latent_classes(data: Data, plan: Plan, rng: np.random.Generator) -> Fitted:
    """The likeliest mixtures of K classes and a few finer ones, each with its weight."""
    gower, summary = cast(Gower, data.space.embedding), Summary.of(data, plan, rng)
    features = cast(Frame, summary.space.frame).leave(backend.to_host(summary.framed))
    values = gower.values_of(features)
    _fill_in_numbers(values, ~_is_discrete(gower), summary.points)
    with serial_blas():
        every = _design(gower, values, summary.counts, np.ones(values.shape[1], bool))
        search = _Search(every, summary.means, rng)
        # If far more classes are asked for than there are, two still show that there are some.
        k, of_one = plan.hint or 1, search.merit(1)
        shows_classes = k == 1 or any(search.merit(each) > of_one for each in sorted({2, k}))
    if not shows_classes:
        # Where no column bears on another, only the distance can say which of them matter.
        return Fitted(*auto(data, plan, rng))
    with serial_blas():
        if plan.dictates_members:
            labels, weights = _as_planned(gower, values, summary, plan, rng), None
        else:
            labels, weights = _trusted(search, summary, plan)
    labels = np.array([np.unique(own, return_inverse=True)[1] for own in labels], np.int32)
    fitted = summary.extend(data, labels, leader=0)
    return fitted._replace(bases=[_BASE] * plan.n_members, weights=weights)


class _Search:
    """Mixtures from several kinds of start, each of which finds optima that the others miss."""

    def __init__(self, every: Design, points: Array, rng: np.random.Generator) -> None:
        n, ops = len(points), backend.active()
        self.every, self.sample, self._rng = every, every, rng
        if n > _FITTED_LANDMARKS:
            copies = rng.choice(n, _FITTED_LANDMARKS, p=every.weights / every.weights.sum())
            rows, counts = np.unique(copies, return_counts=True)
            self.sample = replace(every.take(rows), weights=counts)
            points = points[ops.to_device(rows)]
        self._points, rows = points, self.sample.rows
        self._scores = rows @ principal_axes(rows, tuning.AXES_FOR_MODELS, rng)[0]

    def run(self, ks: np.ndarray, judged_on: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `classify`, for a mixture of each k."""
        ops, n = backend.active(), len(self._points)
        ks = np.minimum(ks, n)
        starts = ops.to_device(self._rng.integers(ks[:, None], size=(len(ks), n)), np.int32)
        # K classes differ along K − 1 axes, and any further ones hold noise.
        views = [self._scores[:, : max(1, ks.min() - 1)], self._points]
        if self.sample.n_numbers:
            views.insert(0, self.sample.rows[:, 1 : 1 + self.sample.n_numbers])
        # The views take turns, with a random start after them.
        for first, points in enumerate(views[: len(ks)]):
            turns = slice(first, None, len(views) + 1)
            starts[turns] = self._kmeans(ops.xp.ascontiguousarray(points), ks[turns])
        return classify(fit_mixtures(self.sample, starts, ks, _MAX_ITER), judged_on)

    def _kmeans(self, points: Array, ks: np.ndarray) -> Array:
        weights = self.sample.weights
        points = Frame.around(points, int(weights.sum())).enter(points)
        batch = lloyd.new_batch(points, ks, backend.active().to_device(weights))
        lloyd.iterate(batch, lloyd.seed(batch, self._rng), tuning.KMEANS_STEPS, lloyd.DEFAULT_TOL)
        return batch.labels

    def merit(self, k: int) -> float:
        """The integrated completed likelihood (Biernacki, Celeux and Govaert 2000) of k classes."""
        # No model is exactly right, so with enough rows every further class would pay its way.
        n = min(_FITTED_LANDMARKS, float(self.sample.weights.sum()))
        fit = self.run(np.full(_SCOUTING_STARTS if k > 1 else 1, k), self.sample)[2].max()
        return n * fit - self.sample.n_parameters(k) * math.log(n) / 2

    def count_classes(self) -> int:
        most, merits = min(_MOST_CLASSES, len(self._points)), dict[int, float]()

        def best_with(*ks: int) -> int:
            for k in sorted({min(max(1, k), most) for k in ks} - set(merits)):
                merits[k] = self.merit(k)
            return max(merits, key=merits.__getitem__)

        best = best_with(*_SCOUTED_KS)
        step = max(1, best // 4)
        while step:
            moved = best_with(best - step, best + step)
            best, step = moved, step // 2 if moved == best else step
        return best


def _trusted(search: _Search, summary: Summary, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The members' labels, the most trusted first, and their weights."""
    ops, m, every = backend.active(), plan.n_members, search.every
    k = min(plan.hint or search.count_classes(), len(every.rows))
    n_best = m - int(_FINER_SHARE * m)
    labels, scores, _ = search.run(np.full(max(_FEWEST_STARTS, n_best), k), every)
    # A sample can miss a rare cluster, and EM can miss one of many.
    if k > 1 and (apart := separated_clusters(summary.framed, k, summary.counts)) is not None:
        mixture = fit_mixtures(every, apart[None], np.array([k]), 1)
        labels[scores.argmin()] = ops.to_host(apart)
        scores[scores.argmin()] = classify(mixture, every)[1][0]
    n_found = np.array([np.count_nonzero(np.bincount(own)) for own in labels])
    scores[n_found < n_found.max()] = -np.inf
    best = np.argsort(-scores, kind="stable")[:n_best]
    labels, trust = labels[best], softmax(scores[best] / _TEMPERATURE)
    # Starts that reach one optimum share its trust, or the easiest to reach would always win.
    trust /= np.isclose(scores[best, None], scores[best], 0, _TEMPERATURE / 10).sum(axis=1)
    if m > n_best:
        ks = np.linspace(k + 1, max(2 * k, k + tuning.EXTRA_CLUSTERS), m - n_best).astype(np.int64)
        labels = np.concatenate([labels, search.run(ks, every)[0]])
    trust = np.pad(trust / trust.sum(), (0, m - n_best))
    return labels, (1 - _EVEN_TRUST) * trust + _EVEN_TRUST / m


def _as_planned(
    gower: Gower, values: np.ndarray, summary: Summary, plan: Plan, rng: np.random.Generator
) -> np.ndarray:
    """Members with the plan's own k, rows and columns, each the likeliest of a few starts."""
    ops, members = backend.active(), []
    seen, features = plan.sample_mask(summary.rows), plan.feature_mask()
    for member, k in enumerate(draw_ks(plan)):
        columns, points = np.ones(values.shape[1], bool), summary.means
        if features is not None and gower.column_of is not None:
            columns = np.bincount(gower.column_of, features[member], len(columns)) > 0
            points = summary.framed.take(ops.to_device(np.flatnonzero(features[member])), axis=1)
        every, own = _design(gower, values, summary.counts, columns), np.arange(len(values))
        if seen is not None and seen[member].sum() >= k:
            # Unexplained rows have no place in the mask, and every member sees them.
            own = np.r_[np.flatnonzero(seen[member]), own[seen.shape[1] :]]
        search = _Search(every.take(own), points[ops.to_device(own)], rng)
        labels, scores, _ = search.run(np.full(_SCOUTING_STARTS, k), every)
        members.append(labels[scores.argmax()])
    return np.array(members)


def _is_discrete(gower: Gower) -> np.ndarray:
    return gower.is_category | (gower.n_values <= _MOST_DISCRETE_VALUES)


def _fill_in_numbers(values: np.ndarray, columns: np.ndarray, points: Array) -> None:
    """Each gap takes the median of the nearest rows. A mean would lie between the clusters."""
    ops = backend.active()
    for numbers in (values[:, column] for column in np.flatnonzero(columns)):
        gaps, donors = np.flatnonzero(np.isnan(numbers)), np.flatnonzero(~np.isnan(numbers))
        if not len(donors):
            numbers[:] = 0
        elif len(gaps):
            donors = donors[:: -(-len(donors) // _FITTED_LANDMARKS)]
            known, asked = points[ops.to_device(donors)], points[ops.to_device(gaps)]
            nearest = ops.to_host(nearest_neighbours(known, min(_DONORS, len(donors)), asked)[0])
            numbers[gaps] = np.median(numbers[donors][nearest], axis=1)


def _design(gower: Gower, values: np.ndarray, counts: np.ndarray, columns: np.ndarray) -> Design:
    is_discrete = _is_discrete(gower)
    numbers = [_standardised(own, counts) for own in values.T[columns & ~is_discrete]]
    levels = [
        _indicators(values[:, column], counts, min(gower.n_values[column], _MOST_LEVELS))
        for column in np.flatnonzero(columns & is_discrete)
    ]
    levels = [own for own in levels if own.shape[1]]
    rows = np.column_stack([np.ones(len(values), np.float32), *numbers, *levels])
    starts = np.cumsum([0, *(own.shape[1] for own in levels)])[:-1]
    return Design(backend.active().to_device(rows), counts, len(numbers), starts)


def _standardised(numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Half rank and half value, so that a long tail or a wild value cannot claim a class."""
    distinct, place_of = np.unique(numbers.round(7), return_inverse=True)
    shares = np.bincount(place_of, counts) / counts.sum()
    numbers = (distinct + np.cumsum(shares) - shares / 2)[place_of]
    numbers = numbers - np.average(numbers, weights=counts)
    return (numbers / (np.average(numbers**2, weights=counts) ** 0.5 or 1)).astype(np.float32)


def _indicators(codes: np.ndarray, counts: np.ndarray, most: int) -> np.ndarray:
    """A column for each of the commonest values."""
    codes = codes.round(4)
    levels, level_of = np.unique(codes, return_inverse=True)
    sizes = np.bincount(level_of, counts) * ~np.isnan(levels)
    commonest = np.argsort(-sizes, kind="stable")[:most]
    return codes[:, None] == levels[commonest[sizes[commonest] >= _FEWEST_ROWS]]
