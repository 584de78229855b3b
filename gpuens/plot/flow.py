"""How the samples flow from coarse clusters to fine ones."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuens.plot import canvas, layout
from gpuens.plot.sources import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Of a level's width, this share is dealt out evenly, so that no cluster is too thin to see.
_EVEN_SHARE = 0.12
# Each gap between clusters, and all of a level's gaps together, as shares of its width.
_GAP, _ALL_GAPS = 0.012, 0.15
_BAR_POINTS = 17
_STEPS = np.linspace(0, 1, 16)


class _Bars(NamedTuple):
    """A level's clusters by label, with -1 last."""

    lefts: np.ndarray
    widths: np.ndarray
    sizes: np.ndarray


def levels(result: Any, *, ax: "Axes | None" = None) -> "Axes":
    """A row of clusters for each level, coarse to fine, with ribbons for the samples they share.

    It tells what clustree does (Zappia and Oshlack 2018). Widths follow sizes, but small clusters
    are widened to stay visible.

    Parameters
    ----------
    result : a fitted clusterer, or the result of `combine` or `choose_k`
        The rows are the estimator's ``levels_``, or each k of `choose_k`. Others have one row.
    ax : matplotlib Axes, optional
    """
    canvas.require_matplotlib()
    from matplotlib.collections import PolyCollection

    source = Source(result, None)
    by_k, own = source.levels()
    ks, partitions = list(by_k), list(by_k.values())
    colours = [canvas.colours_of(hue) for hue in layout.hues(partitions, ks.index(own))]
    flows = [layout.overlaps(*pair) for pair in pairwise([0 * partitions[0], *partitions])]
    rows = [_Bars(np.zeros(2), np.ones(2), flows[0].sum(axis=1))]
    for flow in flows:
        rows.append(_bars_under(rows[-1], flow))
    rows, flows = rows[1:], flows[1:]

    ax = canvas.axes_for(ax, (float(np.clip(0.13 * ks[-1], 8, 20)), min(0.4 + 0.85 * len(ks), 12)))
    ax.set_xticks([])
    width, height = canvas.room(ax)
    half = min(0.2, _BAR_POINTS * len(ks) / height / 2)
    for y, flow in enumerate(flows):
        outlines, children = _ribbons(rows[y], rows[y + 1], flow, y + half, y + 1 - half)
        shades = colours[y + 1][children]
        ax.add_collection(PolyCollection(outlines, facecolors=shades, alpha=0.4, linewidths=0))
    for y, (bars, shades) in enumerate(zip(rows, colours, strict=True)):
        held = np.flatnonzero(bars.sizes)
        lefts, widths, sizes = (each[held] for each in bars)
        ax.broken_barh(np.c_[lefts, widths].tolist(), (y - half, 2 * half), facecolors=shades[held])
        names = np.where(held == len(bars.sizes) - 1, "none", held.astype(str))
        texts = [(f"{name} ({size:,})", name) for name, size in zip(names, sizes, strict=True)]
        middles, is_last = lefts + widths / 2, y == len(ks) - 1
        if is_last and np.median(widths) * width < 2 * canvas.SMALL:
            canvas.number_columns(ax, np.sort(middles), names[np.argsort(middles)], 1)
        else:
            canvas.number_bars(ax, middles, y, widths * width, shades[held], texts)
    is_chosen = [k == own and len(ks) > 1 and not source.note for k in ks]
    ticks = [f"{k:,}" + " (chosen)" * chosen for k, chosen in zip(ks, is_chosen, strict=True)]
    ax.set_yticks(range(len(ks)), ticks)
    ax.set(xlim=(0, 1), ylim=(len(ks) - 1 + half, -half), xlabel="Cluster (size)")
    title = "Clusters from coarse to fine" if flows else source.title
    ax.set(ylabel="Clusters", title=title + source.note * bool(flows))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax


def _bars_under(above: _Bars, flow: np.ndarray) -> _Bars:
    """Each cluster lies under the mean of where its samples come from, so few ribbons cross."""
    sizes = flow.sum(axis=0)
    origins = (flow / np.maximum(sizes, 1)).T @ (above.lefts + above.widths / 2)
    origins[-1] = np.inf
    count = np.count_nonzero(sizes)
    order = np.lexsort((origins, sizes == 0))
    gap = min(_GAP, _ALL_GAPS / count)
    shares = (1 - _EVEN_SHARE) * sizes / sizes.sum() + _EVEN_SHARE * (sizes > 0) / count
    widths, lefts = shares * (1 - gap * (count - 1)), np.empty(len(sizes))
    lefts[order] = np.cumsum(widths[order] + gap) - (widths[order] + gap)
    return _Bars(lefts, widths, sizes)


def _ribbons(
    above: _Bars, below: _Bars, flow: np.ndarray, top: float, bottom: float
) -> tuple[list[np.ndarray], np.ndarray]:
    """An outline for each two clusters that share samples, and the lower cluster of each."""
    parents, children = np.nonzero(flow)
    starts = _ends(above, below, flow)[:, parents, children, None]
    stops = _ends(below, above, flow.T)[:, children, parents, None]
    left, right = starts + (stops - starts) * _STEPS**2 * (3 - 2 * _STEPS)
    ys = top + (bottom - top) * np.r_[_STEPS, _STEPS[::-1]]
    return [np.c_[xs, ys] for xs in np.c_[left, right[:, ::-1]]], children


def _ends(own: _Bars, others: _Bars, flow: np.ndarray) -> np.ndarray:
    """(2, own, others): the edges of each ribbon on its own bar, in the order of the other bars."""
    order = np.argsort(others.lefts)
    rights = np.cumsum(flow[:, order], axis=1)[:, np.argsort(order)]
    scale = own.widths / np.maximum(own.sizes, 1)
    return own.lefts[:, None] + scale[:, None] * np.array([rights - flow, rights])
