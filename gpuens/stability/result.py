"""What `choose_k` returns."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuens.consensus import Consensus
from gpuens.consensus.problem import Problem
from gpuens.ensemble import Ensemble
from gpuens.ensemble.whole_table import WholeTable
from gpuens.inputs.arguments import check_count
from gpuens.stability import pairs
from gpuens.storage import Stored

if TYPE_CHECKING:
    import pandas as pd

# Past this many distinct rows the linkage works on representatives, so its matrix stays at 64 MB.
_MAX_LINKAGE_ROWS = 4_096


def average_linkage(
    ensemble: Ensemble, k: int, seed: int, answers: dict[str, Any] | None = None
) -> Consensus:
    """Monti's final clustering, on representatives once the matrix would be large."""
    problem = Problem.of(ensemble, "eac", {"max_exact": _MAX_LINKAGE_ROWS}, seed)
    return Consensus(problem, k, answers)


class KChoice(Stored):
    """The evidence for each number of clusters, and the clusters themselves.

    Each method takes one of ``k_values``, or 1, and by default ``best_k``.

    Attributes
    ----------
    best_k : int
        1 means that no k stands out from data without clusters.
    candidates : list of int
        The k that stand out, best first; empty if none does.
    range_too_short : bool
        Whether a higher k than those tried may be better.
    k_values : ndarray of int
        Those fitted, rising.
    n_samples : int
    sample_names : ndarray or None
        The index of X, if it was a DataFrame whose index did not just number the rows.
    metric : str
    parameters : dict
        The other arguments of `choose_k`, and its seed if that was a number.
    """

    metric = "euclidean"
    parameters: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        candidates: list[int],
        range_too_short: bool,
        columns: dict[str, np.ndarray],
        cdfs: np.ndarray,
        members: dict[int, np.ndarray],
        seed: int,
        sample_names: np.ndarray | None,
    ) -> None:
        self.candidates, self.range_too_short = candidates, range_too_short
        self.best_k, self.k_values = next(iter(candidates), 1), np.array(list(members))
        self.sample_names = sample_names
        self.n_samples = int(members[self.k_values[0]].shape[1])
        self._columns, self._cdfs, self._members, self._seed = columns, cdfs, members, seed
        self._answers: dict[int, dict[str, Any]] = {}
        """For each k, whatever has been read of it or of its `consensus`."""

    # Results stored in format 1 have none of these three.
    sample_names: np.ndarray | None = None

    @cached_property
    def candidates(self) -> list[int]:
        return [self.best_k] if self.best_k > 1 else []

    @cached_property
    def range_too_short(self) -> bool:
        return self.best_k == int(self.k_values[-1])

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each k, which is the index.

        ``area`` is under the consensus CDF, ``delta_area`` its relative change from the previous
        row, and ``pac`` the share of ambiguous pairs. ``null_pac`` and ``null_pac_sd`` are the
        Gaussian references'. ``gap`` is the log of how much better the clusters fit than the best
        kind's. ``p_gaussian``, ``p_uniform`` and ``p_skewed`` test that fit against each kind of
        reference. ``score`` ranks the k, from the gap, the ``separation`` of the clusters and the
        ``entropy`` of their sizes. docs/choosing-k.md gives the rule that leads to ``best_k``.
        """
        import pandas as pd

        return pd.DataFrame(self._columns, pd.Index(self.k_values, name="k"), copy=True)

    @property
    def cdf(self) -> "pd.DataFrame":
        """The share of pairs with a consensus of at most 0, 0.01, … 1; a column for each k."""
        import pandas as pd

        levels = pd.Index(np.arange(pairs.CDF_STEPS + 1) / pairs.CDF_STEPS, name="consensus")
        return pd.DataFrame(self._cdfs.T, levels, pd.Index(self.k_values, name="k"), copy=True)

    def _check(self, k: Any) -> int:
        k = self.best_k if k is None else check_count("k", k)
        if k != 1 and k not in self._members:
            raise ValueError(f"k={k} was not fitted; k_values was {self.k_values.tolist()}.")
        return k

    def ensemble(self, k: int | None = None) -> Ensemble:
        """The clusterings of the subsamples, with -1 for the rows that each left out."""
        k = self._check(k)
        members = self._members[k] if k > 1 else np.minimum(self._members[self.k_values[0]], 0)
        n_labels = members.max(axis=1).astype(np.int64) + 1
        ensemble = Ensemble(WholeTable(members.astype(np.int32), n_labels))
        ensemble.sample_names = self.sample_names
        return ensemble

    def consensus(self, k: int | None = None) -> Consensus:
        """Average linkage on the co-association, cut at k, with its confidence and its tree."""
        k = self._check(k)
        return average_linkage(self.ensemble(k), k, self._seed, self._answers.setdefault(k, {}))

    def labels(self, k: int | None = None) -> np.ndarray:
        """Each sample's consensus cluster; -1 if no subsample held it."""
        k = self._check(k)
        if k == 1:
            return np.zeros(self.n_samples, np.int64)
        if "labels" not in self._answers.get(k, {}):
            self.consensus(k)
        return self._answers[k]["labels"].copy()

    def item_consensus(self, k: int | None = None) -> np.ndarray:
        """(n_samples, k): each sample's mean co-association with each cluster's other samples."""
        k = self._check(k)
        answers = self._answers.setdefault(k, {})
        if "item_consensus" not in answers:
            table, rng = self.ensemble(k).table.whole(), np.random.default_rng(self._seed)
            answers["item_consensus"] = pairs.item_consensus(table, self.labels(k), rng)
        return answers["item_consensus"].copy()

    def cluster_consensus(self, k: int | None = None) -> np.ndarray:
        """(k,): the mean co-association within each cluster; 1 for a cluster of one sample."""
        labels = self.labels(k)
        rows = np.flatnonzero(labels >= 0)
        own = self.item_consensus(k)[rows, labels[rows]]
        return np.bincount(labels[rows], own) / np.bincount(labels[rows])

    def label_table(self) -> "pd.DataFrame":
        """The `labels` at every k: a row for each sample, by its name, and a column for each k."""
        import pandas as pd

        by_k = {k: self.labels(k) for k in self.k_values.tolist()}
        return pd.DataFrame(by_k, self.sample_names).rename_axis(columns="k")

    def item_table(self, k: int | None = None) -> "pd.DataFrame":
        """`item_consensus` with a row for each sample, by its name, and a column a cluster."""
        import pandas as pd

        return pd.DataFrame(self.item_consensus(k), self.sample_names).rename_axis(
            columns="cluster"
        )

    def _summary(self) -> list[str]:
        is_empty = self.best_k == 1 and not self.range_too_short
        verdict = f"best_k={self.best_k}" + " (no clusters)" * is_empty
        resamples = len(self._members[self.k_values[0]])
        lines = [f"KChoice({verdict}, {self.n_samples:,} samples, {resamples:,} resamples)"]
        if len(self.candidates) > 1:
            lines.append(
                f"Several k stand out, best first: {', '.join(map(str, self.candidates))}."
            )
        if self.range_too_short:
            lines.append(f"The range may be too short: try k above {self.k_values[-1]}.")
        return lines

    def __repr__(self) -> str:
        return "\n".join([*self._summary(), self.table.to_string(float_format="{:.3f}".format)])

    def _repr_html_(self) -> str:
        summary = "<br>".join(self._summary())
        return f"<p>{summary}</p>{self.table.to_html(float_format='{:.3f}'.format)}"

    def _attributes(self) -> dict[str, Any]:
        self.labels()  # Those at best_k belong to the result, so they are stored even if unread.
        return vars(self)
