"""Matplotlib, and the look that all plots share."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def rgb(codes: str) -> np.ndarray:
    """A row for each hexadecimal colour."""
    return np.array([list(bytes.fromhex(code)) for code in codes.split()]) / 255


# Okabe and Ito's colours, then some of Paul Tol's: both sets are made for colour-blind readers.
_PALETTE = "0072B2 E69F00 009E73 CC79A7 332288 D55E00 882255 56B4E9 999933 F0E442 117733 AA4499"
_RGB = rgb(_PALETTE)
BLUE, VERMILION = tuple(_RGB[0]), tuple(_RGB[5])
GREY = (0.55, 0.55, 0.55)
_N_COLOURS = 240
# Longer names would leave no room for the plot.
_LONGEST_NAME = 40
_TINY = 6
SMALL = 8
"""The size in points of crowded labels."""
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For the user's own text, in which a dollar sign is only that."""


def require_matplotlib() -> None:
    """Called first, so that its absence shows before any long work."""
    try:
        import_module("matplotlib")
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib, which the plot extra brings: pip install matplotlib"
        ) from error


def axes_for(ax: "Axes | None", inches: tuple[float, float] | None = None) -> "Axes":
    """The axes that were given, or those of a new figure of that size."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=inches, layout="constrained")[1]


def room(ax: "Axes") -> np.ndarray:
    """The width and height of the axes in points, before the layout adjusts them."""
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi


def colours_of(labels: Any) -> np.ndarray:
    """RGB for each label: the same in every plot, and grey for -1."""
    labels = np.asarray(labels)
    return np.where(labels[..., None] < 0, GREY, _palette()[labels % _N_COLOURS])


@cache
def _palette() -> np.ndarray:
    """The twelve, then each time the colour furthest from those taken (Glasbey et al. 2007)."""
    grid = np.stack(np.meshgrid(*[np.linspace(0.12, 0.92, 14)] * 3), axis=-1).reshape(-1, 3)
    # Grey means no cluster, pale means doubt, and the purest colours glare.
    chroma = np.ptp(grid, axis=1)
    grid = grid[(chroma > 0.2) & (chroma < 0.56) & (_lightness(grid) < 0.72)]
    grid = np.random.default_rng(0).permutation(grid)  # Or ties would make neighbours alike.
    colours, gaps = list(_RGB), np.full(len(grid), np.inf)
    for taken in range(_N_COLOURS):
        if taken == len(colours):
            colours.append(grid[gaps.argmax()])
        gaps = np.minimum(gaps, np.square(grid - colours[taken]).sum(axis=1))
    return np.array(colours)


def _lightness(colours: np.ndarray) -> np.ndarray:
    return colours @ [0.299, 0.587, 0.114]


def number_bars(
    ax: "Axes", middles: np.ndarray, y: float, points: np.ndarray, colours: np.ndarray, texts: Any
) -> None:
    """Write on each bar, ``points`` wide, the first of its texts that fits, or the last upright."""
    for x, width, colour, choices in zip(middles, points, colours, texts, strict=True):
        ink = "black" if _lightness(colour) > 0.55 else "white"
        if text := next((each for each in choices if 0.64 * SMALL * len(each) <= width), None):
            ax.text(x, y, text, color=ink, size=SMALL, ha="center", va="center_baseline")
        elif width >= 0.9 * _TINY:
            ax.text(x, y, choices[-1], color=ink, size=_TINY, ha="center", va="center", rotation=90)


def shortened(name: Any) -> str:
    """As typed, but that a very long name loses its middle."""
    text, half = str(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def name_columns(ax: "Axes", places: Any, names: Any) -> None:
    """Upright names under the axes, as large as fits."""
    font = min(9, 0.8 * room(ax)[0] / max(len(places), 1))
    ax.set_xticks(places, [shortened(name) for name in names], rotation=90, size=font, **PLAIN)


def number_columns(ax: "Axes", places: np.ndarray, clusters: np.ndarray, span: float) -> None:
    """Under bars too thin to write on, as many clusters' numbers as fit. The places rise."""
    size, kept = 6.5, [0]
    least = size * span / room(ax)[0]
    for column, place in enumerate(places):
        if place - places[kept[-1]] >= least:
            kept.append(column)
    ax.set_xticks(places[kept], clusters[kept].astype(str), rotation=90, size=size)


def check_names(names: Any, count: int, each: str) -> np.ndarray:
    """An array to look names up in. They become text only when drawn, as most never are."""
    if not isinstance(names, np.ndarray):
        names = np.fromiter(range(count) if names is None else names, object)
    if len(names) != count:
        raise ValueError(f"names needs one entry a {each}, {count:,} in all; got {len(names):,}.")
    return names
