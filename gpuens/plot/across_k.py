"""The evidence of `choose_k`, across the values of k."""

from typing import TYPE_CHECKING

import numpy as np

from gpuens.inputs.arguments import check_count
from gpuens.plot import canvas, layout
from gpuens.plot.sources import Source
from gpuens.stability.pairs import AMBIGUOUS
from gpuens.stability.result import KChoice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_NAMED_K = 14
_MAX_NAMED_SAMPLES = 60


def cdf(choice: KChoice, *, ax: "Axes | None" = None) -> "Axes":
    """The consensus CDF of each k in a `choose_k` result. A stable k is flat across the middle."""
    curves = _checked(choice).cdf
    from matplotlib import colormaps

    ax = canvas.axes_for(ax)
    shades = colormaps["viridis"](np.linspace(0, 0.9, curves.shape[1]))
    named = _named(choice)
    ax.axvspan(*AMBIGUOUS, color="0.95", zorder=0)
    for k, shade in zip(curves.columns, shades, strict=True):
        best = k == choice.best_k
        label = f"{k} (best)" if best else str(k)
        ax.plot(
            curves.index, curves[k], drawstyle="steps-post",
            color=canvas.VERMILION if best else shade, linewidth=3 if best else 1.3,
            zorder=3 if best else 2, label=label if k in named else None,
        )  # fmt: skip
    ax.set(xlim=(0, 1.01), ylim=(0, 1.02), title="Consensus CDF")
    ax.set(xlabel="Co-association", ylabel="Share of pairs")
    ax.legend(title="k", loc="lower right", ncols=-(-len(named) // 4), fontsize="small")
    return ax


def delta_area(choice: KChoice, *, ax: "Axes | None" = None) -> "Axes":
    """The relative change in the area under the CDF. It levels off past the useful k."""
    table = _checked(choice).table
    ax = canvas.axes_for(ax)
    ax.plot(table.index, table["delta_area"], "o-", color=canvas.BLUE)
    ax.set(title="Change in area under the CDF", ylabel="Relative change")
    _finish_k_axis(ax, choice)
    return ax


def pac(choice: KChoice, *, ax: "Axes | None" = None) -> "Axes":
    """The share of ambiguous pairs at each k, beside that of data with no clusters."""
    table = _checked(choice).table
    ax = canvas.axes_for(ax)
    null, margin = table["null_pac"], 2 * table["null_pac_sd"]
    ax.plot(table.index, table["pac"], "o-", color=canvas.BLUE, label="Data", zorder=3)
    ax.plot(table.index, null, "s--", color=canvas.GREY, ms=4, label="No clusters, ± 2 SD")
    low, high = (null - margin).clip(0, 1), (null + margin).clip(0, 1)
    ax.fill_between(table.index, low, high, color=canvas.GREY, alpha=0.2, linewidth=0)
    ax.set(title="Proportion of ambiguous clustering", ylabel="PAC (lower is more stable)")
    _finish_k_axis(ax, choice)
    return ax


def tracking(choice: KChoice, *, ax: "Axes | None" = None, max_samples: int = 1_000) -> "Axes":
    """Each sample's cluster at each k. Colours are those of the other plots at that k.

    Past ``max_samples``, a sample is shown, in which small clusters are widened to stay visible.
    Up to 60 samples of a DataFrame are named by its index.
    """
    ks, limit = _checked(choice).k_values, check_count("max_samples", max_samples)
    by_k, own = Source(choice, None).levels()
    levels = list(by_k.values())
    rows, hues = (
        layout.shown_rows(levels[-1], limit, True),
        layout.hues(levels, list(by_k).index(own)),
    )
    lines = np.array([hue[labels[rows]] for hue, labels in zip(hues, levels, strict=True)])
    order = np.lexsort(lines[::-1])
    rows, lines = rows[order], lines[:, order]

    ax = canvas.axes_for(ax)
    extent = 0, len(rows), len(ks) - 0.5, -0.5
    ax.imshow(canvas.colours_of(lines), aspect="auto", interpolation="nearest", extent=extent)
    ax.hlines(np.arange(1, len(ks)) - 0.5, 0, len(rows), color="white", linewidth=1.5)
    named = _named(choice)
    texts = [f"{k} (best)" if k == choice.best_k else str(k) for k in named]
    ax.set_yticks(np.searchsorted(ks, named), texts)
    ax.set(title="Clusters across k", xlabel="Samples", ylabel="k", xticks=[])
    if choice.sample_names is not None and len(rows) <= _MAX_NAMED_SAMPLES:
        canvas.name_columns(ax, np.arange(len(rows)) + 0.5, choice.sample_names[rows])
    ax.grid(False)
    return ax


def _checked(choice: KChoice) -> KChoice:
    canvas.require_matplotlib()
    if not isinstance(choice, KChoice):
        raise TypeError(f"This plot takes the result of choose_k, not a {type(choice).__name__}.")
    return choice


def _named(choice: KChoice) -> np.ndarray:
    """As many of the k as can be labelled, evenly spaced, with the best among them."""
    ks = choice.k_values
    step = -(-len(ks) // _MAX_NAMED_K)
    return ks[np.searchsorted(ks, choice.best_k) % step :: step]


def _finish_k_axis(ax: "Axes", choice: KChoice) -> None:
    ax.set(xlabel="k", xticks=_named(choice))
    if choice.best_k > 1:
        ax.axvline(choice.best_k, color=canvas.VERMILION, ls=":", label=f"Best k = {choice.best_k}")
    else:
        ax.plot([], [], " ", label="No k stands out")
    for place, k in enumerate(others := choice.candidates[1:]):
        label = None if place else f"Also {', '.join(map(str, others))}"
        ax.axvline(k, color=canvas.GREY, ls=":", label=label)
    if choice.range_too_short:
        ax.plot([], [], " ", label="Try higher k too")
    ax.legend(fontsize="small")
