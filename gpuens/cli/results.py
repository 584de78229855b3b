"""The table of ids, clusters and confidence."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gpuens.cli.messages import counted

_FORMULA = re.compile(r"[=@]|[-+](?![\d.]*$)")
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".npy", ".npz", ".parquet", ".gz", ".zip", ".h5ad", ".json"}


def check_table_name(flag: str, path: Path) -> None:
    if path.suffix.lower() in _NOT_TEXT:
        raise ValueError(
            f"{flag} {path}: tables are written as text. End the name in .csv or .tsv."
        )


def separator_for(path: Path | None) -> str:
    return "\t" if path and path.suffix.lower() in (".tsv", ".tab") else ","


def format_clusters(
    ids: Sequence[str] | None,
    labels: np.ndarray,
    confidence: np.ndarray,
    style: str,
    separator: str,
) -> bytes:
    """Samples without ids are numbered from 1."""
    names: Iterable[object] = range(1, len(labels) + 1) if ids is None else _styled(ids, style)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(["id", "cluster", "confidence"])
    shares = np.rint(confidence.astype(np.float64) * 10_000) / 10_000
    writer.writerows(zip(names, _texts(labels, "d"), _texts(shares, ".4f"), strict=True))
    # Excel takes a file for UTF-8 only if it opens with a byte-order mark.
    return text.getvalue().encode("utf-8-sig" if style == "spreadsheet" else "utf-8")


def _texts(values: np.ndarray, style: str) -> list[str]:
    """There are few distinct values, and each is formatted once."""
    which, distinct = pd.factorize(values)
    return np.array([format(value, style) for value in distinct], object)[which].tolist()


def _styled(ids: Sequence[str], style: str) -> Sequence[str]:
    if style == "spreadsheet":
        return ['="' + name.replace('"', '""') + '"' for name in ids]
    risky = [name for name in ids if _FORMULA.match(name)] if style == "safe" else []
    if not risky:
        return ids
    warnings.warn(
        f"Put ' before {counted(len(risky), 'id')} that a spreadsheet would run as a formula, such "
        f"as {risky[0]!r}. --id-style exact leaves ids as they are.",
        stacklevel=1,
    )
    return [f"'{name}" if _FORMULA.match(name) else name for name in ids]
