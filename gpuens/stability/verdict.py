"""From the figures of the data and of its references to the k that stand out.

A k's score and p-values depend on no other k, so a wider range can only add rivals.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from gpuens.stability import tuning
from gpuens.stability.nulls import KINDS

# References can agree to rounding, which is not evidence against data that does the same.
_LEAST_SPREAD = 1e-4
_LEVELS = np.array([[tuning.SIGNIFICANCE[kind]] for kind in KINDS])


@dataclass(frozen=True, eq=False)
class Evidence:
    """In each array the last axis is k."""

    k_values: np.ndarray
    shape: tuple[int, int]
    """Of X."""
    merit: np.ndarray
    """The score without the gap."""
    misfit: np.ndarray
    null_misfits: np.ndarray
    """By kind and reference, with NaN where one was not tried."""

    @property
    def gap(self) -> np.ndarray:
        """How much better the data fits than the kind of reference that fits best."""
        return np.nanmean(self.null_misfits, axis=1).min(axis=0) - self.misfit

    @property
    def score(self) -> np.ndarray:
        return self.gap + self.merit

    @property
    def p_values(self) -> np.ndarray:
        """For each kind, the chance that one more reference would fit as well as the data."""
        counts = np.isfinite(self.null_misfits).sum(axis=1)
        spread = np.maximum(np.nanstd(self.null_misfits, axis=1, ddof=1), _LEAST_SPREAD)
        excess = self.misfit - np.nanmean(self.null_misfits, axis=1)
        return stdtr(counts - 1, excess / (spread * np.sqrt(1 + 1 / counts)))

    @property
    def _is_real(self) -> np.ndarray:
        n, d = self.shape
        leniency = np.clip(tuning.LENIENT_ROWS / n, 1, tuning.MOST_LENIENCY) if d >= n else 1
        return (self.p_values <= leniency * _LEVELS).all(axis=0)

    @property
    def _contends(self) -> np.ndarray:
        """Only these may win. To let every k try its luck would find clusters in more noise."""
        return self.score >= self.score.max() - tuning.CONTENDS

    @property
    def in_doubt(self) -> np.ndarray:
        """By kind and k, whether more references could change the winner."""
        unsettled = self.p_values > _LEVELS
        to_beat = self.score[~unsettled.any(axis=0)].max(initial=-np.inf)
        is_hopeful = (self.p_values < tuning.HOPELESS).all(axis=0)
        return unsettled & is_hopeful & self._contends & (self.score > to_beat)

    @property
    def candidates(self) -> list[int]:
        """The best k, those that nearly tie with it, and peaks that a dip parts from it."""
        score, is_real = self.score, self._is_real
        if not (is_real & self._contends).any():
            return []
        ranked = [at for at in np.argsort(-score, kind="stable") if is_real[at]]
        best = ranked[0]

        def stands_out(at: int) -> bool:
            is_tied = score[at] >= score[best] - tuning.NEARLY_BEST
            is_peak = score[at] == score[max(at - 1, 0) : at + 2].max()
            dip = score[at] - score[min(at, best) : max(at, best) + 1].min()
            return (is_tied and at in ranked[: tuning.MOST_TIED]) or (
                is_peak and dip >= tuning.NEARLY_BEST
            )

        return [int(self.k_values[at]) for at in ranked if stands_out(at)]

    @property
    def wants_higher_k(self) -> bool:
        """Whether the highest k stands out, or is a real contender whose score still climbs."""
        climbs = len(self.score) > 1 and self.score[-1] > self.score[-2]
        is_rival = self._is_real[-1] and self._contends[-1]
        return self.k_values[-1] in self.candidates or bool(climbs and is_rival)


def merit_of(
    ks: np.ndarray, n: int, separation: np.ndarray, entropy: np.ndarray, pac: np.ndarray | None
) -> np.ndarray:
    """Clusters should lie apart. With few samples that is weak evidence, so a prior joins in.

    It favours splits that say much about a sample, over peeling off a few, and puts a price on each
    cluster. It fades as 1 / n, so that enough samples can show any number of clusters.

    ``pac`` is for clusters of any shape. Their centres say less, so they should be stable too. PAC
    falls as 1 / k even on noise, since fewer pairs can share a cluster; k · PAC does not.
    """
    prior = min(1, tuning.SMALL_COHORT / n) * entropy - tuning.CLUSTER_PRICE * ks / n
    if pac is None:
        return prior + tuning.SEPARATION_WEIGHT * separation
    return prior + tuning.ANY_SHAPE_SEPARATION * separation - tuning.ANY_SHAPE_DISCOUNT * ks * pac
