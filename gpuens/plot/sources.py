"""One view of the kinds of result that can be plotted."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gpuens.consensus import Consensus
from gpuens.ensemble import Ensemble
from gpuens.solvers.space import METRICS
from gpuens.stability.result import KChoice


class Source:
    """A fitted clusterer, a `Consensus`, or one k of a `KChoice`. Parts are read on demand."""

    def __init__(self, result: Any, k: int | None) -> None:
        self.note, self._metric = "", getattr(result, "metric", "euclidean")
        self._names = getattr(result, "sample_names", None)
        if isinstance(result, KChoice):
            if k is None and result.best_k == 1:
                # One cluster would draw a blank; the runner-up shows why it was not enough.
                k, self.note = int(result.table["score"].idxmax()), " (no k stands out)"
            result = result.consensus(k)
        elif isinstance(result, Consensus):
            result = result if k is None else result.cut(k)
        elif not isinstance(result, BaseEstimator):
            raise TypeError(
                "Plot a fitted clusterer, or the result of combine or choose_k, "
                f"not a {type(result).__name__}."
            )
        elif k is not None:
            raise ValueError("k is for results of combine and choose_k; an estimator has only one.")
        else:
            check_is_fitted(result, "labels_")
            self._names = getattr(result, "sample_names_", None)
        self._result = result
        self.labels = np.asarray(self._part("labels"))

    def _part(self, name: str) -> Any:
        if isinstance(self._result, Consensus):
            return getattr(self._result, name)
        return getattr(self._result, f"{name}_", None)

    @property
    def title(self) -> str:
        count = int(self.labels.max()) + 1
        return f"{count:,} cluster{'' if count == 1 else 's'}{self.note}"

    @property
    def sample_names(self) -> np.ndarray | None:
        """The index of the DataFrame that was clustered."""
        if isinstance(self._result, Consensus) and self._names is None:
            return self._result.ensemble.sample_names
        return self._names

    def metric_for(self, X: Any) -> str:
        """The result's metric if X has the form of its data. An embedding of that is Euclidean."""
        width = X.shape[-1] if hasattr(X, "shape") else len(X[0])
        if width != getattr(self._result, "n_features_in_", width):
            return "euclidean"
        return self._metric if self._metric in METRICS else "euclidean"

    @property
    def confidence(self) -> np.ndarray | None:
        return self._part("confidence")

    @property
    def linkage(self) -> np.ndarray | None:
        """Where an estimator's ``linkage_`` is a tree in SciPy's format."""
        tree = self._part("linkage")
        return tree if isinstance(tree, np.ndarray) else None

    @property
    def ensemble(self) -> Ensemble:
        ensemble = self._part("ensemble")
        if ensemble is None:
            raise TypeError(
                f"This plot needs an ensemble, and {type(self._result).__name__} keeps none. "
                "Use plot.scatter, or plot.dendrogram if it builds a tree."
            )
        return ensemble
