"""The samples themselves, in two dimensions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuens import backend
from gpuens.inputs.arguments import check_count
from gpuens.inputs.features import check_data
from gpuens.plot import canvas, layout
from gpuens.plot.sources import Source
from gpuens.solvers.space import Metric, Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_NUMBERED_CLUSTERS = 300
# Past this many clusters, their numbers are small.
_CROWD = 30
_FAINTEST = 0.12
# Clusters below this share are drawn last, on top of the rest.
_RARE = 0.01
# The least distance between two clusters' numbers, as a share of the plot.
_NUMBER_ROOM = 0.06
_KEY_LEVELS = (1, 0.75, 0.5, 0.25)


def scatter(
    result: Any,
    X: Any,
    k: int | None = None,
    *,
    ax: "Axes | None" = None,
    metric: Metric | None = None,
    max_samples: int = 20_000,
) -> "Axes":
    """The samples, coloured by cluster and paler where the confidence is lower.

    Parameters
    ----------
    result : a fitted clusterer, or the result of `combine` or `choose_k`
    X : array-like of shape (n_samples, n_features)
        The data, or any embedding of it, such as UMAP's. More than two columns are reduced by PCA.
    k : int, optional
        Another number of clusters, for a ConsensusClustering or those results.
    ax : matplotlib Axes, optional
    metric : str, optional
        Whose distances the PCA keeps. By default the clusterer's own, if X has its columns.
    max_samples : int
        Past this many, a sample is shown, which favours small clusters.
    """
    canvas.require_matplotlib()
    limit = check_count("max_samples", max_samples)
    source = Source(result, k)
    space, data = Space.fit(X, metric or ("euclidean" if _is_flat(X) else source.metric_for(X)))
    n = len(source.labels)
    if len(data) != n:
        raise ValueError(f"X has {len(data):,} rows, but {n:,} samples were clustered.")
    rows = layout.shown_rows(source.labels, limit)
    # Shuffled, so that no cluster is painted over another for coming later in the file.
    rows = np.random.default_rng(0).permutation(rows)
    rare = (np.bincount(source.labels + 1) < _RARE * n)[source.labels[rows] + 1]
    rows = np.concatenate([rows[~rare], rows[rare]])
    labels, confidence = source.labels[rows], source.confidence
    points, names = _plane(data[backend.active().to_device(rows)], labels, X, space.metric)
    strengths = np.ones(len(rows)) if confidence is None else confidence[rows]

    ax = canvas.axes_for(ax)
    size = float(np.clip(12_000 / len(rows), 3, 36))
    style: dict[str, Any] = {"s": size, "rasterized": len(rows) > 5_000}
    held = labels >= 0
    colours = _faded(source.colours_of(labels[held]), strengths[held, None])
    ax.scatter(points[held, 0], points[held, 1], c=colours, linewidths=0, zorder=2, **style)
    if not held.all():
        style |= {"color": canvas.GREY, "marker": "x", "linewidths": 0.6}
        ax.scatter(*points[~held].T, label="No label", zorder=1, **style)
    _number_clusters(ax, points[held], labels[held])
    for level in _KEY_LEVELS if confidence is not None else ():
        ax.plot([], [], "o", color=_faded(np.array(canvas.BLUE), level), label=f"{level:g}")
    if confidence is not None or not held.all():
        title = None if confidence is None else "Confidence"
        ax.legend(title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_title(source.title + ("" if len(rows) == n else f", {len(rows):,} of {n:,} samples"))
    ax.set_xlabel(names[0], **canvas.PLAIN)
    ax.set_ylabel(names[1], **canvas.PLAIN)
    return ax


def _is_flat(X: Any) -> bool:
    """Whether X is one or two columns of numbers, which are drawn as they are."""
    if hasattr(X, "shape") and X.shape[-1] > 2:
        return False
    try:
        return check_data(X).shape[1] <= 2
    except (ValueError, TypeError):
        return False


def _plane(data: Any, labels: np.ndarray, X: Any, metric: str) -> tuple[np.ndarray, list[str]]:
    """Two coordinates a row, and their names."""
    if data.shape[1] > 2 or metric != "euclidean":
        points, shares = layout.principal_plane(data)
        of = "variance" if metric == "euclidean" else f"{metric} variance"
        return points, [f"PC {i} ({share:.0%} of {of})" for i, share in enumerate(shares, 1)]
    points = backend.active().to_host(data).astype(np.float64)
    names = [str(name) for name in getattr(X, "columns", ["Column 0", "Column 1"])]
    if data.shape[1] == 1:
        return np.column_stack([points, labels]), [names[0], "Cluster"]
    return points, names


def _faded(colours: np.ndarray, strengths: Any) -> np.ndarray:
    """Mixed with white. Transparency would show density, not confidence."""
    return 1 - (1 - colours) * (_FAINTEST + (1 - _FAINTEST) * np.clip(strengths, 0, 1))


def _number_clusters(ax: "Axes", points: np.ndarray, labels: np.ndarray) -> None:
    """So that colour is not the only cue. Each sits by a central point, if one has room."""
    from matplotlib.patheffects import withStroke

    clusters, sizes = np.unique(labels, return_counts=True)
    if not 0 < len(clusters) <= _MAX_NUMBERED_CLUSTERS:
        return
    spans = np.ptp(points, axis=0)
    scaled = points / np.where(spans > 0, spans, 1)
    style: dict[str, Any] = {"size": 7} if len(clusters) > _CROWD else {"weight": "bold"}
    free = np.ones(len(points), bool)
    halo = [withStroke(linewidth=2.5, foreground="white")]
    # The smallest have the fewest places to choose from.
    for cluster in clusters[np.argsort(sizes, kind="stable")]:
        own = labels == cluster
        if len(places := np.flatnonzero(own & free)):
            offsets = np.abs(scaled[places] - np.median(scaled[own], axis=0))
            place = places[offsets.sum(axis=1).argmin()]
            free &= np.abs(scaled - scaled[place]).max(axis=1) >= _NUMBER_ROOM
            ax.annotate(
                str(cluster), points[place], (3, 3), textcoords="offset points",
                color="black", path_effects=halo, **style,
            )  # fmt: skip
