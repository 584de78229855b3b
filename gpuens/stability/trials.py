"""Clustering the references as the data was clustered, for as long as a k is in doubt."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from gpuens import backend
from gpuens.stability import pairs, tuning
from gpuens.stability.misfit import misfit_for
from gpuens.stability.nulls import KINDS, Nulls
from gpuens.stability.resampling import Resampler


class Trials:
    """The figures have NaN where a reference was not tried at some k.

    Attributes
    ----------
    misfits : ndarray, by kind, reference and k
    pacs : ndarray, by Gaussian reference and k
    """

    def __init__(
        self, resampler: Resampler, nulls: Nulls, ks: np.ndarray, n_resamples: int, seed: int
    ) -> None:
        self._resampler, self._nulls, self._ks, self._seed = resampler, nulls, ks, seed
        enough = math.ceil(tuning.REFERENCE_MEETINGS / resampler.sample_fraction**2 - 1e-9)
        self._n_resamples = min(n_resamples, enough)
        self.misfits = np.full((len(KINDS), tuning.ROUNDS[-1], len(ks)), np.nan)
        self.pacs = self.misfits[0].copy()

    @property
    def most_runs(self) -> int:
        return self.misfits.size * self._n_resamples

    def run(self, numbers: range, wanted: np.ndarray, advance: Callable[[int], None]) -> None:
        """Try those references of each kind, at the k that ``wanted`` marks for the kind."""
        if numbers.start == tuning.ROUNDS[0]:
            # Brief trials are noisy, and would blunt a test that has turned out to be close.
            np.copyto(self.misfits[1:], np.nan, where=wanted[1:, None])
        for number, kind in product(numbers, range(len(KINDS))):
            if wanted[kind].any():
                self._try(kind, number, np.flatnonzero(wanted[kind]))
            advance(len(self._ks) * self._n_resamples)

    def _try(self, kind: int, number: int, places: np.ndarray) -> None:
        base, is_gaussian = self._resampler.base, KINDS[kind] == "gaussian"
        for_cloud, for_members = np.random.default_rng([self._seed, kind, number]).spawn(2)
        cloud = self._nulls.draw(KINDS[kind], for_cloud)
        X = cloud if isinstance(base, str) else self._nulls.axes.restore(cloud)
        # The first round is the only one at every k, and without PAC it needs fewer subsamples.
        is_brief = not is_gaussian and number < tuning.ROUNDS[0]
        n_resamples = (
            min(self._n_resamples, tuning.BRIEF_RESAMPLES) if is_brief else self._n_resamples
        )
        ks, misfit_of = self._ks[places], misfit_for(base, cloud)
        tables = self._resampler.tables(X, ks, n_resamples, int(for_members.integers(2**63)))
        paired = backend.active().xp.arange(min(len(X), tuning.REFERENCE_PAIR_ROWS))
        for place, k, table in zip(places, ks.tolist(), tables, strict=True):
            self.misfits[kind, number, place] = misfit_of(table, k)
            if is_gaussian:
                self.pacs[number, place] = pairs.ambiguous_share(table.take_rows(paired))
