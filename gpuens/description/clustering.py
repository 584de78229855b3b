"""One view of the kinds of result that can be described."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gpuens import backend
from gpuens.consensus import Consensus
from gpuens.ensemble import Ensemble
from gpuens.stability.result import KChoice

_ON_COLUMNS = ("euclidean", "cosine", "correlation", "spearman")


@dataclass(frozen=True, eq=False)
class Clustering:
    """Host arrays. What a result does not have is None."""

    labels: np.ndarray
    confidence: np.ndarray | None = None
    stability: np.ndarray | None = None
    outlier_scores: np.ndarray | None = None
    ensemble: Ensemble | None = None
    counts: np.ndarray | None = None
    """How many copies each row counts as, under sample weights."""
    sample_names: np.ndarray | None = None
    metric: str = "euclidean"
    centres: np.ndarray | None = None
    """A row for each label, in the columns that were clustered, if the metric can compare them."""

    @classmethod
    def of(cls, result: Any) -> Self:
        if isinstance(result, KChoice):
            metric = getattr(result, "metric", "euclidean")
            return cls._of_parts(result.consensus(), "", result.labels(), metric)
        if isinstance(result, Consensus):
            return cls._of_parts(result, "", result.labels, "euclidean")
        if isinstance(result, BaseEstimator):
            check_is_fitted(result, "labels_")
            return cls._of_parts(result, "_", result.labels_, getattr(result, "metric", ""))
        labels = backend.to_host(result)
        if labels.ndim != 1 or labels.dtype.kind not in "iu" or not len(labels):
            raise TypeError(
                "result must be a fitted clusterer, the result of combine or choose_k, or an "
                f"integer label for each sample; got {type(result).__name__}."
            )
        return cls(labels.astype(np.int64).clip(-1))

    @classmethod
    def _of_parts(cls, result: Any, suffix: str, labels: Any, metric: Any) -> Self:
        def part(name: str) -> Any:
            return getattr(result, name + suffix, None)

        arrays = [part(name) for name in ("confidence", "stability", "outlier_scores")]
        confidence, stability, scores = (
            each if each is None else np.asarray(each) for each in arrays
        )
        ensemble, names = part("ensemble"), part("sample_names")
        return cls(
            np.asarray(labels, np.int64),
            confidence,
            stability,
            scores,
            ensemble,
            None if ensemble is None else ensemble.table.counts,
            ensemble.sample_names if names is None and ensemble is not None else names,
            metric if isinstance(metric, str) and metric else "euclidean",
            part("cluster_centers") if metric in _ON_COLUMNS else None,
        )

    @cached_property
    def ids(self) -> np.ndarray:
        """The labels that some sample has, rising. Noise is not a cluster."""
        return np.unique(self.labels[self.labels >= 0])

    @cached_property
    def groups(self) -> np.ndarray:
        """Each sample's place in `ids`; for noise, the place after the last."""
        return np.where(self.labels < 0, len(self.ids), np.searchsorted(self.ids, self.labels))

    @cached_property
    def weights(self) -> np.ndarray:
        """What each sample counts for when clusters are compared. Noise counts for nothing."""
        return (self.labels >= 0) * (1.0 if self.counts is None else self.counts.astype(float))

    def totals(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each cluster's sum of a value for each sample, or its number of samples."""
        return np.bincount(self.groups, values, len(self.ids) + 1)[:-1]
