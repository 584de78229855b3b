"""The tables that are written: a row for each sample, or for each k."""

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
_UNWRITTEN = {".xlsx", ".xls", ".ods", ".npy", ".npz", ".gz", ".zip", ".h5ad", ".json"}


def check_table_name(flag: str, path: Path) -> None:
    if path.suffix.lower() in _UNWRITTEN:
        raise ValueError(
            f"{flag} {path}: that format is not written. End the name in .csv, .tsv or .parquet."
        )


def format_evidence(table: pd.DataFrame, path: Path) -> bytes:
    if _is_parquet(path):
        return table.reset_index().to_parquet(index=False)
    return table.to_csv(sep=_separator_for(path), lineterminator="\n").encode()


def format_clusters(
    ids: Sequence[str] | None, columns: dict[str, np.ndarray], style: str, path: Path | None
) -> bytes:
    """Samples without ids are numbered from 1."""
    numbers = range(1, len(next(iter(columns.values()))) + 1)
    if _is_parquet(path):
        return pd.DataFrame({"id": ids or numbers, **columns}).to_parquet(index=False)
    names: Iterable[object] = numbers if ids is None else _styled(ids, style)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=_separator_for(path), lineterminator="\n")
    writer.writerow(["id", *columns])
    writer.writerows(zip(names, *map(_texts, columns.values()), strict=True))
    # Excel takes a file for UTF-8 only if it opens with a byte-order mark.
    return text.getvalue().encode("utf-8-sig" if style == "spreadsheet" else "utf-8")


def _is_parquet(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".parquet"


def _separator_for(path: Path | None) -> str:
    return "\t" if path and path.suffix.lower() in (".tsv", ".tab") else ","


def _texts(values: np.ndarray) -> list[str]:
    """There are few distinct values at four decimals, and each is formatted once. NaN is empty."""
    style = ".4f" if values.dtype.kind == "f" else "d"
    which, distinct = pd.factorize(values.astype(np.float64).round(4) if style != "d" else values)
    return np.array([*(format(value, style) for value in distinct), ""], object)[which].tolist()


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
