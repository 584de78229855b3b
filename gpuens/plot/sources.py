"""One view of the kinds of result that can be plotted."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gpuens.consensus import Consensus
from gpuens.ensemble import Ensemble
from gpuens.inputs.arguments import check_count
from gpuens.plot import canvas, layout
from gpuens.solvers.space import METRICS
from gpuens.stability.result import KChoice


class Source:
    """A fitted clusterer, a `Consensus`, or one k of a `KChoice`. Parts are read on demand."""

    def __init__(self, result: Any, k: int | None) -> None:
        self.note, self._metric = "", getattr(result, "metric", "euclidean")
        self._names, self._whole = getattr(result, "sample_names", None), result
        k = None if k is None else check_count("k", k)
        if isinstance(result, KChoice):
            if k is None and result.best_k == 1:
                self.note = " (no k stands out)"
            result = result.consensus(k or _shown_k(result))
        elif isinstance(result, Consensus):
            result = result if k is None else result.cut(k)
        elif not isinstance(result, BaseEstimator):
            raise TypeError(
                "Plot a fitted clusterer, or the result of combine or choose_k, "
                f"not a {type(result).__name__}."
            )
        elif k is not None and not hasattr(result, "cut"):
            raise ValueError(
                "k is for a ConsensusClustering and the results of combine and choose_k; "
                f"{type(result).__name__} has only one."
            )
        else:
            check_is_fitted(result, "labels_")
            self._names = getattr(result, "sample_names_", None)
            result = result if k is None else result.cut(k)
        self.result, self._k = result, k
        self.labels = np.asarray(self._part("labels"))

    def _part(self, name: str) -> Any:
        if isinstance(self.result, Consensus):
            return getattr(self.result, name)
        return getattr(self.result, f"{name}_", None)

    @cached_property
    def n_clusters(self) -> int:
        return _n_clusters(self.labels)

    @property
    def finest(self) -> "Source":
        """For a coarser cut of an estimator, the estimator, whose clusters are real parts."""
        is_coarser = self._k is not None and self._k < getattr(self._whole, "n_clusters_", 0)
        return Source(self._whole, None) if is_coarser else self

    def colours_of(self, labels: Any) -> np.ndarray:
        """RGB for each label. At another k, a cluster has the colour that `levels` gives it."""
        return canvas.colours_of(self._hues[labels])

    @cached_property
    def _hues(self) -> np.ndarray:
        if self._k is None:
            return layout.hues([self.labels], 0)[0]
        levels, own = Source(self._whole, None).levels(short_of=self.n_clusters)
        steps = [levels.pop(own), *(levels[k] for k in sorted(levels, key=lambda k: abs(k - own)))]
        return layout.hues([*steps, self.labels], 0)[-1]

    def levels(self, short_of: int | None = None) -> tuple[dict[int, np.ndarray], int]:
        """Labels by their number of clusters, coarse to fine; and which of those is shown.

        ``short_of`` keeps the shown level, and those between it and that number.
        """

        def wanted(k: int, own: int) -> bool:
            return short_of is None or k == own or min(own, short_of) < k < max(own, short_of)

        if isinstance(choice := self._whole, KChoice):
            own = _shown_k(choice)
            return {k: choice.labels(k) for k in choice.k_values.tolist() if wanted(k, own)}, own
        own = self.n_clusters
        others = map(np.asarray, getattr(self.result, "levels_", []))
        levels = {_n_clusters(labels): labels for labels in others} | {own: self.labels}
        return {k: levels[k] for k in sorted(levels) if wanted(k, own)}, own

    @property
    def title(self) -> str:
        count = self.n_clusters
        return f"{count:,} cluster{'' if count == 1 else 's'}{self.note}"

    @property
    def sample_names(self) -> np.ndarray | None:
        """The index of the DataFrame that was clustered."""
        if isinstance(self.result, Consensus) and self._names is None:
            return self.result.ensemble.sample_names
        return self._names

    def metric_for(self, X: Any) -> str:
        """The result's metric if X has the form of its data. An embedding of that is Euclidean."""
        width = X.shape[-1] if hasattr(X, "shape") else len(X[0])
        if width != getattr(self.result, "n_features_in_", width):
            return "euclidean"
        return self._metric if self._metric in METRICS else "euclidean"

    @property
    def confidence(self) -> np.ndarray | None:
        confidence = self._part("confidence")
        return None if confidence is None else np.asarray(confidence)

    @property
    def linkage(self) -> np.ndarray | None:
        """Where an estimator's ``linkage_`` is a tree in SciPy's format."""
        tree = self._part("linkage")
        return tree if isinstance(tree, np.ndarray) else None

    @property
    def tree_of_levels(self) -> np.ndarray | None:
        """The ``linkage_`` of a ConsensusClustering, unless its rows are in chunks."""
        is_whole = hasattr(self.result, "consensus_") and not self.ensemble.table.is_chunked
        return self.linkage if is_whole else None

    @property
    def fused(self) -> Ensemble:
        """The members behind these labels, with the weights that they have at this k."""
        return getattr(self.result, "consensus_", self).ensemble

    @property
    def ensemble(self) -> Ensemble:
        ensemble = self._part("ensemble")
        if ensemble is None:
            raise TypeError(
                f"This plot needs an ensemble, and {type(self.result).__name__} keeps none. "
                "Use plot.scatter, or plot.dendrogram if it builds a tree."
            )
        return ensemble


def _n_clusters(labels: np.ndarray) -> int:
    """A cut can have a cluster of outliers alone, which is empty once they are labelled -1."""
    return int(np.count_nonzero(np.bincount(labels + 1)[1:]))


def _shown_k(choice: KChoice) -> int:
    """One cluster would draw a blank; the runner-up shows why it was not enough."""
    return choice.best_k if choice.best_k > 1 else int(choice.table["score"].idxmax())
