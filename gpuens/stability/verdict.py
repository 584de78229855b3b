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
    merit: np.ndarray
    """The score without the gap."""
    misfit: np.ndarray
    null_misfits: np.ndarray
    """By kind and reference, with NaN where one was not tried."""

    @property
    def gap(self) -> np.ndarray:
        return np.nanmean(self.null_misfits[KINDS.index("gaussian")], axis=0) - self.misfit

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
        return (self.p_values <= _LEVELS).all(axis=0)

    @property
    def _contends(self) -> np.ndarray:
        """Only these may win. To let every k try its luck would find clusters in more noise."""
        return self.score >= self.score.max() - tuning.CONTENDS

    @property
    def in_doubt(self) -> np.ndarray:
        """By kind and k, whether more references could change the answer."""
        is_open = self._contends & (self.p_values < tuning.HOPELESS).all(axis=0)
        return is_open & (self.p_values > tuning.SETTLED * _LEVELS)

    @property
    def candidates(self) -> list[int]:
        """The best k, those that nearly tie with it, and peaks that a dip parts from it."""
        score, is_real = self.score, self._is_real
        if not (is_real & self._contends).any():
            return []
        best = int(np.where(is_real, score, -np.inf).argmax())
        padded = np.pad(score, 1, constant_values=-np.inf)
        is_peak = (score >= padded[:-2]) & (score >= padded[2:])
        dips = [score[min(at, best) : max(at, best) + 1].min() for at in range(len(score))]
        stands_out = (score >= score[best] - tuning.NEARLY_BEST) | (
            is_peak & (score - dips >= tuning.NEARLY_BEST)
        )
        order = np.argsort(-score, kind="stable")
        return self.k_values[order[(is_real & stands_out)[order]]].tolist()

    @property
    def wants_higher_k(self) -> bool:
        """Whether the highest k stands out, or is a real contender whose score still climbs."""
        climbs = len(self.score) > 1 and self.score[-1] > self.score[-2]
        is_rival = self._is_real[-1] and self._contends[-1]
        return self.k_values[-1] in self.candidates or bool(climbs and is_rival)


def merit_of(ks: np.ndarray, n: int, separation: np.ndarray, entropy: np.ndarray) -> np.ndarray:
    """Clusters should lie apart and tell samples apart, and each needs samples to pay for it."""
    return tuning.SEPARATION_WEIGHT * separation + entropy - tuning.CLUSTER_PRICE * ks / n
