"""Matplotlib, and the look that all plots share."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, then some of Paul Tol's: both sets are made for colour-blind readers.
_PALETTE = "0072B2 E69F00 009E73 CC79A7 332288 D55E00 882255 56B4E9 999933 F0E442 117733 AA4499"
_RGB = np.array([list(bytes.fromhex(code)) for code in _PALETTE.split()]) / 255
BLUE, VERMILION = tuple(_RGB[0]), tuple(_RGB[5])
GREY = (0.55, 0.55, 0.55)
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


def axes_for(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def colours_of(labels: Any) -> np.ndarray:
    """RGB for each label: the same in every plot, repeating after twelve, and grey for -1."""
    labels = np.asarray(labels)
    return np.where(labels[..., None] < 0, GREY, _RGB[labels % len(_RGB)])


def check_names(names: Any, count: int, each: str) -> list[str]:
    names = [str(name) for name in (range(count) if names is None else names)]
    if len(names) != count:
        raise ValueError(f"names needs one entry a {each}, {count:,} in all; got {len(names):,}.")
    return names
