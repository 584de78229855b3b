"""An ensemble in the form that the selectors work on."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import number_by_appearance
from gpuens.consensus.solution import Solution
from gpuens.ensemble import Ensemble
from gpuens.ensemble.canonical import renamed_by_appearance
from gpuens.ensemble.table import LabelTable

# It takes linear time, and weighs all members alike, so it does not prejudge them.
_PRELIMINARY_METHOD = "hbgf"
_SCORE_DIGITS = 9


class Pool:
    """The members in their given order, on the distinct rows, with clusters named by appearance.

    Renamed ensembles thus give the same arrays, and no rounding error can tell them apart.
    """

    def __init__(self, ensemble: Ensemble, n_clusters: int, rng: np.random.Generator) -> None:
        self._seed = int(rng.integers(2**63))
        self.counts = ensemble.table.whole().weights
        """How many copies each sample counts as. None means one each."""
        ensemble = Ensemble(ensemble.table.sample())
        self._solution = Solution(ensemble, _PRELIMINARY_METHOD, {}, self._seed)
        distinct, self.row_of = self._solution.table, self._solution.row_of
        firsts = number_by_appearance(self.row_of, distinct.n_rows)[1]
        table = ensemble.table.whole().take_rows(firsts, distinct.weights)
        self.table = renamed_by_appearance(table.keep_clusters(table.cluster_sizes > 0))
        # One class would tell no member from another.
        self.n_classes = min(max(n_clusters, 2), distinct.n_rows)

    def new_rng(self) -> np.random.Generator:
        """The same stream each time, so that a selector picks alike alone and in the hybrid."""
        return np.random.default_rng(self._seed)

    @cached_property
    def classes(self) -> Array:
        """Each row's cluster in a preliminary consensus of all members."""
        return self._solution.row_labels(self.n_classes)

    @cached_property
    def labelled_samples(self) -> Array:
        return backend.active().xp.flatnonzero(self.row_of >= 0)

    @cached_property
    def coverage(self) -> np.ndarray:
        """The share of those samples that each member labels."""
        return self.table.per_member(self.table.cluster_sizes) / self.table.n_samples

    def beside(self, groups: Array, n_groups: int) -> LabelTable:
        """A table of one member that labels the same rows."""
        labels = groups.astype(np.int32)[None]
        return replace(self.table, labels=labels, n_labels=np.array([n_groups]))


def best_first(scores: np.ndarray, count: int) -> np.ndarray:
    """The highest scores' indices. Of scores that differ only by rounding, the earlier wins."""
    return np.argsort(-scores.round(_SCORE_DIGITS), kind="stable")[:count]
