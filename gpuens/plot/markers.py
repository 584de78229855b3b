"""The features that set each cluster apart."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gpuens.description.clustering import Clustering
from gpuens.description.describe import is_distance_matrix
from gpuens.description.numbers import effect_size
from gpuens.description.profiles import Profiles
from gpuens.description.samples import Samples, check_features
from gpuens.inputs.arguments import check_choice, check_count
from gpuens.plot import canvas
from gpuens.plot.sources import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# By default a cluster gets up to five features, and fewer where that would pass forty in all.
_MOST_EACH, _MOST_IN_ALL = 5, 40
# With more clusters or features than this, dots are too small to compare.
_MOST_DOTS = 45
# The colours end between these effects, so that noise stays pale and no one feature pales the rest.
_FULL_COLOUR = 1, 4
_KEY_AUCS = (0.6, 0.75, 0.9, 1)


class _Markers(NamedTuple):
    """The arrays are features by clusters."""

    names: list[str]
    effects: np.ndarray
    aucs: np.ndarray
    columns: np.ndarray
    """Which cluster each column is, by its place among them."""


def features(
    result: Any,
    X: Any,
    k: int | None = None,
    *,
    ax: "Axes | None" = None,
    top: int | None = None,
    kind: Literal["auto", "dots", "heatmap"] = "auto",
    feature_names: Any = None,
    max_samples: int = 100_000,
    colorbar: bool = True,
) -> "Axes":
    """Each cluster's strongest features, as `describe` ranks them, across all the clusters.

    Red is higher than in the other clusters and blue is lower, by Cohen's d. A dot is larger the
    better its feature alone tells the cluster from the rest, by the AUC.

    Parameters
    ----------
    result : a fitted clusterer, or the result of `combine` or `choose_k`
    X : array, sparse matrix or DataFrame
        Any features of the samples, as for `describe`.
    k : int, optional
        Another number of clusters, for a ConsensusClustering or those results.
    ax : matplotlib Axes, optional
    top : int, optional
        How many features a cluster. By default from five down to one, as the clusters grow many.
    kind : "auto", "dots" or "heatmap"
        "auto" draws dots for up to 45 clusters and features.
    feature_names : list, optional
        Names for the columns of X, if it has none.
    max_samples : int
        Past this many, the effects are measured on a draw in which each cluster has an equal part.
    colorbar : bool
        Whether to draw the keys of colour and size.
    """
    canvas.require_matplotlib()
    limit = check_count("max_samples", max_samples)
    top = None if top is None else check_count("top", top)
    check_choice("kind", kind, ("auto", "dots", "heatmap"))
    source = Source(result, k)
    clustering = Clustering.of(source.result)
    X, ids = check_features(X, clustering), clustering.ids
    if is_distance_matrix(X, clustering):
        raise ValueError("X is a matrix of distances, which has no features. Pass the data itself.")
    markers = None
    if len(ids) > 1:
        samples = Samples.of(clustering, limit)
        top = top or int(np.clip(_MOST_IN_ALL // len(ids), 1, _MOST_EACH))
        markers = _strongest(Profiles.of(samples.take(X), samples, feature_names), top)
    if markers is None:
        ax = canvas.axes_for(ax, (6.4, 1.2))
        why = "No feature differs between the clusters" if len(ids) > 1 else "Nothing to compare"
        ax.text(0.5, 0.5, why, ha="center", va="center", transform=ax.transAxes)
        ax.set_title(source.title)
        ax.set_axis_off()
        return ax

    height, width = markers.effects.shape
    has_dots = kind == "dots" or (kind == "auto" and max(height, width) <= _MOST_DOTS)
    cell, margin = 0.26 if has_dots else 0.13, 2.8 + 0.07 * max(map(len, markers.names))
    inches = np.clip([margin + max(2.2, cell * width), 1.2 + cell * height], 3.6, 22)
    ax = canvas.axes_for(ax, (inches[0], inches[1]))
    _draw_cells(ax, markers, has_dots, colorbar)
    ids = ids[markers.columns]
    _label_axes(ax, markers.names, ids, source.colours_of(ids))
    ax.set_title(f"Top features of {source.title}")
    return ax


def _strongest(profiles: Profiles, top: int) -> _Markers | None:
    """Each feature once, beside the others of the cluster that it marks best."""
    k = profiles.contrast.effect.shape[1]
    by_place = replace(profiles, names=np.arange(len(profiles.names)))
    chosen = by_place.to_frame(np.arange(k), top).query("effect != 0")
    if chosen.empty:
        return None
    firsts = chosen.drop_duplicates("cluster")
    chosen = chosen.sort_values("effect", ascending=False, kind="stable")
    chosen = chosen.drop_duplicates(["feature", "level"]).sort_values("cluster", kind="stable")
    rows = []
    for place, level in zip(chosen["feature"], chosen["level"], strict=True):
        name = profiles.names[place]
        name = f"column {name}" if isinstance(name, int | np.integer) else canvas.shortened(name)
        if place in profiles.crosstabs:
            name = f"{name} = {canvas.shortened(level)}"
            rows.append((name, *_of_level(profiles.crosstabs[place], level)))
        else:
            rows.append((name, profiles.contrast.effect[place], profiles.contrast.auc[place]))
    names, effects, aucs = zip(*rows, strict=True)
    columns = np.arange(k)
    if k > max(len(rows), _MOST_DOTS):
        # So many clusters share their first features, and show a pattern only side by side.
        keys = chosen[["feature", "level"]].assign(row=np.arange(len(rows)))
        ranked = firsts.merge(keys).sort_values(["row", "effect"])["cluster"].to_numpy()
        columns = np.r_[ranked, np.setdiff1d(columns, ranked)]
    return _Markers(list(names), np.array(effects)[:, columns], np.array(aucs)[:, columns], columns)


def _of_level(crosstab: pd.DataFrame, level: str) -> tuple[np.ndarray, np.ndarray]:
    """One category's effect and AUC in every cluster, and not only in those that it marks."""
    inside, sizes = crosstab[level].to_numpy(), crosstab.to_numpy().sum(axis=1)
    with np.errstate(invalid="ignore"):
        own, rest = inside / sizes, (inside.sum() - inside) / (sizes.sum() - sizes)
    return effect_size(own - rest, own * (1 - own) + rest * (1 - rest)), (1 + own - rest) / 2


