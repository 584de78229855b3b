"""From the figures of the data and of its references to one number of clusters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from gpuens.stability import tuning

# References can agree to rounding, which is not evidence against data that does the same.
_LEAST_SPREAD = 1e-4


@dataclass(frozen=True, eq=False)
class Evidence:
    """In each array the last axis is k, and the references have a row each."""

    k_values: np.ndarray
    n_resamples: int
    pac: np.ndarray
    gaussian_pacs: np.ndarray
    misfit: np.ndarray
    gaussian_misfits: np.ndarray
    uniform_misfits: np.ndarray

    @property
    def gap(self) -> np.ndarray:
        return self.gaussian_misfits.mean(axis=0) - self.misfit

    @property
    def score(self) -> np.ndarray:
        """The gap, discounted for instability.

        PAC falls as 1 / k even on noise, since fewer pairs can share a cluster; k · PAC does not.
        """
        return np.maximum(self.gap, 0) * np.exp(-tuning.DISCOUNT * self.k_values * self.pac)

    @property
    def p_gaussian(self) -> np.ndarray:
        return self._p_values(self.gaussian_misfits)

    @property
    def p_uniform(self) -> np.ndarray:
        return self._p_values(self.uniform_misfits)

    def _p_values(self, references: np.ndarray) -> np.ndarray:
        """The chance that one more reference would fit this well, times the number of k tried."""
        count = len(references)
        spread = np.maximum(references.std(axis=0, ddof=1), _LEAST_SPREAD) * np.sqrt(1 + 1 / count)
        t = (self.misfit - references.mean(axis=0)) / spread
        return np.minimum(stdtr(count - 1, t) * len(self.k_values), 1)

    @property
    def _p_no_clusters(self) -> float:
        return float(np.maximum(self.p_gaussian, self.p_uniform).min())

    @property
    def _stable(self) -> np.ndarray:
        """Outliers and heavy tails make clusters that fit well but are as fickle as noise."""
        return self.pac <= np.maximum(
            tuning.LOW_PAC, tuning.SHARE_OF_NULL_PAC * self.gaussian_pacs.mean(axis=0)
        )

    @property
    def in_doubt(self) -> bool:
        leader_p = self.p_gaussian[(self.score * self._stable).argmax()]
        return any(
            tuning.IN_DOUBT[0] < p < tuning.IN_DOUBT[1] for p in (self._p_no_clusters, leader_p)
        )

    @property
    def best_k(self) -> int:
        eligible = self._stable & (self.p_gaussian <= tuning.SIGNIFICANCE)
        if self._p_no_clusters > tuning.SIGNIFICANCE or not eligible.any():
            return 1
        scores = np.where(eligible, self.score, -1)
        # Two clusters side by side, far from the rest, add little to the gap. But a cut through one
        # cluster always leaves some pair ambiguous, so a finer k that leaves none is real.
        unanimous = (self.pac == 0) & self.gaussian_pacs.any(axis=0)
        unanimous &= scores >= tuning.NEARLY_BEST * scores.max()
        unanimous &= self.n_resamples >= tuning.RESAMPLES_FOR_UNANIMITY
        return int(self.k_values[unanimous].max(initial=self.k_values[scores.argmax()]))
