"""The pictures behind ``--plot``. They are drawn without pyplot, so no display is needed."""

import io
from pathlib import Path
from typing import Any

import gpuens  # whose names load on first use, so that a run with no plot pays for none

_FORMATS = ("png", "pdf", "svg", "jpg", "jpeg", "tif", "tiff", "eps")


def check_figure_name(path: Path) -> None:
    if _format(path) not in _FORMATS:
        raise ValueError(f"--plot {path}: end the name in one of .{', .'.join(_FORMATS)}.")
    gpuens.plot.canvas.require_matplotlib()


def render(result: Any, path: Path) -> bytes:
    from matplotlib.figure import Figure

    plot = gpuens.plot
    if isinstance(result, gpuens.KChoice):
        figure = Figure((11, 9), layout="constrained")
        panels: list[Any] = [plot.cdf, plot.delta_area, plot.pac, plot.heatmap]
        for draw, ax in zip(panels, figure.subplots(2, 2).flat, strict=True):
            draw(result, ax=ax)
    else:
        figure = Figure((7, 6), layout="constrained")
        plot.heatmap(result, ax=figure.subplots())
    image = io.BytesIO()
    figure.savefig(image, format=_format(path), dpi=150)
    return image.getvalue()


def _format(path: Path) -> str:
    return path.suffix[1:].lower()
