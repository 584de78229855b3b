"""The tree of merges."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuens.inputs.arguments import check_count
from gpuens.plot import canvas, layout
from gpuens.plot.sources import Source
from gpuens.stability.result import average_linkage

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_LEAVES, _MAX_NAMED_LEAVES = 30, 100
_BAR_SHARE = 0.06


def dendrogram(
    result: Any,
    k: int | None = None,
    *,
    ax: "Axes | None" = None,
    names: Any = None,
    max_leaves: int = 30,
) -> "Axes":
    """The top of the consensus tree, coloured by cluster. Samples with no label are left out.

    Parameters
    ----------
    result : a fitted MCEMS or ConsensusClustering, or the result of `combine` or `choose_k`
        For the estimator it is the tree of ``levels_`` and ``cut``. Where a result has none,
        average linkage on the co-association is shown.
    k : int, optional
        Another number of clusters, for all but MCEMS.
    ax : matplotlib Axes, optional
    names : sequence, optional
        One a sample, for the leaves that are single samples. The others show their size.
    max_leaves : int
        Only the merges that join this many subtrees are drawn, or one a cluster if that is more.
    """
    canvas.require_matplotlib()
    from matplotlib.collections import LineCollection

    limit = check_count("max_leaves", max_leaves, 2)
    source = Source(result, k)
    labels, tree, title = source.labels, source.linkage, source.title
    names = source.sample_names if names is None else names
    if names is not None:
        names = canvas.check_names(names, len(labels), "sample")
    if tree is None:
        tree = average_linkage(source.ensemble, 1, 0).linkage
        title += ", on an average-linkage tree"
    assert tree is not None
    top = layout.truncate(tree, labels, max(limit, int(labels.max()) + 1))
    shown = np.flatnonzero(top.leaf_of >= 0)
    _, firsts, sizes = np.unique(top.leaf_of[shown], return_index=True, return_counts=True)
    places = np.arange(len(sizes))

    ax = canvas.axes_for(ax, (float(np.clip(0.12 * len(sizes), 6.4, 20)), 4.8))
    thickness = min(1.5, 0.3 * canvas.room(ax)[0] / max(len(sizes), 1))
    ax.add_collection(
        LineCollection(
            list(top.branches), colors=source.colours_of(top.branch_labels), linewidths=thickness
        )
    )
    height = float(top.branches[..., 1].max(initial=0)) or 1
    if hasattr(source.result, "cut"):
        height = max(height, 1)  # On the whole scale of 1 − similarity, slight splits look slight.
    starts, stops = layout.runs(top.leaf_labels)
    clusters, floor = top.leaf_labels[starts], -_BAR_SHARE * height
    colours, spans = source.colours_of(clusters), np.c_[starts - 0.5, stops - starts]
    ax.broken_barh(spans.tolist(), (floor, -floor), facecolors=colours)
    ax.set(xlim=(-1, len(sizes)), ylim=(floor, 1.04 * height), title=title, ylabel="Height")
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.spines["left"].set_bounds(0, 1.04 * height)

    if len(starts) == len(sizes) > _FEW_LEAVES:
        canvas.number_columns(ax, places, clusters, len(sizes))
        ax.set_xlabel("Cluster")
        return ax
    points = spans[:, 1] * canvas.room(ax)[0] / len(sizes)
    numbers = [[str(cluster)] for cluster in clusters]
    canvas.number_bars(ax, (starts + stops - 1) / 2, floor / 2, points, colours, numbers)
    if len(sizes) <= _MAX_NAMED_LEAVES:
        texts = [
            f"({size:,})" if size > 1 else sample if names is None else names[sample]
            for sample, size in zip(shown[firsts], sizes, strict=True)
        ]
        canvas.name_columns(ax, places, texts)
        ax.set_xlabel("Sample, or (size of subtree)")
    else:
        ax.set(xticks=[], xlabel=f"{len(sizes):,} subtrees")
    return ax
