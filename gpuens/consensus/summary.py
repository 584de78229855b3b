"""A result in a few lines, for a notebook."""

from html import escape
from typing import Any

import numpy as np

from gpuens.inputs.chunked import is_dask

_MOST_SHOWN = 12


def summary_html(kind: str, detail: str, labels: Any, stability: np.ndarray | None) -> str:
    """Labels on Dask are not counted, since showing a result must not start work on a cluster."""
    import pandas as pd

    columns, notes = {}, []
    if labels is not None and not is_dask(labels):
        noise, *columns["size"] = np.bincount(
            labels + 1, minlength=1 + (0 if stability is None else len(stability))
        )
        notes += [f"{noise:,} in no cluster"] * bool(noise)
    if stability is not None:
        columns["stability"] = list(stability)
    table = pd.DataFrame(columns).rename_axis(columns="cluster")
    found = f"{len(table):,} cluster{'s' * (len(table) != 1)}"
    found += "" if labels is None else f" of {len(labels):,} samples"
    rows = table.to_html(max_rows=_MOST_SHOWN, float_format="{:.2f}".format)
    return (
        f"<div><p><b>{escape(kind)}</b>: {', '.join([found, *notes])}<br>"
        f"<code>{escape(detail)}</code></p>{rows}</div>"
    )
