"""Ordered similarity matrices: between samples, and between members."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuens.ensemble import Ensemble
from gpuens.plot import canvas, layout, tracks
from gpuens.plot.arrangement import Arrangement, TreeOver, arrange
from gpuens.plot.sources import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# As shares of the matrix's side: a bar or track, the gap beside it, and the tree.
_BAR, _GAP, _TREE = 0.036, 0.008, 0.14
_MAX_TICKS = 30
_MAX_NAMED_SAMPLES = 100


def heatmap(
    result: Any,
    k: int | None = None,
    *,
    ax: "Axes | None" = None,
    annotations: Any = None,
    names: Any = None,
    tree: TreeOver = "clusters",
    max_samples: int = 1_000,
    colorbar: bool = True,
) -> "Axes":
    """The co-association matrix, ordered by cluster, under its tree and any annotation tracks.

    Parameters
    ----------
    result : a fitted ConsensusClustering, or the result of `combine` or `choose_k`
    k : int, optional
        Another number of clusters.
    ax : matplotlib Axes, optional
    annotations : DataFrame, Series, dict of columns or one column, optional
        What else is known of the samples. Each column becomes a track.
    names : sequence, optional
        One a sample, drawn for up to 100. By default the index of the DataFrame that was clustered.
    tree : "clusters", "samples" or None
        What the tree's leaves are. Inside a cluster, samples are shuffled, but the few that
        another cluster draws most come last. "samples" orders them by average linkage instead,
        which shows real parts of a cluster but also draws blocks in one that has none.
    max_samples : int
        Past this many, a sample is shown, in which small clusters are widened to stay visible.
        The tick labels give the true sizes.
    colorbar : bool
    """
    canvas.require_matplotlib()
    source = Source(result, k)
    n, names = len(source.labels), source.sample_names if names is None else names
    names = None if names is None else canvas.check_names(names, n, "sample")
    known = tracks.read(annotations, source)
    shown = arrange(source, tree, max_samples)
    rows, side = shown.rows, len(shown.rows)
    labels, is_named = source.labels[rows], names is not None and side <= _MAX_NAMED_SAMPLES

    inches = max(5.4, 0.1 * side * is_named)
    ax = canvas.axes_for(ax, (inches + 1.6 + 1.6 * bool(known), inches + 0.6 + 0.2 * len(known)))
    _show_matrix(ax, shown.matrix, "Co-association" if colorbar else None)
    bar, step, gap = source.colours_of(labels), (_BAR + _GAP) * side, _GAP * side
    ax.imshow(bar[None], extent=(0, side, -gap, -step), interpolation="nearest")
    ax.imshow(bar[:, None], extent=(-step, -gap, side, 0), interpolation="nearest")
    top = -step * (1 + len(known))
    if known:
        tracks.draw(ax, known, rows, -step * np.arange(1, len(known) + 1) - gap, _BAR * side)
        ax.set_aspect("auto")  # A square would push the legend off the figure.
    if tree and len(shown.branches):
        top = _draw_tree(ax, shown, top - gap, _TREE * side)
    ax.set(xlim=(-step, side), ylim=(side, top), xticks=[], title=source.title)
    least = 1.15 * canvas.SMALL * (side - top) / canvas.room(ax).min()
    ticks = _cluster_ticks(labels, np.bincount(source.labels + 1), least)
    ax.set_yticks(*ticks, fontsize=canvas.SMALL)
    if is_named:
        canvas.name_columns(ax, np.arange(side) + 0.5, names[rows])
    ax.set_ylabel("Cluster (size)", y=side / (side - top) / 2)
    ax.set_xlabel(f"{n:,} samples" if side == n else f"{len(set(rows)):,} of {n:,} samples")
    return ax


def heatmap_order(
    result: Any, k: int | None = None, *, tree: TreeOver = "clusters", max_samples: int = 1_000
) -> np.ndarray:
    """The row numbers of the samples that `heatmap` draws with these arguments, from the left.

    Up to ``max_samples`` samples, each is there once. Past that they are a sample, in which the
    rows of a very small cluster repeat. It needs no matplotlib.
    """
    return arrange(Source(result, k), tree, max_samples).rows


def _draw_tree(ax: "Axes", shown: Arrangement, base: float, height: float) -> float:
    """Returns where it ends."""
    from matplotlib.collections import LineCollection

    lines = shown.branches * [1, -height / (shown.branches[..., 1].max() or 1)] + [0, base]
    width = 0.9 if len(lines) < 100 else 0.5
    ax.add_collection(LineCollection(list(lines), colors="0.25", linewidths=width))
    return base - 1.03 * height


def _cluster_ticks(
    labels: np.ndarray, sizes: np.ndarray, least: float
) -> tuple[list[float], list[str]]:
    """A tick in the middle of each run, pushed apart where two would be nearer than ``least``."""
    starts, stops = layout.runs(labels)
    ticks: dict[float, str] = {}
    for run in np.argsort(starts - stops, kind="stable"):
        start, stop, label = starts[run], stops[run], labels[starts[run]]
        for place in (start + stop) / 2, start + 0.5, stop - 0.5:
            if all(abs(place - other) >= least for other in ticks):
                ticks[place] = f"{'none' if label < 0 else label} ({sizes[label + 1]:,})"
                break
    places = sorted(ticks)
    return places, [ticks[place] for place in places]


def agreement(
    result: Any,
    k: int | None = None,
    *,
    ax: "Axes | None" = None,
    names: Any = None,
    colorbar: bool = True,
) -> "Axes":
    """The NMI between every two members, with similar members side by side.

    Parameters
    ----------
    result : an Ensemble, a table of labels, or anything that `heatmap` takes
    k : int, optional
        Which ensemble of a `choose_k` result.
    ax : matplotlib Axes, optional
    names : sequence, optional
        One a member; by default a DataFrame's columns, or the members' numbers.
    colorbar : bool
    """
    canvas.require_matplotlib()
    if isinstance(result, Ensemble | list | tuple) or hasattr(result, "shape"):
        ensemble = Ensemble(result)
    else:
        ensemble = Source(result, k).ensemble
    names = ensemble.member_names if names is None else names
    names = canvas.check_names(names, ensemble.n_members, "member")
    matrix = ensemble.agreement()
    order = layout.similar_together(matrix)

    ax = canvas.axes_for(ax)
    _show_matrix(ax, matrix[np.ix_(order, order)], "NMI" if colorbar else None)
    named = np.arange(0, len(order), -(-len(order) // _MAX_TICKS))
    ticks = named + 0.5, [canvas.shortened(name) for name in names[order[named]]]
    ax.set_xticks(*ticks, rotation=90, fontsize="small", **canvas.PLAIN)
    ax.set_yticks(*ticks, fontsize="small", **canvas.PLAIN)
    ax.set(title=f"Agreement of {len(order):,} members", xlabel="Member")
    return ax


def _show_matrix(ax: "Axes", matrix: np.ndarray, scale_name: str | None) -> None:
    side = len(matrix)
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1, extent=(0, side, side, 0))
    ax.grid(False)
    ax.spines[:].set_visible(False)
    if scale_name:
        ax.figure.colorbar(image, ax=ax, label=scale_name, shrink=0.8)
