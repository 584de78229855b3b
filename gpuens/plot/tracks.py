"""Annotations as strips of colour over the heatmap, and their legend."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpuens.description.clustering import Clustering
from gpuens.description.samples import check_annotations
from gpuens.plot import canvas
from gpuens.plot.sources import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Key = list[tuple[str, Any]]
"""The legend's entries for one track: each text, with its colour."""

# A track has colours for this many categories. Whole numbers with no more values are categories.
_MAX_CATEGORIES = 12
# These are not the clusters' colours, so that a like colour never claims a match.
_CATEGORY_COLOURS = (
    "8DD3C7 FB8072 BEBADA FDD835 8C564B B3DE69 BC80BD 37474F FCCDE5 80B1D3 C62828 FFE0B2"
)
_RAMPS = ("Greens", "Purples", "Oranges", "RdPu")
_OTHER, _MISSING = (0.75, 0.75, 0.75), (1.0, 1.0, 1.0)


def read(annotations: Any, source: Source) -> list[pd.Series]:
    """The columns, with their rows matched to the samples as `describe` matches them."""
    if annotations is None:
        return []
    samples = Clustering(source.labels, sample_names=source.sample_names)
    return [column for _, column in check_annotations(annotations, samples).items()]


def draw(
    ax: "Axes", columns: list[pd.Series], rows: np.ndarray, bases: np.ndarray, height: float
) -> None:
    """A strip for each column over those rows, with the first column on top."""
    keys, n_ramps, n_used = [], 0, 0
    for column, base in zip(columns, bases[::-1], strict=True):
        if _is_measure(column):
            colours, key = _shades(column, rows, _RAMPS[n_ramps % len(_RAMPS)])
            n_ramps += 1
        else:
            colours, key = _categories(column, rows, n_used)
            n_used += len(key)
        if (is_missing := column.iloc[rows].isna().to_numpy()).any():
            colours[is_missing] = _MISSING
            key.append(("missing", _MISSING))
        ax.imshow(
            colours[None], extent=(0, len(rows), base, base - height), interpolation="nearest"
        )
        keys.append(key)
    names = [canvas.shortened(column.name) for column in columns]
    ax.set_yticks(bases[::-1] - height / 2, names, minor=True, size=canvas.SMALL, **canvas.PLAIN)
    ax.tick_params(axis="y", which="minor", length=0)
    _add_legend(ax, names, keys)


def _is_measure(column: pd.Series) -> bool:
    if column.dtype.kind not in "iufM":
        return False
    values = column.dropna().unique()
    if column.dtype.kind == "M":
        return len(values) > 0
    return len(values) > _MAX_CATEGORIES or bool((values != np.round(values)).any())


def _shades(column: pd.Series, rows: np.ndarray, ramp: str) -> tuple[np.ndarray, Key]:
    from matplotlib import colormaps

    first = column.min() if column.dtype.kind == "M" else None
    numbers = column if first is None else (column - first).dt.total_seconds()
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    # One wild value must not flatten the rest.
    low, high = np.percentile(finite := values[np.isfinite(values)], [2, 98])
    if low == high:
        low, high = finite.min(), finite.max()

    def shade(value: Any) -> np.ndarray:
        share = np.clip((value - low) / (high - low or 1), 0, 1)
        return np.array(colormaps[ramp](0.12 + 0.88 * share))[..., :3]

    def text(value: float) -> str:
        if first is not None:
            return f"{first + pd.Timedelta(seconds=value):%Y-%m-%d}"
        return f"{round(value, max(0, 2 - int(np.floor(np.log10(high - low or 1))))):.12g}"

    marks = ("≤ ", low), ("", (low + high) / 2), ("≥ ", high)
    key = [(sign + text(value), shade(value)) for sign, value in marks]
    return shade(values[rows]), key


def _categories(column: pd.Series, rows: np.ndarray, n_used: int) -> tuple[np.ndarray, Key]:
    """The commonest get a colour each, from where the track before left off."""
    codes, values = column.factorize(sort=True)
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    named = np.sort(np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES])
    colours = np.tile(_OTHER, (len(values) + 1, 1))
    colours[named] = np.roll(canvas.rgb(_CATEGORY_COLOURS), -n_used, axis=0)[: len(named)]
    # A missing value turns whole numbers into floats.
    form = "{:.0f}".format if column.dtype.kind == "f" else canvas.shortened
    key: Key = [(form(values[code]), colours[code]) for code in named]
    if len(values) > len(named):
        key.append((f"{len(values) - len(named):,} others", _OTHER))
    return colours[codes[rows]], key


def _add_legend(ax: "Axes", names: list[str], keys: list[Key]) -> None:
    from matplotlib.patches import Patch

    entries = [
        entry for name, key in zip(names, keys, strict=True) for entry in [(name, None), *key]
    ]
    handles = [
        Patch(visible=colour is not None, facecolor=colour, edgecolor="0.6", linewidth=0.4)
        for _, colour in entries
    ]
    n_columns = int(len(entries) * 1.4 * canvas.SMALL / canvas.room(ax)[1]) + 1
    legend = ax.legend(
        handles, [" "] * len(entries), loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False,
        ncols=n_columns, fontsize=canvas.SMALL, handlelength=1, labelspacing=0.3, borderaxespad=0,
    )  # fmt: skip
    # The texts go in afterwards, as a legend drops those that begin with an underscore.
    for text, (words, colour) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=words, weight="bold" if colour is None else "normal", **canvas.PLAIN)
