"""What each member of an ensemble will see and do, checked and drawn before any is fitted."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from gpuens.backend import Array
from gpuens.inputs.arguments import check_count, check_n_clusters, check_number
from gpuens.inputs.chunked import rows_within

# Past this many clusters a member, the C × C matrices cost more than finer members give back.
_MAX_DEFAULT_K = 150
# By default, bases that take linear time fit on this many rows, and slower ones on fewer landmarks.
# That bounds the time to fit, and misses only clusters far below a percent of the rows.
_AUTO_FIT_SAMPLES = 50_000
_AUTO_LANDMARKS = 10_000
# Both limits grow with k, so that a cluster of average size keeps this many rows.
_FIT_SAMPLES_PER_CLUSTER = 50
_LANDMARKS_PER_CLUSTER = 10


class Subset(NamedTuple):
    """What one member sees of the rows that its base fits on, as indices."""

    rows: np.ndarray
    columns: np.ndarray

    def of(self, X: Array) -> Array:
        """A copy, so that a clusterer that works in place cannot touch the user's array."""
        return X[self.rows[:, None], self.columns]


@dataclass(frozen=True, eq=False)
class Plan:
    """The arrays have an entry for each member, and are on the host."""

    _uniform_ks: np.ndarray
    seeds: np.ndarray
    numbers: np.ndarray
    """Each member's place in the whole ensemble."""
    n_samples: int
    n_features: int
    n_kept_samples: int
    n_kept_features: int
    fit_rows: np.ndarray | None
    """The rows that members are fitted on before they label the rest; None means all."""
    hint: int | None = None
    """The number of clusters that the user wants in the end."""
    default_k_range: tuple[int, int] | None = None
    """Set if the user gave no range, so that a base may narrow it."""
    landmark_seed: int | None = None
    """Set if each base may choose how many rows to fit on."""
    n_jobs: int | None = None
    column_of: np.ndarray | None = None
    """Each feature's column of X, if several stem from one. A member sees all of those or none."""
    _drawn: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    """Masks by seed. Plans that are taken from this one share it."""

    @property
    def n_members(self) -> int:
        return len(self.seeds)

    @property
    def chooses_rows(self) -> bool:
        """Whether the user left it to each base how many rows to fit on."""
        return self.landmark_seed is not None

    @property
    def dictates_members(self) -> bool:
        """Whether the user set the members' k, or their shares of the rows or the columns."""
        kept = self.n_kept_samples, self.n_kept_features
        return self.default_k_range is None or kept != (self.n_samples, self.n_features)

    def take(self, members: np.ndarray) -> Self:
        return replace(
            self,
            _uniform_ks=self._uniform_ks[members],
            seeds=self.seeds[members],
            numbers=self.numbers[members],
        )

    def draw_ks(self, highest: int | None = None) -> np.ndarray:
        """Each member's k. A base may lower the default range's top, but never the user's."""
        if highest is None or self.default_k_range is None:
            return self._uniform_ks
        low, high = self.default_k_range
        return low + self.seeds % (min(high, highest) - low + 1)

    def landmark_rows(self, count: int = _AUTO_LANDMARKS) -> np.ndarray | None:
        """As `fit_rows`, for bases that cost more than linear time."""
        if self.landmark_seed is None:
            return self.fit_rows
        share = self.n_kept_samples / self.n_samples
        count = max(count, math.ceil(_LANDMARKS_PER_CLUSTER * self._uniform_ks.max() / share))
        if self.n_samples <= count:
            return None
        rng = np.random.default_rng(self.landmark_seed)
        return np.sort(rng.choice(self.n_samples, count, replace=False))

    def sample_mask(self, rows: np.ndarray | None = None) -> np.ndarray | None:
        """Members by samples, or by some rows: which each member sees. None means all."""
        mask = self._masks(0, self.n_samples, self.n_kept_samples)
        return mask if mask is None or rows is None else mask[:, rows]

    def feature_mask(self) -> np.ndarray | None:
        """Members by features: which columns each member sees. None means all."""
        if self.column_of is None or self.n_kept_features == self.n_features:
            return self._masks(1, self.n_features, self.n_kept_features)
        columns, column_of = np.unique(self.column_of, return_inverse=True)
        n_kept = max(1, round(len(columns) * self.n_kept_features / self.n_features))
        masks = self._masks(1, len(columns), n_kept)
        return None if masks is None else masks.take(column_of, axis=1)

    def subsets(self, rows: np.ndarray | None) -> list[Subset]:
        """Both masks, for a base that fits one member at a time on those rows."""

        def indices(masks: np.ndarray | None, total: int) -> list[np.ndarray]:
            if masks is None:
                return [np.arange(total)] * self.n_members
            return [np.flatnonzero(mask) for mask in masks]

        own_rows = indices(self.sample_mask(rows), self.n_samples if rows is None else len(rows))
        return list(map(Subset, own_rows, indices(self.feature_mask(), self.n_features)))

    def _masks(self, stream: int, total: int, kept: int) -> np.ndarray | None:
        if kept == total:
            return None
        return np.array([self._mask(int(seed), stream, total, kept) for seed in self.seeds])

    def _mask(self, seed: int, stream: int, total: int, kept: int) -> np.ndarray:
        if (seed, stream) not in self._drawn:
            mask, rng = np.zeros(total, bool), np.random.default_rng([seed, stream])
            mask[rng.choice(total, kept, replace=False, shuffle=False)] = True
            self._drawn[seed, stream] = mask
        return self._drawn[seed, stream]

    def on_a_sample(self) -> tuple[np.ndarray, Self]:
        """The rows on which chunked data is solved, and the plan for those rows alone."""
        rows = np.arange(self.n_samples) if self.fit_rows is None else self.fit_rows
        if (self.hint or 0) > len(rows):
            raise ValueError(
                f"n_clusters={self.hint} is more than the sample of {len(rows):,} rows on which "
                f"chunked data is solved. Raise max_fit_samples."
            )
        n_kept = max(1, self.n_kept_samples * len(rows) // self.n_samples)
        return rows, replace(self, n_samples=len(rows), n_kept_samples=n_kept, fit_rows=None)

    def mask_beyond(self, rows: np.ndarray) -> Callable[[int, int], np.ndarray] | None:
        """For the plan of a sample: `sample_mask` for any run of rows, by its start and length."""
        mask = self.sample_mask()
        return None if mask is None else partial(_mask_of_run, self.seeds, rows, mask)


def _mask_of_run(
    seeds: np.ndarray, sample_rows: np.ndarray, sample_mask: np.ndarray, start: int, count: int
) -> np.ndarray:
    """The sample's rows are seen as they were in the fit, and the others by chance."""
    masks, share = np.empty((len(seeds), count), bool), sample_mask[0].mean()
    for mask, seed in zip(masks, seeds, strict=True):
        # Row i takes the i-th draw, so the chunking cannot matter.
        mask[:] = np.random.Generator(np.random.PCG64(seed).advance(start)).random(count) < share
    own = rows_within(sample_rows, start, count)
    masks[:, sample_rows[own] - start] = sample_mask[:, own]
    return masks


def draw_plan(
    shape: tuple[int, int],
    rng: np.random.Generator,
    n_members: int,
    *,
    n_clusters: Any,
    k_range: Any,
    sample_fraction: Any,
    feature_fraction: Any,
    max_fit_samples: Any,
    n_jobs: Any,
    coarse: bool = False,
) -> Plan:
    """From `generate`'s options. If ``coarse``, k runs by default from 2 to twice the hint."""
    n, d = shape
    share = check_number("sample_fraction", sample_fraction, 0, 1, open_low=True)
    feature_share = check_number("feature_fraction", feature_fraction, 0, 1, open_low=True)
    n_kept = _share_of(n, share)
    hint = 1 if n_clusters is None else check_n_clusters(n_clusters, n)
    if coarse and k_range is None and n_clusters is not None and 4 * hint <= n:
        k_range = 2, 2 * hint
    low, high = _default_k_range(n, n_kept, hint) if k_range is None else _check_k_range(k_range)

    automatic = isinstance(max_fit_samples, str) and max_fit_samples == "auto"
    if automatic:
        n_fit = math.ceil(max(_AUTO_FIT_SAMPLES, _FIT_SAMPLES_PER_CLUSTER * high / share))
    else:
        n_fit = n if max_fit_samples is None else check_count("max_fit_samples", max_fit_samples)
    n_seen = n_kept if n_fit >= n else max(1, int(share * n_fit))
    if k_range is None:
        low, high = min(low, n_seen), min(high, n_seen)
    elif high > n_seen:
        raise ValueError(
            f"k_range asks for up to k={high} clusters, but each member is fitted on {n_seen} of "
            f"the n_samples={n} rows. Lower k_range, or raise sample_fraction or max_fit_samples."
        )
    return Plan(
        rng.integers(low, high, n_members, endpoint=True),
        seeds=rng.integers(2**31, size=n_members),
        numbers=np.arange(n_members),
        n_samples=n,
        n_features=d,
        n_kept_samples=n_kept,
        n_kept_features=_share_of(d, feature_share),
        fit_rows=np.sort(rng.choice(n, n_fit, replace=False)) if n_fit < n else None,
        hint=n_clusters,
        default_k_range=(low, high) if k_range is None else None,
        landmark_seed=int(rng.integers(2**31)) if automatic else None,
        n_jobs=None if n_jobs is None else check_count("n_jobs", n_jobs, -(2**15)),
    )


def plan_at_each_k(
    shape: tuple[int, int],
    rng: np.random.Generator,
    ks: np.ndarray,
    n_resamples: int,
    sample_fraction: float,
    fit_rows: np.ndarray | None,
) -> Plan:
    """The same subsamples at each k in turn."""
    n, d = shape
    numbers = np.tile(np.arange(n_resamples), len(ks))
    seeds, n_kept = rng.integers(2**31, size=n_resamples)[numbers], _share_of(n, sample_fraction)
    return Plan(np.repeat(ks, n_resamples), seeds, numbers, n, d, n_kept, d, fit_rows)


def _share_of(total: int, share: float) -> int:
    # The nudge keeps 0.29 × 100 from rounding down to 28.
    return max(1, int(share * total + 1e-9))


def _default_k_range(n: int, n_kept: int, hint: int) -> tuple[int, int]:
    """From 2, or the hint, up to √n; and always well past the hint."""
    low = max(2, hint)
    return low, max(low, min(math.isqrt(n), _MAX_DEFAULT_K), min(2 * hint, n_kept // 2))


def _check_k_range(k_range: Any) -> tuple[int, int]:
    if isinstance(k_range, range) or np.shape(k_range) != (2,):
        raise ValueError(f"k_range must be a pair (lowest, highest), not {k_range!r}.")
    low = check_count("The lowest k in k_range", k_range[0])
    return low, check_count("The highest k in k_range", k_range[1], low)
