"""The report's pictures, as PNG inside the page. They are drawn without pyplot."""

import io
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import scale

from gpuens import plot
from gpuens.description.describe import is_distance_matrix
from gpuens.description.samples import check_annotations, check_features, in_order_of, take_rows
from gpuens.plot.layout import shown_rows
from gpuens.reporting.evidence import level_counts
from gpuens.reporting.subject import MOST_ROWS, Subject
from gpuens.solvers.space import METRICS
from gpuens.stability.result import KChoice

_DPI, _MOST_POINTS, _MOST_TRACKS, _HEATMAP_SAMPLES = 130, 10_000, 4, 600
# Past this many clusters no plot of them can be read.
_MOST_CLUSTERS = 500
_DOMINANT_SHARE = 0.9


class Picture(NamedTuple):
    source: str
    width: int
    height: int


class _Drawn(BaseEstimator):
    """Some of a result's samples, so that a scatter plot need not embed them all."""

    def __init__(self, labels: np.ndarray, confidence: np.ndarray | None) -> None:
        self.labels_, self.confidence_ = labels, confidence

    def fit(self) -> None:
        """scikit-learn tells an estimator by this method."""


def can_draw() -> bool:
    return find_spec("matplotlib") is not None


def pictures_of(subject: Subject) -> dict[str, Picture]:
    result, k = subject.result, len(subject.clustering.ids)
    if not can_draw() or not 0 < k <= _MOST_CLUSTERS:
        return {}
    pictures, wide = {}, float(np.clip(5 + 0.25 * k, 6.4, 15))
    if subject.X is not None:
        pictures["scatter"] = _picture(partial(_scatter, subject), 6.4, 5.4)
    if subject.consensus is not None:
        tracks = _tracks(subject)
        options: dict[str, Any] = {"annotations": tracks, "names": subject.sample_names}
        draw = partial(plot.heatmap, result, max_samples=_HEATMAP_SAMPLES, **options)
        pictures["heatmap"] = _picture(draw, 6.4 + 1.4 * (tracks is not None), 5.4)
    if (features := subject.description.features)["effect"].any():
        top = int(np.clip(30 // k, 1, 5))
        height = features.groupby("cluster").head(top)["feature"].nunique()
        options = {"top": top, "feature_names": subject.feature_names, "max_samples": MOST_ROWS}
        draw = partial(plot.features, result, subject.X, **options)
        pictures["features"] = _picture(draw, wide, float(np.clip(1.6 + 0.22 * height, 3.6, 18)))
    if isinstance(result, KChoice):
        pictures["pac"] = _picture(partial(plot.pac, result), 5.6, 4)
        pictures["cdf"] = _picture(partial(plot.cdf, result), 5.6, 4)
    n_levels = len(result.k_values) if isinstance(result, KChoice) else len(level_counts(subject))
    if n_levels > 1:
        pictures["levels"] = _picture(
            partial(plot.levels, result), wide, min(0.9 + 0.6 * n_levels, 12)
        )
    return pictures


def _tracks(subject: Subject) -> dict[Any, Any] | None:
    """The annotations that are most linked with the clusters."""
    if not len(strongest := subject.description.annotations.index[:_MOST_TRACKS]):
        return None
    annotations = in_order_of(subject.X, subject.annotations, subject.clustering)
    table = check_annotations(annotations, subject.clustering)
    return {name: column.array for name, column in table.items() if name in strongest}


def _scatter(subject: Subject, ax: Any) -> None:
    clustering, metric = subject.clustering, subject.clustering.metric
    X = check_features(subject.X if subject.scaled is None else subject.scaled, clustering)
    rows = np.arange(n := len(clustering.labels))
    if not is_distance_matrix(X, clustering):
        if n > _MOST_POINTS:
            rows = np.unique(shown_rows(clustering.labels, _MOST_POINTS))
        X = take_rows(X, rows)
        is_own = X.shape[1] == getattr(subject.result, "n_features_in_", X.shape[1])
        if _is_mixed(X):
            metric = "gower"
        elif not is_own or metric not in METRICS or metric == "precomputed":
            metric = "euclidean"
    confidence = None if clustering.confidence is None else clustering.confidence[rows]
    is_flat = X.shape[1] <= 2 and not _is_mixed(X) and metric != "precomputed"
    if isinstance(X, pd.DataFrame) and not is_flat and metric != "gower":
        X = X.to_numpy(np.float64)
    if is_scaled := metric == "euclidean" and not is_flat and _has_one_wide_column(X):
        X = scale(np.asarray(X, np.float64))
    measure: Any = None if is_flat else metric
    plot.scatter(_Drawn(clustering.labels[rows], confidence), X, ax=ax, metric=measure)
    drawn = f", {len(rows):,} of {n:,} samples" * (len(rows) < n)
    ax.set_title(ax.get_title() + drawn + ", features scaled" * is_scaled)


def _has_one_wide_column(X: Any) -> bool:
    """Data in its own units, which would draw as a line."""
    if scipy.sparse.issparse(X):
        return False
    variances = np.asarray(X, np.float64).var(axis=0)
    return bool(variances.max() > _DOMINANT_SHARE * variances.sum())


def _is_mixed(X: Any) -> bool:
    if scipy.sparse.issparse(X):
        return False
    kinds = {kind.kind for kind in X.dtypes} if hasattr(X, "iloc") else {X.dtype.kind}
    return not kinds <= set("biuf") or bool(np.asarray(pd.isna(X)).any())


def _picture(draw: Callable[..., Any], width: float, height: float) -> Picture:
    from matplotlib.figure import Figure

    figure, image = Figure((width, height), layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(image, format="png", dpi=_DPI)
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return Picture(source, round(85 * width), round(85 * height))
