"""Ordered similarity matrices: between samples, and between members."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuens.backend.memory import require_memory
from gpuens.ensemble import Ensemble
from gpuens.inputs.arguments import check_count
from gpuens.plot import canvas, layout
from gpuens.plot.sources import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BAR_SHARE = 0.03
_MAX_TICKS = 30
_MAX_NAMED_SAMPLES = 100


def heatmap(
    result: Any,
    k: int | None = None,
    *,
    ax: "Axes | None" = None,
    max_samples: int = 1_000,
    colorbar: bool = True,
) -> "Axes":
    """The co-association matrix, ordered by cluster, with a bar of the clusters on two sides.

    Up to 100 samples are named by the index of the DataFrame that was clustered.

    Parameters
    ----------
    result : a fitted ConsensusClustering, or the result of `combine` or `choose_k`
    k : int, optional
        Another number of clusters, for the last two.
    ax : matplotlib Axes, optional
    max_samples : int
        Past this many, a sample is shown, in which small clusters are widened to stay visible.
        The tick labels give the true sizes.
    colorbar : bool
    """
    canvas.require_matplotlib()
    limit = check_count("max_samples", max_samples)
    source = Source(result, k)
    n = len(source.labels)
    what = f"A heatmap of {min(n, limit):,} samples"
    require_memory(32 * min(n, limit) ** 2, what, "Lower max_samples.", on_host=True)
    rows, matrix = layout.ordered_coassociation(source.ensemble, source.labels, limit)
    labels, side = source.labels[rows], len(rows)

    ax = canvas.axes_for(ax)
    _show_matrix(ax, matrix, "Co-association" if colorbar else None)
    bar = canvas.colours_of(labels)
    outer, inner = -1.3 * _BAR_SHARE * side, -0.3 * _BAR_SHARE * side
    ax.imshow(bar[None], extent=(0, side, inner, outer), interpolation="nearest")
    ax.imshow(bar[:, None], extent=(outer, inner, side, 0), interpolation="nearest")
    ax.set(xlim=(outer, side), ylim=(side, outer), xticks=[], title=source.title)
    ax.set_yticks(*_cluster_ticks(labels, np.bincount(source.labels + 1)), fontsize="small")
    if (names := source.sample_names) is not None and side <= _MAX_NAMED_SAMPLES:
        texts, font = [str(name) for name in names[rows]], min(9, 270 / side)
        ax.set_xticks(np.arange(side) + 0.5, texts, rotation=90, fontsize=font, **canvas.PLAIN)
    ax.set_ylabel("Cluster (size)")
    ax.set_xlabel(f"{n:,} samples" if side == n else f"{len(set(rows)):,} of {n:,} samples")
    return ax


def _cluster_ticks(labels: np.ndarray, sizes: np.ndarray) -> tuple[list[float], list[str]]:
    """A tick in the middle of each run, pushed apart where small clusters would collide."""
    edges = np.flatnonzero(np.diff(labels, prepend=-2, append=-2))
    room = len(labels) / _MAX_TICKS
    ticks: dict[float, str] = {}
    for run in np.argsort(-np.diff(edges), kind="stable"):
        start, stop, label = edges[run], edges[run + 1], labels[edges[run]]
        for place in (start + stop) / 2, start + 0.5, stop - 0.5:
            if all(abs(place - other) >= room for other in ticks):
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
    ticks = named + 0.5, [names[member] for member in order[named]]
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
