"""What each member of an ensemble will see and do, checked and drawn before any is fitted."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gpuens.inputs.arguments import check_count, check_n_clusters, check_number

# Past this many clusters a member, the C × C matrices cost more than finer members give back.
_MAX_DEFAULT_K = 150
_AUTO_FIT_SAMPLES = 50_000
_AUTO_LANDMARKS = 10_000
_FIT_SAMPLES_PER_CLUSTER = 50
_LANDMARKS_PER_CLUSTER = 10
_MAX_NARROWED_K = 40


@dataclass(frozen=True, eq=False)
class Plan:
    """One entry a member, all on the host."""

    n_clusters: np.ndarray
    seeds: np.ndarray
    n_samples: int
    n_features: int
    n_kept_samples: int
    n_kept_features: int
    fit_rows: np.ndarray | None
    """The rows that members are fitted on before they label the rest; None means all."""
    numbers: np.ndarray
    """Each member's place in the whole ensemble."""
    hint: int | None
    default_k_range: tuple[int, int] | None
    """Set if the user gave no range, so that a base may narrow it."""
    landmark_seed: int | None
    """Set if each base may choose how many rows to fit on."""
    _drawn: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    """Masks by seed. Plans that are taken from this one share it."""

    def take(self, members: np.ndarray) -> Self:
        return replace(
            self,
            n_clusters=self.n_clusters[members],
            seeds=self.seeds[members],
            numbers=self.numbers[members],
        )

    def narrowed(self, beyond_hint: int) -> np.ndarray:
        """Each member's k for a base that follows shapes without cutting them small."""
        if self.default_k_range is None:
            return self.n_clusters
        low, high = self.default_k_range
        high = min(high, max(2 * low, low + beyond_hint) if self.hint else _MAX_NARROWED_K)
        return low + self.seeds % (high - low + 1)

    def landmark_rows(self, count: int = _AUTO_LANDMARKS) -> np.ndarray | None:
        """As `fit_rows`, for bases that cost more than linear time."""
        if self.landmark_seed is None:
            return self.fit_rows
        share = self.n_kept_samples / self.n_samples
        count = max(count, math.ceil(_LANDMARKS_PER_CLUSTER * self.n_clusters.max() / share))
        if self.n_samples <= count:
            return None
        rng = np.random.default_rng(self.landmark_seed)
        return np.sort(rng.choice(self.n_samples, count, replace=False))

    def sample_mask(self) -> np.ndarray | None:
        """Members by samples: which rows each member labels. None means all."""
        return self._masks(0, self.n_samples, self.n_kept_samples)

    def feature_mask(self) -> np.ndarray | None:
        """Members by features: which columns each member sees. None means all."""
        return self._masks(1, self.n_features, self.n_kept_features)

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


def draw_plan(
    shape: tuple[int, int],
    n_members: Any,
    n_clusters: Any,
    k_range: Any,
    sample_fraction: Any,
    feature_fraction: Any,
    max_fit_samples: Any,
    rng: np.random.Generator,
) -> Plan:
    n, d = shape
    n_members = check_count("n_members", n_members)
    share = check_number("sample_fraction", sample_fraction, 0, 1, open_low=True)
    feature_share = check_number("feature_fraction", feature_fraction, 0, 1, open_low=True)
    n_kept = max(1, int(share * n + 1e-9))
    hint = 1 if n_clusters is None else check_n_clusters(n_clusters, n)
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
        n_clusters=rng.integers(low, high, n_members, endpoint=True),
        seeds=rng.integers(2**31, size=n_members),
        n_samples=n,
        n_features=d,
        n_kept_samples=n_kept,
        n_kept_features=max(1, int(feature_share * d + 1e-9)),
        fit_rows=np.sort(rng.choice(n, n_fit, replace=False)) if n_fit < n else None,
        numbers=np.arange(n_members),
        hint=n_clusters,
        default_k_range=(low, high) if k_range is None else None,
        landmark_seed=int(rng.integers(2**31)) if automatic else None,
    )


def _default_k_range(n: int, n_kept: int, hint: int) -> tuple[int, int]:
    """From 2, or the hint, up to √n; and always well past the hint."""
    low = max(2, hint)
    return low, max(low, min(math.isqrt(n), _MAX_DEFAULT_K), min(2 * hint, n_kept // 2))


def _check_k_range(k_range: Any) -> tuple[int, int]:
    if isinstance(k_range, range) or np.shape(k_range) != (2,):
        raise ValueError(f"k_range must be a pair (lowest, highest), not {k_range!r}.")
    low = check_count("The lowest k in k_range", k_range[0])
    return low, check_count("The highest k in k_range", k_range[1], low)
