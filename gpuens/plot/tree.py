"""The tree of merges."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuens.inputs.arguments import check_count
from gpuens.plot import canvas, layout
from gpuens.plot.sources import Source
from gpuens.stability.result import average_linkage

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_NAMED_LEAVES = 100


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
        Another number of clusters, for the last two.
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

    ax = canvas.axes_for(ax)
    ax.add_collection(
        LineCollection(list(top.branches), colors=canvas.colours_of(top.branch_labels))
    )
    # Subtrees that merge at height 0 have no branch to carry their colour.
    ax.scatter(places, 0 * places, s=16, c=canvas.colours_of(top.leaf_labels), marker="s", zorder=3)
    ax.autoscale_view()
    ax.set(title=title, xlabel="Sample, or (size of subtree)", ylabel="Height", xticks=[])
    if len(sizes) <= _MAX_NAMED_LEAVES:
        texts = [
            f"({size:,})" if size > 1 else str(sample) if names is None else names[sample]
            for sample, size in zip(shown[firsts], sizes, strict=True)
        ]
        font = min(9, 270 / len(sizes))
        ax.set_xticks(places, texts, rotation=90, fontsize=font, **canvas.PLAIN)
    return ax