def _draw_cells(ax: "Axes", markers: _Markers, has_dots: bool, has_keys: bool) -> None:
    strongest = np.nanmax(np.abs(markers.effects))
    end = float(np.clip(strongest, *_FULL_COLOUR))
    effects, (height, width) = markers.effects.clip(-end, end), markers.effects.shape
    style: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -end, "vmax": end}
    cells: Any
    if has_dots:
        largest = min(16, 0.9 * (canvas.room(ax) / [width, height + 1]).min()) ** 2

        def area(aucs: Any) -> Any:
            return largest * np.abs(2 * aucs - 1)

        ys, xs = np.nonzero(~np.isnan(effects))
        style |= {"edgecolors": "0.4", "linewidths": 0.4}
        cells = ax.scatter(xs, ys, area(markers.aucs[ys, xs]), effects[ys, xs], **style)
        for auc in _KEY_AUCS if has_keys else ():
            ax.scatter([], [], area(auc), "0.6", linewidths=0, label=f"{auc:g} or {1 - auc:g}")
        if has_keys:
            ax.legend(
                title="AUC", loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False,
                fontsize=canvas.SMALL, labelspacing=1, borderaxespad=0,
            )  # fmt: skip
    else:
        cells = ax.imshow(effects, aspect="auto", interpolation="nearest", **style)
    if has_keys:
        extend = "both" if strongest > end else "neither"
        shrink = min(0.9, 220 / canvas.room(ax)[1])
        ax.figure.colorbar(
            cells, ax=ax, label="Effect (Cohen's d)", extend=extend, shrink=shrink, pad=0.02
        )


def _label_axes(ax: "Axes", names: list[str], ids: np.ndarray, colours: np.ndarray) -> None:
    """The features down the side, and a bar of the clusters along the bottom."""
    width, height = canvas.room(ax)
    places, bottom, bar = np.arange(len(ids)), len(names) - 0.4, 13 * (len(names) + 1) / height
    ax.broken_barh([(place - 0.5, 1) for place in places], (bottom, bar), facecolors=colours)
    ax.set(xlim=(-0.5, len(ids) - 0.5), ylim=(bottom + bar, -0.6), xlabel="Cluster")
    if width / len(ids) >= 2 * canvas.SMALL:
        ax.set_xticks(places, ids.astype(str), size=9)
    else:
        canvas.number_columns(ax, places, ids, len(ids))
    font = float(np.clip(height / len(names), 6, 9))
    step = max(1, round(font * len(names) / height))
    ax.set_yticks(range(0, len(names), step), names[::step], size=font, **canvas.PLAIN)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
